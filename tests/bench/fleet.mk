# Eight desktops on one machine: that they stay apart, and what each costs.

BENCHES += bench-fleet
.PHONY: bench-fleet
bench-fleet:
	@scripts/packages install build run desktop sway test
	@$(MAKE) --no-print-directory all
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests:tests/e2e /usr/bin/python3 tests/bench/fleet.py \
		$(BENCH_FLAGS)

# How many 1080p60 streams one machine or card carries.
BENCHES += bench-capacity
.PHONY: bench-capacity
bench-capacity:
	@scripts/packages install build run test
	@$(MAKE) --no-print-directory all $(BUILD)/tests/producer
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests /usr/bin/python3 tests/bench/capacity.py $(BENCH_FLAGS)
