# The GPU routes beside their baselines. `make bench-gpu BENCH_FLAGS=4K` is shorter.

GPU_BENCH := $(BUILD)/tests/bench
GPU_BENCH_PROGRAMS := $(GPU_BENCH)/gpu $(GPU_BENCH)/punktd-sink
TEST_TOOLS += $(GPU_BENCH_PROGRAMS)

$(GPU_BENCH)/gpu: $(GPU_BENCH)/gpu.o $(GPU_BENCH)/gpu_baseline.o $(BUILD)/punktd.a \
	$(addprefix $(BUILD)/tests/producer-objects/,fail.o tiled_device.o tiled_image.o)
$(GPU_BENCH)/punktd-sink: $(GPU_BENCH)/gpu_sink.o $(filter-out %/nvenc.o,$(OBJECTS))
$(GPU_BENCH_PROGRAMS):
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

BENCHES += bench-gpu
.PHONY: bench-gpu
bench-gpu:
	@scripts/packages install build run test
	@$(MAKE) --no-print-directory $(GPU_BENCH_PROGRAMS) $(BUILD)/tests/producer standins
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests /usr/bin/python3 tests/bench/gpu.py $(BENCH_FLAGS)

-include $(wildcard $(GPU_BENCH)/*.d)
