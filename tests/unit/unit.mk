# The cmocka tests, which link the daemon's own objects.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TILED_OBJECTS := $(addprefix $(BUILD)/tests/producer-objects/,fail.o tiled_device.o tiled_image.o)

$(BUILD)/punktd.a: $(filter-out %/main.o,$(OBJECTS))
	rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/punktd.a
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) $(WRAP) -o $@ $(filter %.o,$^) $(BUILD)/punktd.a \
		$(LIBRARIES) -lcmocka

$(BUILD)/tests/unit/test_replay: WRAP := -Wl,--wrap=store_video
$(BUILD)/tests/unit/test_viewer: WRAP := -Wl,--wrap=controls_abilities
$(BUILD)/tests/unit/test_routes: WRAP := -Wl,--wrap=eglCreateImage,--wrap=linear_dmabuf_create
$(BUILD)/tests/unit/test_routes: $(addprefix $(BUILD)/tests/unit/,reference.o sources.o) \
	$(TILED_OBJECTS)

$(BUILD)/tests/unit/fake_udmabuf.so: tests/unit/fake_udmabuf.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -shared -fPIC -o $@ $<
TEST_TOOLS += $(BUILD)/tests/unit/fake_udmabuf.so

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)

-include $(wildcard $(BUILD)/tests/unit/*.d)
