# Moonlight's transport beside the browser's on a link that loses packets, and what sending costs.

BENCHES += bench-moonlight
.PHONY: bench-moonlight
bench-moonlight:
	@scripts/packages install build run test
	@$(MAKE) --no-print-directory all $(BUILD)/tests/producer $(BUILD)/tests/bench/cable
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests:tests/e2e unshare --map-root-user --net \
		/usr/bin/python3 tests/bench/lossy_link.py $(BENCH_FLAGS)

$(BUILD)/tests/bench/cable: tests/bench/cable.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -Isrc -O2 -o $@ $<
