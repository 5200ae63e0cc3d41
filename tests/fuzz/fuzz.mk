# libFuzzer on the parsers, under ASan and UBSan. `make fuzz` gives each FUZZ_SECONDS and keeps what
# it has learnt; `make fuzz-short` starts afresh, with a fixed seed and number of runs.

FUZZ_SECONDS ?= 120
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_RUNS := 50000
fuzz-short/config fuzz-short/engine fuzz-short/url fuzz-short/value: FUZZ_RUNS := 5000
fuzz-short/devices fuzz-short/h264 fuzz-short/mp4: FUZZ_RUNS := 5000
fuzz-short/pairing: FUZZ_RUNS := 2000
fuzz-short/override: FUZZ_RUNS := 500

FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_SOURCES := $(wildcard src/base/*.c src/config/*.c src/picture/*.c) \
	$(addprefix src/,capture/pipewire/memory.c capture/pipewire/metadata.c daemon/stream/reports.c \
	daemon/stream/stream.c engine/protocol.c engine/share/protocol.c daemon/client/devices.c \
	daemon/client/tokens.c daemon/desktop/clipboard/clip.c daemon/output/container/mp4_box.c \
	daemon/output/container/mp4_index.c encode/levels.c encode/references.c) \
	$(patsubst %,src/daemon/web/%.c,files/downloads http/origin viewer/message viewer/request) \
	$(patsubst %,src/daemon/moonlight/%.c,cipher control/channel control/input control/keycodes \
	http/pairing http/reply media/budget player request rtsp)
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

.PHONY: fuzz fuzz-short
fuzz fuzz-short:
	@scripts/packages install build test
	@$(REMAKE) $(FUZZ:%=$@/%)

fuzz/%: $(FUZZ_BUILD)/fuzz_% FORCE
	tests/fuzz/run $< $<.corpus -max_total_time=$(FUZZ_SECONDS) -use_value_profile=1

fuzz-short/%: $(FUZZ_BUILD)/fuzz_% FORCE
	rm -rf $<.short
	$(FIXED_ADDRESSES) tests/fuzz/run $< $<.short -seed=1 -runs=$(FUZZ_RUNS) -reload=0

# ASan's fixed memory layout does not fit where newer kernels put a position-independent program.
$(FUZZ:%=$(FUZZ_BUILD)/fuzz_%): $(FUZZ_BUILD)/%: $(FUZZ_BUILD)/tests/fuzz/%.o $(FUZZ_BUILD)/punktd.a
	$(CLANG) $(FUZZ_FLAGS) -no-pie -o $@ $^ $(LIBRARIES)

$(FUZZ_BUILD)/punktd.a: $(FUZZ_SOURCES:%.c=$(FUZZ_BUILD)/%.o)
	rm -f $@ && $(AR) qcs $@ $^

# Tracing the loops that compare and print text would take most of the time, and teach nothing.
$(FUZZ_BUILD)/src/base/%.o: FUZZ_FLAGS += -fno-sanitize=fuzzer
$(FUZZ_BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(SOURCE_FLAGS) $(FUZZ_FLAGS) -MMD -MP -c -o $@ $<

-include $(shell find $(FUZZ_BUILD) -name '*.d' 2>/dev/null)
