/* Stream sockets named `unix:PATH`, `unix:@ABSTRACT` or `tcp:HOST:PORT`, and descriptor passing. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

struct endpoint {
    enum { ENDPOINT_NONE, ENDPOINT_UNIX, ENDPOINT_TCP } kind;
    char name[PATH_MAX]; /* the path, which may be longer than sun_path, or the host */
    uint16_t port;
};

MUST_CHECK bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error);
/*
 * A non-blocking listener, or -1. "fd:N" takes over one that the parent passed. A dead socket file is replaced.
 * A socket file is open to every user who can reach its folder: the folder and TLS decide who gets in.
 */
int socket_listen(const char *text, struct error *error);
/* For a sandbox's own sockets: the same, or a datagram socket at `udp:HOST:PORT`. */
int socket_serve(const char *text, struct error *error);
/* A non-blocking socket whose connection is made or under way, or -1. A host name is looked up, which blocks. */
int socket_connect(const struct endpoint *endpoint, struct error *error);
/* A non-blocking connection with TCP_NODELAY, or -1 with errno. */
int socket_accept(int listener);

enum { PROBE_SECONDS = 2 };
/* Has the kernel probe an idle connection that often. False unless it is TCP. */
bool socket_keep_alive(int fd);
/* Whether data or probes have had no answer for LIMIT_SILENCE_SECONDS. */
bool socket_is_unheard(int fd);

/* One message with up to LIMIT_MESSAGE_FDS descriptors. Sets errno. */
MUST_CHECK bool message_send(int socket, const void *data, size_t length, const int *fds, size_t fd_count);
/*
 * The message's length, 0 at the end, or -1. *fd_count is the room in `fds` on entry and the number received on
 * return. A message that does not fit is an error.
 */
ssize_t message_receive(int socket, void *data, size_t capacity, int *fds, size_t *fd_count);
/* Closes a descriptor whose release is slow, as an inotify instance's is, and leaves the release to the kernel's own
 * time. */
void socket_discard(int fd);

/* For this folder: a socket that is bound, or whose connection is under way; or -1 with errno. */
int socket_open_unix(const char *path, bool listens);
int socket_open_ip(const struct endpoint *endpoint, int type, bool listens);
