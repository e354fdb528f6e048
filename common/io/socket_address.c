/* From an address to a socket. */
#include "io/socket.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#define STREAM (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error)
{
    *endpoint = (struct endpoint){0};
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (strlen(text) >= sizeof endpoint->name)
        return fail(error, "an address is longer than %zu bytes", sizeof endpoint->name);
    if (text_starts(text, "unix:") && text[5]) {
        endpoint->kind = ENDPOINT_UNIX;
        snprintf(endpoint->name, sizeof endpoint->name, "%s", text + 5);
        return true;
    }
    if (!text_starts(text, "tcp:") || colon <= text + 4 || !text_to_number(colon + 1, UINT16_MAX, &port))
        return fail(error, "'%s' is not an address: write unix:PATH or tcp:HOST:PORT", text);
    int brackets = text[4] == '[' && colon[-1] == ']';
    endpoint->kind = ENDPOINT_TCP;
    endpoint->port = (uint16_t)port;
    snprintf(endpoint->name, sizeof endpoint->name, "%.*s", (int)(colon - text) - 4 - 2 * brackets,
             text + 4 + brackets);
    return true;
}

int socket_open_unix(const char *path, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int folder = -1;
    size_t length = (size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (length >= sizeof address.sun_path) {
        /* State folders lie deep, and sun_path holds 107 bytes: name the folder by descriptor. */
        AUTO_FREE char *parent = path_parent(path);
        if ((folder = open(parent, O_PATH | O_CLOEXEC)) < 0)
            return -1;
        length =
            (size_t)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, path_name(path));
    }
    if (length >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    AUTO_CLOSE int fd = socket(AF_UNIX, STREAM, 0);
    if (fd < 0 || (listens ? bind(fd, (void *)&address, size) : connect(fd, (void *)&address, size)) < 0)
        return -1;
    return fd_take(&fd);
}

static int unix_listener(const char *path)
{
    struct stat status;
    if (path[0] != '@' && lstat(path, &status) == 0 && S_ISSOCK(status.st_mode)) {
        AUTO_CLOSE int alive = socket_open_unix(path, false);
        if (alive < 0 && errno == ECONNREFUSED)
            unlink(path);
    }
    mode_t mask = umask(0111);
    int fd = socket_open_unix(path, true);
    umask(mask);
    return fd;
}

int socket_open_ip(const struct endpoint *endpoint, int type, bool listens)
{
    char port[8];
    snprintf(port, sizeof port, "%u", endpoint->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    if (getaddrinfo(endpoint->name, port, &hints, &found) != 0) {
        errno = EHOSTUNREACH;
        return -1;
    }
    /* A name with both families is taken as IPv4, so that a listener and its callers agree. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *at = found->ai_next; at && chosen->ai_family != AF_INET; at = at->ai_next)
        if (at->ai_family == AF_INET)
            chosen = at;
    int on = 1, fd = socket(chosen->ai_family, type, 0);
    if (type == STREAM)
        setsockopt(fd, listens ? SOL_SOCKET : IPPROTO_TCP, listens ? SO_REUSEADDR : TCP_NODELAY, &on, sizeof on);
    if (fd >= 0 &&
        (listens ? bind(fd, chosen->ai_addr, chosen->ai_addrlen) : connect(fd, chosen->ai_addr, chosen->ai_addrlen)) &&
        errno != EINPROGRESS)
        fd_close(&fd);
    freeaddrinfo(found);
    return fd;
}

int socket_listen(const char *text, struct error *error)
{
    if (text_starts(text, "fd:"))
        return file_open(text, error);
    struct endpoint endpoint;
    if (!endpoint_parse(text, &endpoint, error))
        return -1;
    int fd = endpoint.kind == ENDPOINT_UNIX ? unix_listener(endpoint.name) : socket_open_ip(&endpoint, STREAM, true);
    if (fd < 0 || listen(fd, SOMAXCONN) < 0) {
        error_set_errno(error, "cannot listen on %s", text);
        fd_close(&fd);
    }
    return fd;
}
