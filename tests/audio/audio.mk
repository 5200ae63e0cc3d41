# A program that subscribes to sound, linked with the daemon's own objects.

TEST_TOOLS += $(BUILD)/tests/audio/subscriber

$(BUILD)/tests/audio/subscriber: %: %.o $(BUILD)/punktd.a
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

-include $(wildcard $(BUILD)/tests/audio/*.d)
