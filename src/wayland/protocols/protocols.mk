# Code for Wayland's protocols: NAME.xml gives <NAME-protocol.h> to the files of a folder named
# wayland or kwin. The descriptions in this folder are of protocols that Debian 12 has no file for.
# Each ends with the last message that punktd uses; the order of messages is their number on the wire.

PACKAGED_PROTOCOLS := $(shell pkg-config --variable=pkgdatadir wayland-protocols 2>/dev/null)
PROTOCOLS := $(wildcard src/wayland/protocols/*.xml) \
	$(PACKAGED_PROTOCOLS)/unstable/linux-dmabuf/linux-dmabuf-unstable-v1.xml \
	$(PACKAGED_PROTOCOLS)/unstable/xdg-output/xdg-output-unstable-v1.xml
PROTOCOL_FOLDER := $(BUILD)/generated/wayland
PROTOCOL_HEADERS := $(patsubst %.xml,$(PROTOCOL_FOLDER)/%-protocol.h,$(notdir $(PROTOCOLS)))
PROTOCOL_USERS := $(foreach object,$(OBJECTS), \
	$(if $(findstring /wayland/,$(object:$(BUILD)%=%))$(findstring /kwin,$(object)),$(object)))
vpath %.xml $(sort $(dir $(PROTOCOLS)))

$(PROTOCOL_FOLDER)/%-protocol.h: %.xml src/wayland/protocols/protocols.mk | $(BUILD)/flags
	@mkdir -p $(@D)
	wayland-scanner client-header $< $@

$(PROTOCOL_FOLDER)/interfaces.inc: $(PROTOCOLS) | $(BUILD)/flags
	@mkdir -p $(@D)
	for protocol in $^; do wayland-scanner private-code <$$protocol || exit; done >$@

$(PROTOCOL_USERS): $(PROTOCOL_HEADERS) $(PROTOCOL_FOLDER)/interfaces.inc
$(PROTOCOL_USERS): private SOURCE_FLAGS += -isystem $(PROTOCOL_FOLDER)
LINT_FLAGS += -isystem $(PROTOCOL_FOLDER)
tidy: $(PROTOCOL_HEADERS) $(PROTOCOL_FOLDER)/interfaces.inc
