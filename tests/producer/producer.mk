# The scripted PipeWire source that the tests and benchmarks capture.

PRODUCER_PACKAGES := libpipewire-0.3 vulkan libdrm
PRODUCER_FLAGS := $(BASE_FLAGS) $(call includes,$(PRODUCER_PACKAGES))
PRODUCER_OBJECTS := $(patsubst tests/producer/%.c,$(BUILD)/tests/producer-objects/%.o,\
	$(wildcard tests/producer/*.c))
TEST_TOOLS += $(BUILD)/tests/producer

$(BUILD)/tests/producer: $(PRODUCER_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(call libraries,$(PRODUCER_PACKAGES)) -lm

$(PRODUCER_OBJECTS): $(BUILD)/tests/producer-objects/%.o: tests/producer/%.c
	@mkdir -p $(@D)
	$(CC) $(PRODUCER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(PRODUCER_OBJECTS:.o=.d)
