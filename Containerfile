# podman build -t benchlua .     (or: docker build -f Containerfile -t benchlua .)
FROM debian:12-slim AS build
COPY . /source
WORKDIR /source
RUN scripts/build -DBUILD_TESTING=OFF && scripts/packages file
RUN cd build && cpack -G DEB && mv benchlua_*.deb /benchlua.deb

FROM debian:12-slim
COPY --from=build /benchlua.deb /tmp/benchlua.deb
RUN apt-get update \
 && apt-get install -y --no-install-recommends /tmp/benchlua.deb ca-certificates \
 && rm -rf /var/lib/apt/lists/* /tmp/benchlua.deb
RUN useradd --uid 1000 --create-home benchlua && install -d -o benchlua /work
USER 1000
WORKDIR /work
ENTRYPOINT ["benchlua"]
