# punktd beside wf-recorder and wayvnc on sway, and beside GNOME's own recorder.

XDG_SHELL = $(PACKAGED_PROTOCOLS)/stable/xdg-shell/xdg-shell.xml
XDG_SHELL_CODE := $(BUILD)/generated/wayland/xdg-shell-protocol

BENCHES += bench-desktops
.PHONY: bench-desktops
bench-desktops:
	@scripts/packages install build run test bench
	@$(MAKE) --no-print-directory all $(BUILD)/tests/producer $(BUILD)/tests/bench/scene_window
	PUNKTD_BUILD=$(BUILD) PYTHONPATH=tests:tests/e2e /usr/bin/python3 tests/bench/peers.py \
		$(BENCH_FLAGS)

$(XDG_SHELL_CODE).inc: | $(BUILD)/flags
	@mkdir -p $(@D)
	wayland-scanner client-header $(XDG_SHELL) $(XDG_SHELL_CODE).h
	wayland-scanner private-code $(XDG_SHELL) $@
tidy: $(XDG_SHELL_CODE).inc

$(BUILD)/tests/bench/scene_window: tests/bench/scene_window.c tests/producer/scene.c \
		$(XDG_SHELL_CODE).inc
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -Isrc -isystem $(dir $(XDG_SHELL_CODE)) -O2 -o $@ $(filter %.c,$^) \
		$(call libraries,wayland-client) -lm
