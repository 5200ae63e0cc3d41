# A clock that waits for a busy machine, to preload.

$(BUILD)/tests/standin/clock.so: tests/standin/clock.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -shared -fPIC -o $@ $<
TEST_TOOLS += $(BUILD)/tests/standin/clock.so
