# The `cuda` encoder's kernels on their own, for tests and beside x264.

H264_TOOLS := $(addprefix $(BUILD)/tests/h264/,code encode nvdec)
H264_BENCH := $(BUILD)/tests/bench/h264
TEST_TOOLS += $(H264_TOOLS) $(H264_BENCH)

$(H264_TOOLS): %: %.o
$(H264_BENCH): $(H264_BENCH).o $(BUILD)/tests/bench/camera.o $(BUILD)/tests/producer-objects/scene.o
$(H264_TOOLS) $(H264_BENCH): $(BUILD)/tests/h264/rig.o $(BUILD)/punktd.a
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(BUILD)/punktd.a $(LIBRARIES)

BENCHES += bench-h264
.PHONY: bench-h264
bench-h264:
	@scripts/packages install build run test footage
	@$(MAKE) --no-print-directory $(H264_BENCH)
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests /usr/bin/python3 -m bench.h264 $(BENCH_FLAGS)

-include $(wildcard $(BUILD)/tests/h264/*.d)
