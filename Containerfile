# A headless desktop and punktd. See docs/containers.md.
# BASE is any image of Debian 13.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS build
WORKDIR /source
COPY scripts/packages scripts/
RUN scripts/packages install build && apt-get install --yes --no-install-recommends dpkg-dev make
COPY Makefile ./
COPY shaders shaders
COPY src src
RUN make -j"$(nproc)"
COPY . .
RUN make deb

FROM ${BASE}
ARG DEBIAN_FRONTEND=noninteractive
# Mesa has the drivers for AMD and Intel. NVIDIA's are mounted by its container toolkit.
COPY scripts/packages /usr/local/sbin/
RUN packages install run desktop sway && \
	apt-get install --yes --no-install-recommends mesa-va-drivers mesa-vulkan-drivers && \
	apt-get clean && useradd --create-home --uid 1000 --shell /bin/bash desktop
# Not a mount: podman 4.3 would take that step from its cache, and keep the old package.
COPY --from=build /source/build/punktd_*.deb /tmp/
RUN apt-get update && apt-get install --yes --no-install-recommends /tmp/punktd_*.deb && \
	apt-get clean && rm /tmp/punktd_*.deb
COPY packaging/container/punktd-container /usr/bin/

ENV HOME=/home/desktop LANG=C.UTF-8 NVIDIA_DRIVER_CAPABILITIES=all PUNKTD_WEB_LISTEN=0.0.0.0:8420
USER 1000:1000
WORKDIR /home/desktop
VOLUME /home/desktop
EXPOSE 8420
ENTRYPOINT ["punktd-container"]
