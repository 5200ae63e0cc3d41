# `make run` takes a fresh machine to a running daemon. `make run CONFIG=FILE` uses another config,
# and `make run SESSION=gnome` that headless desktop.

CONFIG ?= host.conf

# A second make builds, because this one asked pkg-config before the packages were there.
.PHONY: run
run:
	@scripts/packages install build run
	@$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) all >&2
	@exec scripts/run $(BUILD) $(CONFIG) $(SESSION)
