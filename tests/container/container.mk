# The image and the manifest's pod, under podman. It needs root, and is no part of `make test`.
# nginx and Prometheus are not installed unasked, as their packages start servers.

CONTAINER_FOLDER ?= /var/cache/punktd/container

.PHONY: test-container
test-container:
	@scripts/packages list container
	@scripts/packages install test browser
	tests/container/build-image $(CONTAINER_FOLDER)
	CONTAINER_FOLDER=$(CONTAINER_FOLDER) unshare --net --mount \
		/usr/bin/python3 -m pytest -q tests/container/check_container.py $(TEST_FLAGS)
