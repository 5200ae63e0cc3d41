# `make test-moonlight MOONLIGHT=PATH` plays with moonlight-embedded, built with SDL. It needs Xvfb
# and xdotool. Without one of the three it reports a skip.

.PHONY: test-moonlight
test-moonlight:
	@scripts/packages install build run test
	@$(REMAKE) all $(BUILD)/tests/producer
	MOONLIGHT="$(MOONLIGHT)" PUNKTD_BUILD=$(BUILD) \
		/usr/bin/python3 -m pytest -q tests/moonlight/test_moonlight_embedded.py
