# punktd with a subscriber of the tests' own in place of the sharing of frames.

TEST_TOOLS += $(BUILD)/tests/subscriber/lossy

$(BUILD)/tests/subscriber/lossy: %: %.o $(BUILD)/src/main.o $(BUILD)/punktd.a
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

-include $(wildcard $(BUILD)/tests/subscriber/*.d)
