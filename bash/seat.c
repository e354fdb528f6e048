#include "base/file.h"
#include "service.h"

#include <poll.h>
#include <sys/socket.h>

void seat_close(struct seat *seat)
{
    fd_close(&seat->control);
    fd_close(&seat->invocation);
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

void seat_prepare(struct profile *profile)
{
    struct seat *near = &profile->next_seat;
    CLEANUP(seat_close) struct seat far = {-1, -1};
    if (near->control < 0 && !(make_pair(SOCK_SEQPACKET, &near->control, &far.control) &&
                               make_pair(SOCK_STREAM, &near->invocation, &far.invocation) &&
                               message_send(profile->spawner, "", 1, (int[]){far.control, far.invocation}, 2)))
        seat_close(near);
}

bool seat_take(struct profile *profile, struct seat *seat, struct error *error)
{
    /* A supervisor that speaks before it has an order has ended, as after a command's `kill -9 -1`. */
    if (poll(&(struct pollfd){profile->next_seat.control, POLLIN}, 1, 0) > 0)
        seat_close(&profile->next_seat);
    seat_prepare(profile);
    *seat = (struct seat){fd_take(&profile->next_seat.control), fd_take(&profile->next_seat.invocation)};
    return seat->control >= 0 || fail_errno(error, "cannot start the command");
}
