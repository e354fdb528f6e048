#include "bash/spawn/spawn.h"

#include <fcntl.h>
#include <sys/ioctl.h>

void streams_resize(int terminal, uint32_t window)
{
    ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_row = window >> 16, .ws_col = window & UINT16_MAX});
}

static bool open_terminal(const struct order *order, struct streams *streams)
{
    int master = streams->outer[0] = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        return false;
    int terminal = streams->inner[0] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    streams_resize(terminal, order->window);
    streams->outer[1] = dup(master);
    streams->inner[1] = dup(terminal);
    return ioctl(terminal, TIOCSCTTY, 0) == 0;
}

static bool open_pipe(int *reading, int *writing)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *reading = ends[0];
    *writing = ends[1];
    return true;
}

static bool open_input(const struct order *order, struct streams *streams)
{
    if (order->streams & STREAMS_NO_INPUT)
        return (streams->inner[0] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;
    /* A pipe of one page is writable only when it is empty, which tells the server what the command has read. */
    return open_pipe(&streams->inner[0], &streams->outer[0]) && fcntl(streams->outer[0], F_SETPIPE_SZ, 1) >= 0;
}

/* They are made here, not by the server, since only its owner can open a pipe again through /dev/stdout. */
bool streams_open(const struct order *order, struct streams *streams)
{
    *streams = (struct streams){{-1, -1, -1}, {-1, -1, -1}};
    if (!(order->streams & STREAMS_TERMINAL
              ? open_terminal(order, streams)
              : open_input(order, streams) && open_pipe(&streams->outer[1], &streams->inner[1])))
        return false;
    if (order->streams & STREAMS_MERGED)
        return (streams->inner[2] = dup(streams->inner[1])) >= 0;
    return open_pipe(&streams->outer[2], &streams->inner[2]);
}
