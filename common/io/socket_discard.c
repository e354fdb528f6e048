#include "io/socket.h"

#include <sys/socket.h>
#include <unistd.h>

/* A socket whose own queue holds its last reference is garbage, which the kernel collects with all else in there. */
void socket_discard(int fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return (void)close(fd);
    (void)!message_send(ends[0], "", 1, (int[]){ends[1], fd}, 2);
    close(fd);
    close(ends[1]);
    close(ends[0]);
}
