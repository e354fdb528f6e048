/* What is done with a socket once it is open. */
#include "io/socket.h"

#include "base/bounds.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>

int socket_accept(int listener)
{
    struct sockaddr_storage from = {0};
    socklen_t size = sizeof from;
    int on = 1, fd = accept4(listener, (void *)&from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && from.ss_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd;
}

bool socket_keep_alive(int fd)
{
    /* The kernel's own count of probes is longer, so that socket_is_unheard decides. */
    int seconds = PROBE_SECONDS, count = 2 * LIMIT_SILENCE_SECONDS / PROBE_SECONDS, on = 1;
    return setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &count, sizeof count) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) == 0;
}

/* TCP_USER_TIMEOUT would also end a connection whose reader only pauses. */
bool socket_is_unheard(int fd)
{
    struct tcp_info info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           (info.tcpi_retransmits > 1 || info.tcpi_probes > 1) &&
           MIN(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) > LIMIT_SILENCE_SECONDS * 1000;
}

union control {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(sizeof(int) * LIMIT_MESSAGE_FDS)];
};

bool message_send(int socket, const void *data, size_t length, const int *fds, size_t fd_count)
{
    union control control = {.bytes = {0}};
    struct iovec part = {(void *)data, length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (fd_count > LIMIT_MESSAGE_FDS) {
        errno = EMSGSIZE;
        return false;
    }
    if (fd_count) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(sizeof(int) * fd_count);
        control.aligned.cmsg_len = CMSG_LEN(sizeof(int) * fd_count);
        control.aligned.cmsg_level = SOL_SOCKET;
        control.aligned.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), fds, sizeof(int) * fd_count);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)length;
}

ssize_t message_receive(int socket, void *data, size_t capacity, int *fds, size_t *fd_count)
{
    union control control = {.bytes = {0}};
    struct iovec part = {data, capacity};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control};
    message.msg_controllen = CMSG_LEN(sizeof(int) * (*fd_count < LIMIT_MESSAGE_FDS ? *fd_count : LIMIT_MESSAGE_FDS));
    *fd_count = 0;
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (length < 0)
        return -1;
    if (CMSG_FIRSTHDR(&message) && control.aligned.cmsg_type == SCM_RIGHTS) {
        *fd_count = (control.aligned.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds, control.bytes + CMSG_LEN(0), sizeof(int) * *fd_count);
    }
    if (!(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return length;
    while (*fd_count)
        close(fds[--*fd_count]);
    errno = EMSGSIZE;
    return -1;
}
