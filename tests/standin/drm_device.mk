# A DRM device for KWin, to preload.

$(BUILD)/tests/standin/drm_device.so: tests/standin/drm_device.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(call includes,gbm libdrm egl) -shared -fPIC -o $@ $<
TEST_TOOLS += $(BUILD)/tests/standin/drm_device.so
