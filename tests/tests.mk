# `make test`, `make lint`, `make test-sanitized` and `make bench`. Each installs what it needs and
# then starts make again, because the flags above come from packages that may be missing.

# Most tests wait more than they work, so there are more workers than a small machine has cores.
PYTEST := /usr/bin/python3 -m pytest -q -n 4 --dist loadfile
JOBS := $(shell nproc)
REMAKE = $(MAKE) --no-print-directory -j$(JOBS)
C_FILES = $(shell find src tests -name '*.[ch]' -o -name '*.cu*' -o -name '*.cc') shaders/paint.h
SHELL_FILES = $(shell grep -rlE --exclude-dir=node_modules '^\#!/.*sh$$' scripts tests .ci \
	$(wildcard packaging)) $(wildcard packaging/completion/*.bash)
# The guest is made of Debian 12's backports. Elsewhere its tests are skipped.
GUEST_IF_POSSIBLE = $(shell grep -qs bookworm /etc/os-release && [ `uname -m` = x86_64 ] && echo guest)
# Ubuntu has its browsers only as snaps. Tests skip a browser that is missing.
BROWSERS_IF_POSSIBLE = $(shell grep -qsx ID=debian /etc/os-release && echo browser)
NODE_TOOLS := tests/lint/node_modules

.PHONY: test test-tools test-sanitized lint lint-page tidy bench
test-tools: all unit-tests $(TEST_TOOLS)

test:
	@scripts/packages install build run test $(BROWSERS_IF_POSSIBLE)
	@$(REMAKE) test-tools $(GUEST_IF_POSSIBLE)
	PUNKTD_BUILD=$(BUILD) $(PYTEST) $(TEST_FLAGS)

# The daemon and the unit tests under ASan and UBSan, with the plain build's tools.
test-sanitized:
	@scripts/packages install build run test
	@$(REMAKE) test-tools $(GUEST_IF_POSSIBLE)
	@$(REMAKE) BUILD=$(BUILD)/sanitized SANITIZE=address,undefined CFLAGS='-O1 -g' all unit-tests
	PUNKTD_BUILD=$(BUILD)/sanitized PUNKTD_TOOLS=$(BUILD) $(PYTEST) tests/unit tests/e2e tests/soak \
		$(TEST_FLAGS)

lint:
	@scripts/packages install build test lint
	@clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	/usr/bin/python3 -m flake8 examples tests tests/guest/run
	mandoc -T lint -W warning docs/man/*
	@$(REMAKE) lint-page tidy

lint-page: $(NODE_TOOLS)/.package-lock.json
	$(NODE_TOOLS)/.bin/tsc --project tests/lint
	$(NODE_TOOLS)/.bin/eslint --config tests/lint/eslint.config.mjs src/web/page

$(NODE_TOOLS)/.package-lock.json: tests/lint/package-lock.json
	cd tests/lint && npm ci --ignore-scripts --no-audit --no-fund

tidy:
	@printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P $(JOBS) -I {} clang-tidy --quiet {} -- $(SOURCE_FLAGS) $(LINT_FLAGS)

bench:
	@for bench in $(BENCHES); do $(MAKE) --no-print-directory $$bench || exit; done
