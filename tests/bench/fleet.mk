# Eight desktops on one machine: that they stay apart, and what each costs.

BENCHES += bench-fleet
.PHONY: bench-fleet
bench-fleet:
	@scripts/packages install build run desktop sway test
	@$(MAKE) --no-print-directory all
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests:tests/e2e /usr/bin/python3 tests/bench/fleet.py \
		$(BENCH_FLAGS)
