# The delay to a browser's draw. `make bench-browser BENCH_FLAGS="--size 1280x720 --seconds 3"` is shorter.

BENCHES += bench-browser

.PHONY: bench-browser
bench-browser:
	@scripts/packages install build run test $(BROWSERS_IF_POSSIBLE)
	@$(MAKE) --no-print-directory all $(BUILD)/tests/producer
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests:tests/e2e /usr/bin/python3 tests/bench/browser_delay.py \
		$(BENCH_FLAGS)
