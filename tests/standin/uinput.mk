# Virtual input devices with no kernel behind them, to preload.

$(BUILD)/tests/standin/uinput.so: tests/standin/uinput.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(call includes,libevdev) -O2 -shared -fPIC -o $@ $< $(call libraries,libevdev)
TEST_TOOLS += $(BUILD)/tests/standin/uinput.so
