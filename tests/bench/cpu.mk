# Route `cpu` beside GStreamer. `make bench-cpu BENCH_FLAGS="--scene motion --seconds 3"` is shorter.

BENCHES += bench-cpu
.PHONY: bench-cpu
bench-cpu:
	@scripts/packages install build run test bench
	@$(MAKE) --no-print-directory all $(BUILD)/tests/producer
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests /usr/bin/python3 tests/bench/cpu.py $(BENCH_FLAGS)

# What a second output adds to the CPU time of the first.
.PHONY: bench-outputs
BENCHES += bench-outputs
bench-outputs:
	@scripts/packages install build run test bench
	@$(MAKE) --no-print-directory all $(BUILD)/tests/producer
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests /usr/bin/python3 tests/bench/cpu_outputs.py $(BENCH_FLAGS)
