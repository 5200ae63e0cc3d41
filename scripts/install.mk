# `make install` and `make uninstall`, with PREFIX and DESTDIR.

BINDIR ?= $(PREFIX)/bin
# Under ~/.local, systemd looks in share alone.
UNITDIR ?= $(PREFIX)/$(if $(filter .local,$(notdir $(PREFIX:/=))),share,lib)/systemd/user
DATADIR ?= $(PREFIX)/share

# Each is SOURCE:TARGET. @BINDIR@ in the text files becomes the installed path.
INSTALLED_PROGRAMS = $(BUILD)/punktd:$(BINDIR)/punktd scripts/punktd-desktop:$(BINDIR)/punktd-desktop
INSTALLED_TEXTS = $(foreach unit,$(wildcard systemd/*.service),$(unit):$(UNITDIR)/$(notdir $(unit))) \
	$(foreach entry,$(wildcard systemd/*.desktop),$(entry):$(DATADIR)/applications/$(notdir $(entry))) \
	docs/man/punktd.1:$(DATADIR)/man/man1/punktd.1 \
	docs/man/punktd.conf.5:$(DATADIR)/man/man5/punktd.conf.5 \
	host.conf:$(DATADIR)/doc/punktd/host.conf

.PHONY: install uninstall
install: all
	@set -e; for pair in $(INSTALLED_PROGRAMS); do \
		install -vD -m 755 "$${pair%%:*}" "$(DESTDIR)$${pair#*:}"; done
	@set -e; for pair in $(INSTALLED_TEXTS); do \
		install -vD -m 644 "$${pair%%:*}" "$(DESTDIR)$${pair#*:}"; \
		sed -i 's|@BINDIR@|$(BINDIR)|g' "$(DESTDIR)$${pair#*:}"; done

uninstall:
	@for pair in $(INSTALLED_PROGRAMS) $(INSTALLED_TEXTS); do rm -vf "$(DESTDIR)$${pair#*:}"; done
