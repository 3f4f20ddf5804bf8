FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/tidings ./cmd/tidings \
 && mkdir /out/data

# It has trusted authorities and time zones, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/tidings /usr/bin/tidings
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# The broker refuses these addresses until it has users, or is told to allow anonymous access.
ENV TIDINGS_DATA=/data \
    TIDINGS_OPENWIRE=0.0.0.0:61616 \
    TIDINGS_AMQP=0.0.0.0:5672 \
    TIDINGS_STOMP=0.0.0.0:61613 \
    TIDINGS_HTTP=0.0.0.0:8161
VOLUME /data
EXPOSE 61616 5672 61613 8161
ENTRYPOINT ["/usr/bin/tidings"]
CMD ["serve"]
