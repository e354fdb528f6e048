#include "launcher/foreground/foreground.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "io/socket.h"
#include "launcher/foreground/init.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

struct foreground {
    pid_t init;
    int channel, master;
    int listeners[LIMIT_MESSAGE_FDS];
    size_t listener_count;
    int copied[3]; /* for standard output and error: a pipe whose content is copied there, or -1 */
    struct event *copiers[3];
    struct event_base *loop;
    struct terminal *terminal;
    void (*on_terminal)(void *context, struct terminal *terminal);
    void *context;
    struct event *news; /* on the channel */
    bool stop_was_asked, end_was_asked, has_stopped, has_ended;
};

/*
 * /dev/stdout reopens the stream, which takes its owner's permission, and what root starts has another uid. So root
 * gives a pipe to that uid, and puts a pipe in the place of a file.
 */
static void share_streams(struct foreground *foreground, const struct account *account, int streams[3])
{
    struct stat status[3] = {0};
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct statfs system;
        int ends[2];
        if (fstat(fd, &status[fd]) < 0 || fstatfs(fd, &system) < 0)
            continue;
        bool is_output_file = fd != STDIN_FILENO && S_ISREG(status[fd].st_mode);
        if (is_output_file && fd == STDERR_FILENO && streams[1] >= 0 && status[1].st_dev == status[2].st_dev &&
            status[1].st_ino == status[2].st_ino) {
            streams[fd] = fcntl(streams[1], F_DUPFD_CLOEXEC, 0);
        } else if (is_output_file && pipe2(ends, O_CLOEXEC) == 0) {
            fd_set_nonblocking(foreground->copied[fd] = ends[0]);
            streams[fd] = ends[1];
        }
        if ((streams[fd] >= 0 || system.f_type == PIPEFS_MAGIC) &&
            fchown(streams[fd] >= 0 ? streams[fd] : fd, account->file_uid, (gid_t)-1) < 0)
            say("the sandbox will be unable to reopen standard stream %d by name", fd);
    }
}

static bool receive_handles(struct foreground *foreground, const struct program *program, struct error *error)
{
    size_t count = LIMIT_MESSAGE_FDS;
    error_set(error, "the sandbox ended while it was being built");
    ssize_t length =
        message_receive(foreground->channel, error->text, sizeof error->text, foreground->listeners, &count);
    foreground->listener_count = count;
    if (length <= 0 || error->text[0])
        return false;
    if (count > (program->listen ? program->listen->count : 0))
        foreground->master = foreground->listeners[--foreground->listener_count];
    return true;
}

struct foreground *foreground_prepare(struct sandbox *sandbox, const struct program *program, struct error *error)
{
    int channel[2], streams[3] = {-1, -1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return error_set_errno(error, "cannot start the sandbox"), NULL;
    struct foreground *foreground = allocate(sizeof *foreground);
    *foreground = (struct foreground){.channel = channel[0],
                                      .master = -1,
                                      .copied = {-1, -1, -1},
                                      .on_terminal = program->on_terminal,
                                      .context = program->context};
    if (account_is_root() && !sandbox->without_namespaces)
        share_streams(foreground, &sandbox->account, streams);
    /* An inherited SIG_IGN would discard the exit status. */
    struct sigaction on_child;
    if (sigaction(SIGCHLD, NULL, &on_child) == 0 && on_child.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
    foreground->init = sandbox_fork(sandbox, error);
    if (foreground->init == 0) {
        close(channel[0]);
        init_run(sandbox, program, channel[1], streams);
    }
    close(channel[1]);
    for (size_t i = 0; i < COUNT(streams); i++)
        fd_close(&streams[i]);
    if (foreground->init > 0 && receive_handles(foreground, program, error))
        return foreground;
    foreground_free(foreground);
    return NULL;
}

int foreground_take_listener(struct foreground *foreground, size_t index)
{
    return fd_take(&foreground->listeners[index]);
}

static void tell_init(const struct foreground *foreground, int number)
{
    send(foreground->channel, &(unsigned char){(unsigned char)number}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Stops this process as the program has stopped. In raw mode Ctrl-Z has not reached the rest of the person's job. */
static void stop_too(struct foreground *foreground)
{
    terminal_suspend(foreground->terminal);
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    kill(!foreground->stop_was_asked && tcgetpgrp(STDIN_FILENO) == getpgrp() ? 0 : getpid(), SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    foreground->stop_was_asked = foreground->has_stopped = false;
    terminal_resume(foreground->terminal);
    tell_init(foreground, SIGCONT);
}

static void on_channel(evutil_socket_t channel, short what, void *context)
{
    (void)what;
    struct foreground *foreground = context;
    unsigned char stop_signal;
    foreground->has_ended = recv(channel, &stop_signal, 1, 0) <= 0;
    foreground->has_stopped = !foreground->has_ended && (foreground->terminal || foreground->stop_was_asked);
    if (foreground->has_ended)
        event_del(foreground->news);
    terminal_take_rest(foreground->terminal);
}

static void on_signal(evutil_socket_t signals, short what, void *context)
{
    (void)what;
    struct foreground *foreground = context;
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) != sizeof received)
        return;
    int number = (int)received.ssi_signo;
    foreground->stop_was_asked |= number == SIGTSTP;
    foreground->end_was_asked |= number == SIGTERM || number == SIGHUP || (number == SIGINT && foreground->has_ended);
    if (number == SIGWINCH || number == SIGCONT)
        terminal_resume(foreground->terminal);
    if (number != SIGWINCH)
        tell_init(foreground, number);
}

/* False once there is nothing more to copy for now. */
static bool copy_stream(struct foreground *foreground, int stream)
{
    char data[64 * KIB];
    ssize_t length = read(foreground->copied[stream], data, sizeof data);
    return length > 0 ? fd_write_all(stream, data, (size_t)length) : false;
}

static void on_copied(evutil_socket_t pipe, short what, void *context)
{
    (void)what;
    struct foreground *foreground = context;
    int stream = pipe == foreground->copied[STDOUT_FILENO] ? STDOUT_FILENO : STDERR_FILENO;
    if (copy_stream(foreground, stream))
        return;
    /* The end, or a full disk, which the program then sees as a broken pipe. */
    event_del(foreground->copiers[stream]);
    fd_close(&foreground->copied[stream]);
}

static int open_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&signals, numbers[i]);
    /* A blocked signal is queued even if it is ignored, which would undo nohup. */
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler == SIG_IGN)
        sigdelset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* A stop or an end waits until the terminal has taken the program's output, and the loop runs on meanwhile. */
static void relay(struct foreground *foreground)
{
    bool is_caught_up;
    do {
        event_base_loop(foreground->loop, EVLOOP_ONCE);
        is_caught_up = foreground->end_was_asked || !terminal_is_behind(foreground->terminal);
        if (foreground->has_stopped && is_caught_up && !event_base_got_break(foreground->loop))
            stop_too(foreground);
    } while (!event_base_got_break(foreground->loop) && !(foreground->has_ended && is_caught_up));
    /* It stays blocked and pending, which cuts short every later wait for a reader (see io/output.h). */
    if (foreground->end_was_asked)
        raise(SIGTERM);
}

int foreground_run(struct foreground *foreground, struct event_base *loop)
{
    foreground->loop = loop;
    AUTO_CLOSE int signals = open_signals();
    struct event *caught = must(event_new(loop, signals, EV_READ | EV_PERSIST, on_signal, foreground));
    foreground->news = must(event_new(loop, foreground->channel, EV_READ | EV_PERSIST, on_channel, foreground));
    event_add(caught, NULL);
    event_add(foreground->news, NULL);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (foreground->copied[stream] >= 0) {
            foreground->copiers[stream] =
                must(event_new(loop, foreground->copied[stream], EV_READ | EV_PERSIST, on_copied, foreground));
            event_add(foreground->copiers[stream], NULL);
        }
    if (foreground->master >= 0)
        foreground->terminal = terminal_new(loop, fd_take(&foreground->master));
    if (foreground->terminal && foreground->on_terminal)
        foreground->on_terminal(foreground->context, foreground->terminal);
    terminal_resume(foreground->terminal);
    tell_init(foreground, INIT_START);
    relay(foreground);

    if (!foreground->has_ended)
        kill(foreground->init, SIGKILL);
    int code = process_wait(foreground->init);
    foreground->init = 0;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        while (foreground->copied[stream] >= 0 && copy_stream(foreground, stream))
            continue;
        if (foreground->copiers[stream])
            event_free(TAKE(foreground->copiers[stream]));
    }
    terminal_free(TAKE(foreground->terminal));
    if (code == 128 + SIGSYS)
        say(FOREIGN_PROGRAM_NOTICE);
    event_free(caught);
    event_free(TAKE(foreground->news));
    return code;
}

void foreground_free(struct foreground *foreground)
{
    if (!foreground)
        return;
    if (foreground->init > 0) {
        kill(foreground->init, SIGKILL);
        process_wait(foreground->init);
    }
    for (size_t i = 0; i < foreground->listener_count; i++)
        fd_close(&foreground->listeners[i]);
    for (size_t i = 0; i < COUNT(foreground->copied); i++)
        fd_close(&foreground->copied[i]);
    fd_close(&foreground->master);
    fd_close(&foreground->channel);
    free(foreground);
}
