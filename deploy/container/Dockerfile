# From the top of the repository: docker build -f deploy/container/Dockerfile -t kafgate:0.2.0 .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY src src
COPY benches benches
COPY deploy/container/rootfs rootfs
# --build-arg FEATURES=aws-msk-iam adds that login.
ARG FEATURES=""
RUN cargo build --release --locked --features "$FEATURES" && sh rootfs target/release/kafgate /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 9092 9180
ENTRYPOINT ["/usr/bin/kafgate"]
CMD ["run"]
