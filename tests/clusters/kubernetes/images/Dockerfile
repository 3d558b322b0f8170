# Stand-ins for the images that a cluster would pull.
FROM scratch AS busybox
COPY busybox /bin/
ENV PATH=/usr/local/bin:/bin
RUN ["/bin/busybox", "sh", "-c", "busybox --install -s /bin && mkdir -p /tmp && chmod 1777 /tmp"]

# ../bin/docker mounts the machine's Go and its caches.
FROM busybox AS golang
ENV PATH=/go/root/bin:/bin GOMODCACHE=/go/modules GOCACHE=/go/cache GOPROXY=off GOTOOLCHAIN=local

FROM busybox AS pause
ENTRYPOINT ["sleep", "1d"]
