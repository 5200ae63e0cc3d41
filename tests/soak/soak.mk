# `make soak`, and `make soak-threads`: its short form under ThreadSanitizer.

# The number of events, and the seed of their order.
SOAK ?= 10000
SEED ?= 1
SOAK_TOOLS := $(addprefix $(BUILD)/tests/,producer soak/window standin/uinput.so)
SOAK_PYTEST := /usr/bin/python3 -m pytest -q -s
# The sanitizers' fixed memory layout does not fit the addresses that newer kernels pick at random.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: soak soak-threads
soak:
	@scripts/packages install build run desktop sway test
	@$(REMAKE) all $(TEST_TOOLS)
	PUNKTD_BUILD=$(BUILD) PUNKTD_SOAK=$(SOAK) PUNKTD_SEED=$(SEED) $(SOAK_PYTEST) tests/soak \
		tests/gpu/test_gpu_soak.py $(TEST_FLAGS)

soak-threads:
	@scripts/packages install build run desktop sway test
	@$(REMAKE) $(SOAK_TOOLS)
	@$(REMAKE) BUILD=$(BUILD)/threads SANITIZE=thread CFLAGS='-O1 -g1' all
	PUNKTD_BUILD=$(BUILD)/threads PUNKTD_TOOLS=$(BUILD) TSAN_OPTIONS=atexit_sleep_ms=0 \
		$(FIXED_ADDRESSES) $(SOAK_PYTEST) tests/soak

$(BUILD)/tests/soak/window: tests/soak/window.c $(XDG_SHELL_CODE).inc
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -Isrc -isystem $(dir $(XDG_SHELL_CODE)) -O2 -o $@ $< \
		$(call libraries,wayland-client)
TEST_TOOLS += $(BUILD)/tests/soak/window

ifeq ($(SANITIZE),thread)
$(BUILD)/punktd: $(BUILD)/tests/soak/clockjoin.o
endif
