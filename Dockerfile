FROM rust:1.95-bookworm AS build
# The demo asks for a profile that builds sooner.
ARG PROFILE=release
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --profile "$PROFILE" --locked && cp "target/$PROFILE/rowrelay" /rowrelay

FROM debian:bookworm-slim
# curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home rowrelay
COPY --from=build /rowrelay /usr/local/bin/rowrelay
USER 10001
# Mount your rowrelay.toml here.
WORKDIR /home/rowrelay
ENTRYPOINT ["rowrelay"]
CMD ["run"]
