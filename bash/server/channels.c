#include "base/file.h"
#include "bash/server/service.h"

#include <poll.h>
#include <sys/socket.h>

void channels_close(struct channels *channels)
{
    fd_close(&channels->control);
    fd_close(&channels->invocation);
}

static bool make_pair(int type, int *near, int *far)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    fd_set_nonblocking(*near = ends[0]);
    *far = ends[1];
    return true;
}

void channels_prepare(struct profile *profile)
{
    struct channels *near = &profile->next_channels;
    CLEANUP(channels_close) struct channels far = {-1, -1};
    if (near->control < 0 && !(make_pair(SOCK_SEQPACKET, &near->control, &far.control) &&
                               make_pair(SOCK_STREAM, &near->invocation, &far.invocation) &&
                               message_send(profile->spawner, "", 1, (int[]){far.control, far.invocation}, 2)))
        channels_close(near);
}

bool channels_take(struct profile *profile, struct channels *channels, struct error *error)
{
    /* A supervisor that speaks before it has an order has ended, as after a command's `kill -9 -1`. */
    if (poll(&(struct pollfd){profile->next_channels.control, POLLIN}, 1, 0) > 0)
        channels_close(&profile->next_channels);
    channels_prepare(profile);
    *channels =
        (struct channels){fd_take(&profile->next_channels.control), fd_take(&profile->next_channels.invocation)};
    return channels->control >= 0 || fail_errno(error, "cannot start the command");
}
