FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /orchestrator ./cmd/orchestrator

# BusyBox has the cp with which an agent's pod takes the binary into the engine's image.
FROM busybox:stable
COPY --from=build /orchestrator /usr/local/bin/orchestrator
USER 65532:65532
ENTRYPOINT ["orchestrator"]
