#include "io/output.h"

#include "base/process.h"

#include <poll.h>
#include <signal.h>
#include <time.h>

enum { LONGEST_WRITE_NS = 20 * 1000 * 1000, SIGNAL_CHECK_MS = 100 };

static void interrupt(int number)
{
    (void)number;
}

ssize_t output_try(int fd, const void *data, size_t length)
{
    if (poll(&(struct pollfd){fd, POLLOUT}, 1, 0) <= 0)
        return 0;
    /* Some room is not room for all, so a timer ends the write. It repeats, in case the first tick comes too soon. */
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, SIGRTMIN);
    sigprocmask(SIG_UNBLOCK, &tick, NULL);
    timer_t timer;
    bool is_timed =
        timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN, .sigev_notify = SIGEV_SIGNAL},
                     &timer) == 0;
    if (is_timed)
        timer_settime(timer, 0, &(struct itimerspec){{0, LONGEST_WRITE_NS}, {0, LONGEST_WRITE_NS}}, NULL);
    ssize_t written = write(fd, data, length);
    if (is_timed)
        timer_delete(timer);
    return written < 0 && (errno == EINTR || errno == EAGAIN) ? 0 : written;
}

/* The signals are held back meanwhile, to be seen here and handled afterwards. */
static bool await_room(int fd, int patience_ms)
{
    sigset_t ending, before, waiting;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, &before);
    bool has_room = false, gives_up = false;
    for (int64_t start = clock_ms(); !has_room && !gives_up;) {
        has_room = poll(&(struct pollfd){fd, POLLOUT}, 1, SIGNAL_CHECK_MS) > 0;
        sigpending(&waiting);
        if (sigismember(&waiting, SIGTERM) || sigismember(&waiting, SIGINT))
            patience_ms = PATIENCE_BRIEF_MS;
        gives_up = patience_ms != PATIENCE_ENDLESS && clock_ms() - start >= patience_ms;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = ETIMEDOUT;
    return has_room;
}

bool output_write(int fd, const void *data, size_t length, int patience_ms)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = output_try(fd, (const char *)data + done, length - done);
        if (written < 0 || (written == 0 && !await_room(fd, patience_ms)))
            return false;
        done += (size_t)written;
    }
    return true;
}
