# A disk that hangs on cue, to preload.

$(BUILD)/tests/standin/hung_disk.so: tests/standin/hung_disk.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -shared -fPIC -o $@ $<
TEST_TOOLS += $(BUILD)/tests/standin/hung_disk.so
