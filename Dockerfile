ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/robotsd /robotsd

FROM ${RUNTIME_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 9309 --no-create-home --shell /usr/sbin/nologin robotsd \
    && install -d -o robotsd -g robotsd /data
COPY --from=build /robotsd /usr/local/bin/robotsd
COPY LICENSE NOTICE /usr/share/doc/robotsd/
USER 9309:9309
# On this address the service starts only with ROBOTSD_API_KEYS or ROBOTSD_NO_AUTH.
ENV ROBOTSD_LISTEN=0.0.0.0:9309 \
    ROBOTSD_DATABASE_URL=sqlite:///data/robotsd.db \
    ROBOTSD_PROXY_CA_FILE=/data/proxy-ca.pem
VOLUME /data
# The second port is for the proxy, which ROBOTSD_PROXY_LISTEN=0.0.0.0:9310 turns on.
EXPOSE 9309 9310
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["robotsd", "ready"]
ENTRYPOINT ["robotsd"]
CMD ["serve"]
