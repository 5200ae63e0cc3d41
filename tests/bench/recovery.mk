# How long the picture stays away after each kind of fault, and what waiting costs.

BENCHES += bench-recovery
.PHONY: bench-recovery
bench-recovery:
	@scripts/packages install build run test
	@$(MAKE) --no-print-directory all standins $(BUILD)/tests/producer
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests:tests/e2e /usr/bin/python3 tests/bench/recovery.py \
		$(BENCH_FLAGS)
