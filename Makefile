# `make` builds build/punktd. The README describes the other targets.

VERSION := 0.2.0
BUILD ?= build
PREFIX ?= /usr/local
X264 ?= 1
FFMPEG ?= 1
LIBEI ?= $(shell pkg-config --atleast-version=1.3.901 libei-1.0 2>/dev/null && echo 1 || echo 0)
CLANG ?= clang
MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
CFLAGS ?= -O2 -g -fPIE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection $(if $(filter x86_64%,$(MACHINE)),-fcf-protection) \
	$(if $(filter aarch64%,$(MACHINE)),-mbranch-protection=standard)
LDFLAGS ?= -pie -Wl,-z,relro,-z,now,-z,noexecstack

PACKAGES := libpipewire-0.3 libsystemd vulkan egl glesv2 gbm libdrm ffnvcodec inih jansson \
	opus libwebsockets openssl xkbcommon libevdev libenet libisal libpng wayland-client \
	wayland-protocols xcb xcb-shm xcb-damage xcb-xfixes xcb-xtest xcb-randr xcb-xinput xcb-xkb \
	xkbcommon-x11 xau
SOURCES := $(wildcard src/*.c src/*/*.c src/*/*/*.c src/*/*/*/*.c)

ifeq ($(X264),1)
PACKAGES += x264
else
SOURCES := $(filter-out src/encode/x264.c,$(SOURCES))
endif
ifeq ($(FFMPEG),1)
PACKAGES += libavcodec libavformat libavutil libva
else
SOURCES := $(filter-out src/encode/vaapi% src/encode/libavcodec% src/ffmpeg/% \
	src/daemon/output/container/%,$(SOURCES))
endif
ifeq ($(LIBEI),1)
PACKAGES += libei-1.0
else
SOURCES := $(filter-out src/daemon/desktop/libei/%,$(SOURCES))
endif

# $(call includes,PACKAGES): their headers as system headers, so that the warnings are ours alone.
includes = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1) 2>/dev/null))
libraries = $(shell pkg-config --libs $(1) 2>/dev/null)

# Members left out of an initialiser are zero, and the code relies on that.
WARNINGS := -Wall -Wextra -Wno-missing-field-initializers -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
# The flags of every C file, tests included. SANITIZE=address,undefined wants a BUILD of its own.
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -pthread $(WARNINGS)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
SOURCE_FLAGS := $(BASE_FLAGS) -Isrc $(call includes,$(PACKAGES)) \
	-DGENERATED='"$(BUILD)/generated/"' -DVERSION='"$(VERSION)"' \
	-DHAVE_X264=$(X264) -DHAVE_FFMPEG=$(FFMPEG) -DHAVE_LIBEI=$(LIBEI)
LIBRARIES := -Wl,--as-needed $(call libraries,$(PACKAGES)) -pthread -ldl -lm
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

# V=1 shows the commands.
$(V).SILENT:
.PHONY: all clean FORCE
.DELETE_ON_ERROR:
all: $(BUILD)/punktd

$(BUILD)/punktd: $(OBJECTS)
	@echo "LINK $@"
	$(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c $(BUILD)/flags
	@echo "CC   $<"
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZER_FLAGS) -MMD -MP -c -o $@ $<

# Changes when the flags do, so that `make X264=0` after `make` builds everything again.
$(BUILD)/flags: export FLAGS = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZER_FLAGS)
$(BUILD)/flags: FORCE
	@pkg-config --print-errors --exists $(PACKAGES) || { scripts/packages list build; exit 1; }
	@mkdir -p $(@D)
	@echo "$$FLAGS" | cmp -s - $@ || echo "$$FLAGS" >$@

clean:
	rm -rf $(BUILD)

include $(wildcard shaders/*.mk src/*/*/*.mk scripts/*.mk tests/*/*.mk tests/*.mk)
-include $(OBJECTS:.o=.d)
