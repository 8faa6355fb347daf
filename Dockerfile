FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
WORKDIR /source
COPY . .
RUN cargo xtask dist \
    && mkdir /prefix \
    && tar -xzf target/dist/*.tar.gz --strip-components=1 -C /prefix

FROM debian:bookworm-slim
# The binary takes its trusted certificates and its time zones from the system.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --home-dir /data paysluice
COPY --from=build /prefix /usr/local
USER paysluice
WORKDIR /data
ENTRYPOINT ["paysluice"]
CMD ["--help"]
