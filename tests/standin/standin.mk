# Stand-ins for drivers. Each has a folder of its own, to put on LD_LIBRARY_PATH or VK_LAYER_PATH.

STANDINS := $(BUILD)/tests/standin
STRICT := tests/standin/strict.c tests/standin/strict.h
CODER := tests/standin/coder.c tests/standin/coder.h
CODER_PACKAGES := x264 x265 aom

# $(call standin,PACKAGES): links the rule's sources and objects, less the symbols that a .map among
# them hides. A stand-in stays loaded after dlclose, so that it goes on counting calls.
define standin
@mkdir -p $(@D)
$(CC) $(BASE_FLAGS) $(CFLAGS) $(call includes,$(1)) -shared -fPIC -fvisibility=hidden \
	-Wl,-soname,$(@F),-z,defs,-z,nodelete,-Bsymbolic,--as-needed -o $@ $(filter %.c %.o,$^) \
	$(patsubst %,-Xlinker --version-script=%,$(filter %.map,$^)) $(call libraries,$(1)) -ldl -lm
endef

$(STANDINS)/nvenc/libnvidia-encode.so.1: $(wildcard tests/standin/nvenc/*) $(STRICT) $(CODER) \
		$(BUILD)/flags
	$(call standin,ffnvcodec $(CODER_PACKAGES))

$(STANDINS)/layer/libopaque_dmabuf.so: tests/standin/layer/opaque_dmabuf.c $(STRICT)
	$(call standin,vulkan)

$(STANDINS)/egl/libopaque_dmabuf.so: override CFLAGS += -O2
$(STANDINS)/egl/libopaque_dmabuf.so: tests/standin/egl/opaque_dmabuf.c $(STRICT)
	$(call standin,ffnvcodec libdrm)

$(STANDINS)/layer/opaque_dmabuf.json: tests/standin/layer/opaque_dmabuf.json
	install -D -m 644 $< $@

CUDA_STANDIN := $(wildcard tests/standin/cuda/*.[ch]) $(STRICT) $(STANDINS)/kernels.o \
	$(STANDINS)/h264_kernels.o

$(STANDINS)/cuda/libcuda.so.1: $(CUDA_STANDIN)
	$(call standin,ffnvcodec)

$(STANDINS)/cuda-%/libcuda.so.1: $(CUDA_STANDIN) tests/standin/cuda/cuda-%.map
	$(call standin,ffnvcodec)

$(STANDINS)/%.o: tests/standin/cuda/%.cc
	@mkdir -p $(@D)
	$(CLANG) -O2 -g -Wall $(if $(WERROR),-Werror) -fPIC -fvisibility=hidden -fno-exceptions \
		-fno-strict-aliasing -Wno-pass-failed -ftrivial-auto-var-init=pattern $(KERNEL_FLAGS) \
		-MMD -MP -c -o $@ $<
-include $(STANDINS)/kernels.d $(STANDINS)/h264_kernels.d

$(STANDINS)/client: tests/standin/client.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $(call includes,ffnvcodec) -o $@ $< -ldl

STANDIN_FILES := $(addprefix $(STANDINS)/,nvenc/libnvidia-encode.so.1 layer/libopaque_dmabuf.so \
	layer/opaque_dmabuf.json egl/libopaque_dmabuf.so \
	$(addsuffix /libcuda.so.1,cuda cuda-old cuda-bare) client)
TEST_TOOLS += $(STANDIN_FILES)

.PHONY: standins
standins: $(STANDIN_FILES)
