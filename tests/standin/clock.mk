# A clock that waits for a busy machine, to preload.

$(BUILD)/tests/standin/clock.so: tests/standin/clock.c src/base/clock.h src/base/util.h
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -Isrc -shared -fPIC -o $@ $<
TEST_TOOLS += $(BUILD)/tests/standin/clock.so
