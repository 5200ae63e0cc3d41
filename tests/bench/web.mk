# The web server: a packet's way to the socket, the cost of many viewers, and a link that slows.

BENCHES += bench-web
.PHONY: bench-web
bench-web:
	@scripts/packages install build run test
	@$(MAKE) --no-print-directory all $(BUILD)/tests/producer
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests /usr/bin/python3 tests/bench/web.py $(BENCH_FLAGS)
