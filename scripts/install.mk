# `make install` and `make uninstall`, with PREFIX and DESTDIR, and `make deb`.

BINDIR ?= $(PREFIX)/bin
# Under ~/.local, systemd looks in share alone.
UNITDIR ?= $(PREFIX)/$(if $(filter .local,$(notdir $(PREFIX:/=))),share,lib)/systemd/user
DATADIR ?= $(PREFIX)/share
ZSHDIR ?= $(DATADIR)/zsh/site-functions
# udev looks in /usr/lib and /usr/local/lib. From any other prefix, copy the rule to /etc.
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
# punktd-desktop looks there, from its own place.
SESSIONDIR = $(dir $(BINDIR:/=))share/punktd/sessions
DEBDIR ?= $(BUILD)

# Each is SOURCE:TARGET. @BINDIR@ in the text files becomes the installed path.
INSTALLED_PROGRAMS = $(BUILD)/punktd:$(BINDIR)/punktd scripts/punktd-desktop:$(BINDIR)/punktd-desktop
INSTALLED_TEXTS = $(foreach unit,$(wildcard systemd/*.service),$(unit):$(UNITDIR)/$(notdir $(unit))) \
	$(foreach entry,$(wildcard systemd/*.desktop),$(entry):$(DATADIR)/applications/$(notdir $(entry))) \
	$(foreach file,$(wildcard scripts/sessions/*),$(file):$(SESSIONDIR)/$(notdir $(file))) \
	docs/man/punktd.1:$(DATADIR)/man/man1/punktd.1 \
	docs/man/punktd.conf.5:$(DATADIR)/man/man5/punktd.conf.5 \
	packaging/completion/punktd.bash:$(DATADIR)/bash-completion/completions/punktd \
	packaging/completion/punktd.fish:$(DATADIR)/fish/vendor_completions.d/punktd.fish \
	packaging/completion/punktd.zsh:$(ZSHDIR)/_punktd \
	packaging/60-punktd.rules:$(UDEVDIR)/60-punktd.rules \
	packaging/modules-load.conf:$(PREFIX)/lib/modules-load.d/punktd.conf
# The manual and what it links to keep their places, so that the links still work.
MANUAL = README.md CHANGELOG.md $(wildcard docs/*.md docs/images/*) host.conf \
	examples/screen_tensor.py packaging/container/desktop.yaml
INSTALLED_MANUAL = $(foreach file,$(MANUAL),$(file):$(DATADIR)/doc/punktd/$(file))

.PHONY: install uninstall deb
install: all
	@set -e; for pair in $(INSTALLED_PROGRAMS); do \
		install -vD -m 755 "$${pair%%:*}" "$(DESTDIR)$${pair#*:}"; done
	@set -e; for pair in $(INSTALLED_TEXTS); do \
		install -vD -m 644 "$${pair%%:*}" "$(DESTDIR)$${pair#*:}"; \
		sed -i 's|@BINDIR@|$(BINDIR)|g' "$(DESTDIR)$${pair#*:}"; done
	@set -e; for pair in $(INSTALLED_MANUAL); do \
		install -vD -m 644 "$${pair%%:*}" "$(DESTDIR)$${pair#*:}"; done

uninstall:
	@for pair in $(INSTALLED_PROGRAMS) $(INSTALLED_TEXTS) $(INSTALLED_MANUAL); do \
		rm -vf "$(DESTDIR)$${pair#*:}"; done

# The libraries that punktd loads while it runs, apart from NVIDIA's driver, which is optional.
LOADED_LIBRARIES = $(if $(filter libav%,$(PACKAGES)),$(call libraries,$(filter libav%,$(PACKAGES))))

deb: all
	@rm -rf "$(DEBDIR)/deb"
	@$(MAKE) --no-print-directory --old-file=all install DESTDIR="$(DEBDIR)/deb/debian/punktd" \
		PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions >/dev/null
	@CC="$(CC)" packaging/make-deb "$(DEBDIR)/deb" $(VERSION) "$(DEBDIR)" $(LOADED_LIBRARIES)
