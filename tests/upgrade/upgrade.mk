# Installs this tree's package over that of 0.1.0. It needs root and git's history, and is no part
# of `make test`.

.PHONY: test-upgrade
test-upgrade: test-ready
	@mkdir -p $(BUILD)/upgrade && rm -f $(BUILD)/upgrade/*.deb
	@$(REMAKE) deb DEBDIR=$(BUILD)/upgrade
	tests/upgrade/run $(BUILD) $(TEST_FLAGS)
