# The viewer's page, which is compiled into the binary. assets.c knows each of these endings.

PAGE_SOURCES := $(sort $(wildcard $(addprefix src/daemon/web/page/*.,html css js svg webmanifest)))
PAGE_COPIES := $(PAGE_SOURCES:src/daemon/web/%=$(BUILD)/generated/%)
PAGE_FILES := $(BUILD)/generated/page/files.h
PAGE_FLAGS := -DPAGE_FILES='"$(abspath $(PAGE_FILES))"'
page_line = 'PAGE_FILE(page_$(subst -,_,$(subst .,_,$(1))), "$(1)")'

$(PAGE_COPIES): $(BUILD)/generated/%: src/daemon/web/%
	@mkdir -p $(@D)
	cp $< $@

# Changes when a file comes or goes.
$(PAGE_FILES): FORCE
	@mkdir -p $(@D)
	@printf '%s\n' $(foreach name,$(notdir $(PAGE_SOURCES)),$(call page_line,$(name))) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BUILD)/src/daemon/web/http/assets.o: $(PAGE_FILES) $(PAGE_COPIES)
$(BUILD)/src/daemon/web/http/assets.o: private SOURCE_FLAGS += $(PAGE_FLAGS)
LINT_FLAGS += $(PAGE_FLAGS)
tidy: $(PAGE_FILES)
