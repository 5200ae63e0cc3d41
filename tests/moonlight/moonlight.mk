# `make test-moonlight` plays with moonlight-embedded, built with SDL and named by MOONLIGHT, and with
# moonlight-qt, named by MOONLIGHT_QT. Without the client, Xvfb or xdotool it reports a skip.

.PHONY: test-moonlight
test-moonlight:
	@scripts/packages install build run test
	@$(REMAKE) all $(BUILD)/tests/producer
	MOONLIGHT="$(MOONLIGHT)" MOONLIGHT_QT="$(MOONLIGHT_QT)" PUNKTD_BUILD=$(BUILD) \
		unshare --map-current-user --keep-caps --net sh -c 'ip link set lo up && \
		/usr/bin/python3 -m pytest -q tests/moonlight/test_moonlight_embedded.py \
		tests/moonlight/test_moonlight_qt.py'
