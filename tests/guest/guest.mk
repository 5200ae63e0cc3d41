# Real dmabufs and fences, in a QEMU guest. Needs Debian 12 on x86-64.

GUEST := $(BUILD)/tests/guest
GUEST_PROGRAMS := punktd tests/producer tests/unit/test_routes \
	tests/standin/nvenc/libnvidia-encode.so.1

$(GUEST)/initramfs: tests/guest/prepare tests/guest/init
	tests/guest/prepare $(GUEST)

# The programs again, with the headers of a PipeWire that has explicit sync, and NVENC's with AV1.
.PHONY: guest test-guest
guest: $(GUEST)/initramfs
	PKG_CONFIG_PATH=$(abspath $(GUEST))/pkgconfig $(MAKE) BUILD=$(GUEST)/build FFMPEG=0 SANITIZE= \
		$(addprefix $(GUEST)/build/,$(GUEST_PROGRAMS))

test-guest: test-ready
	PUNKTD_BUILD=$(BUILD) /usr/bin/python3 -m pytest -q tests/guest $(TEST_FLAGS)
