# A program that drives single parts of the daemon, linked with its own objects.

TEST_TOOLS += $(BUILD)/tests/parts/driver

$(BUILD)/tests/parts/driver: %: %.o $(BUILD)/punktd.a
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

-include $(wildcard $(BUILD)/tests/parts/*.d)
