FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /orchestrator ./cmd/orchestrator && mkdir /data

# BusyBox has the cp with which an agent's pod takes the binary into the engine's image.
FROM busybox:stable
COPY --from=build /orchestrator /usr/local/bin/orchestrator
# The user has no home, so every command is told where the data is.
COPY --from=build --chown=65532:65532 /data /data
ENV ORCHESTRATOR_DATA=/data/orchestrator
USER 65532:65532
ENTRYPOINT ["orchestrator"]
