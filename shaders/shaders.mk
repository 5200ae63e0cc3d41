# The GPU programs, which are compiled into the binary.

GENERATED := $(BUILD)/generated
KERNEL_HEADERS := shaders/paint.h src/picture/paint_params.h src/picture/rect.h
KERNEL_FLAGS := -Isrc -Ishaders

# glslang and GL's compilers have no #include of their own that both accept, so cpp does it. It
# does not know GLSL's directives, which pass through it under another name.
expand_glsl = sed -E 's/^\#(version|extension)/@\1/' $< | \
	$(CLANG) -E -P -undef -x c $(KERNEL_FLAGS) $(1) - | sed 's/^@/\#/' >$@

$(GENERATED)/paint.vulkan.comp: shaders/paint.comp $(KERNEL_HEADERS)
	@mkdir -p $(@D)
	$(call expand_glsl)

$(GENERATED)/paint.gles.comp: shaders/paint.comp $(KERNEL_HEADERS)
	@mkdir -p $(@D)
	$(call expand_glsl,-DFOR_GLES)

$(GENERATED)/paint.spv: $(GENERATED)/paint.vulkan.comp
	glslangValidator --quiet --target-env vulkan1.2 -o $@ $<

$(GENERATED)/kernels.ptx: src/cuda/kernels.cu src/cuda/kernel_args.h $(wildcard src/picture/*.h) \
		$(KERNEL_HEADERS)
$(GENERATED)/h264.ptx: src/encode/h264/kernels.cu $(wildcard src/encode/h264/*h) src/picture/rect.h

# An old architecture and PTX version, so that every driver with NVENC API 11 can compile it.
$(GENERATED)/kernels.ptx $(GENERATED)/h264.ptx:
	@mkdir -p $(@D)
	$(CLANG) -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-path=/nonexistent \
		--cuda-gpu-arch=sm_52 -O3 -Wall $(if $(WERROR),-Werror) $(KERNEL_FLAGS) -S -o $@ \
		$(filter %.cu,$^)

$(BUILD)/src/route/vulkan/pipeline.o: $(GENERATED)/paint.spv
$(BUILD)/src/route/egl/route.o: $(GENERATED)/paint.gles.comp
$(BUILD)/src/cuda/painter.o: $(GENERATED)/kernels.ptx
$(BUILD)/src/encode/h264/coder.o: $(GENERATED)/h264.ptx
