# `make test`, `make lint`, `make test-sanitized` and `make bench`. Each installs what it needs and
# then starts make again, because the flags above come from packages that may be missing.

JOBS := $(shell nproc)
REMAKE = $(MAKE) --no-print-directory -j$(JOBS)
C_FILES = $(shell find src tests -name '*.[ch]' -o -name '*.cu*' -o -name '*.cc') shaders/paint.h
SHELL_FILES = $(shell grep -rlE --exclude-dir=node_modules '^\#!/.*sh$$' scripts tests .ci \
	$(wildcard packaging)) $(wildcard packaging/completion/*.bash scripts/sessions/*.sh)
# The guest is made of Debian 12's backports. Elsewhere its tests are skipped.
GUEST_IF_POSSIBLE = $(shell grep -qs bookworm /etc/os-release && [ `uname -m` = x86_64 ] && echo guest)
# Ubuntu has its browsers only as snaps. Tests skip a browser that is missing.
BROWSERS_IF_POSSIBLE = $(shell grep -qsx ID=debian /etc/os-release && echo browser)
NODE_TOOLS := tests/lint/node_modules

.PHONY: test test-tools test-sanitized test-sanitized-short test-debian13 test-debian13-short
.PHONY: test-ready lint lint-page tidy bench
test-tools: all unit-tests $(TEST_TOOLS)

test-ready:
	@scripts/packages install build run desktop sway gnome test $(BROWSERS_IF_POSSIBLE) \
		$(GUEST_IF_POSSIBLE)
	@$(REMAKE) test-tools $(GUEST_IF_POSSIBLE)

test: test-ready
	PUNKTD_BUILD=$(BUILD) tests/run --ignore=tests/guest $(TEST_FLAGS)

# The daemon and the unit tests under ASan and UBSan, with the plain build's tools.
SANITIZED ?= tests/unit tests/e2e tests/soak
test-sanitized: test-ready
	@$(REMAKE) BUILD=$(BUILD)/sanitized SANITIZE=address,undefined CFLAGS='-O1 -g' all unit-tests
	PUNKTD_BUILD=$(BUILD)/sanitized PUNKTD_TOOLS=$(BUILD) \
		tests/run --not-alone $(SANITIZED) $(TEST_FLAGS)

# As much of that as CI has time for: what reads outside input, or hands memory between threads.
# Under ASan, Mesa takes three minutes to compile the shader for egl_to_host.
SANITIZED_SHORT := tests/unit tests/soak $(wildcard tests/e2e/test_web_*.py) \
	tests/moonlight/test_moonlight_sessions.py \
	$(patsubst %,tests/e2e/test_%.py,config lies output push reload share sound portal_input)
test-sanitized-short:
	@$(MAKE) --no-print-directory test-sanitized \
		SANITIZED="$(SANITIZED_SHORT) -k 'not test_muxer and not egl_to_host'"

# `make test` with a later Mutter, PipeWire and FFmpeg. It needs root. Only there is nginx
# installed unasked: elsewhere its package would start a web server.
test-debian13:
	@scripts/debian13 scripts/packages install server
	@scripts/debian13 make test BUILD=$(BUILD)/debian13

# As much of that as CI has time for: what talks to a real desktop. The browsers are the same.
DEBIAN13_SHORT := tests/browser/test_desktop.py tests/browser/test_view.py tests/desktops \
	$(patsubst %,tests/e2e/test_%.py,desktop discovery frame_rate input monitors mutter \
	mutter_cursor recovery reverse_proxy seat touch)
test-debian13-short:
	@$(MAKE) --no-print-directory test-debian13 TEST_FLAGS="$(DEBIAN13_SHORT) $(TEST_FLAGS)"

lint:
	@scripts/packages install build test lint
	@clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	/usr/bin/python3 -m flake8 examples tests tests/guest/run
	mandoc -T lint -W warning docs/man/*
	@$(REMAKE) lint-page tidy

lint-page: $(NODE_TOOLS)/.package-lock.json
	$(NODE_TOOLS)/.bin/tsc --project tests/lint
	$(NODE_TOOLS)/.bin/eslint --config tests/lint/eslint.config.mjs src/daemon/web/page

$(NODE_TOOLS)/.package-lock.json: tests/lint/package-lock.json
	cd tests/lint && npm ci --ignore-scripts --no-audit --no-fund

# Without a bound, a few functions with many paths take most of the analyser's time.
TIDY_EFFORT := -Xclang -analyzer-config -Xclang max-nodes=40000
tidy:
	@printf '%s\n' $(filter-out $(if $(filter 1,$(LIBEI)),,src/daemon/desktop/libei/%), \
		$(filter %.c,$(C_FILES))) | \
		xargs -P $(JOBS) -I {} clang-tidy --quiet {} -- $(SOURCE_FLAGS) $(LINT_FLAGS) $(TIDY_EFFORT)

bench:
	@for bench in $(BENCHES); do $(MAKE) --no-print-directory $$bench || exit; done
