# Programs that drive single parts of the daemon, linked with its own objects.

PARTS := $(BUILD)/tests/parts/driver $(BUILD)/tests/parts/wayland_frames
TEST_TOOLS += $(PARTS)

$(PARTS): %: %.o $(BUILD)/punktd.a
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

-include $(wildcard $(BUILD)/tests/parts/*.d)
