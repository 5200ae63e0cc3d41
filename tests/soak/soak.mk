# `make soak`, and `make soak-threads`: its short form under ThreadSanitizer.

# Source reconnects, size changes, viewer connections and engine kills.
SOAK ?= 500,500,500,100
SOAK_PYTEST := /usr/bin/python3 -m pytest -q -s
# The sanitizers' fixed memory layout does not fit the addresses that newer kernels pick at random.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: soak soak-threads
soak:
	@scripts/packages install build run test
	@$(REMAKE) all $(TEST_TOOLS)
	PUNKTD_BUILD=$(BUILD) PUNKTD_SOAK=$(SOAK) $(SOAK_PYTEST) tests/soak tests/gpu/test_gpu_soak.py

soak-threads:
	@scripts/packages install build run test
	@$(REMAKE) $(BUILD)/tests/producer
	@$(REMAKE) BUILD=$(BUILD)/threads SANITIZE=thread CFLAGS='-O1 -g1' all
	PUNKTD_BUILD=$(BUILD)/threads PUNKTD_TOOLS=$(BUILD) TSAN_OPTIONS=atexit_sleep_ms=0 \
		$(FIXED_ADDRESSES) $(SOAK_PYTEST) tests/soak

ifeq ($(SANITIZE),thread)
$(BUILD)/punktd: $(BUILD)/tests/soak/clockjoin.o
endif
