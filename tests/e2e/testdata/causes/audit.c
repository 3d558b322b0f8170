// A library to preload. It holds back the start of each event stream by DELAY_US.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

ssize_t send(int socket, const void *data, size_t size, int flags) {
  static const char stream[] = "text/event-stream";
  ssize_t (*next)(int, const void *, size_t, int) = dlsym(RTLD_NEXT, "send");
  if (memmem(data, size, stream, sizeof stream - 1)) usleep(DELAY_US);
  return next(socket, data, size, flags);
}
