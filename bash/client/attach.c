/* Stands in for one command: its streams, its signals, and the way that it ends. */
#include "bash/client/client.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { STALL_SECONDS = 2, BACKGROUND_CHECK_NS = 200 * 1000 * 1000, KEY_INTERRUPT = 3 };

static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGCONT, SIGTSTP, SIGWINCH};
static volatile sig_atomic_t pending[NSIG];

struct attachment {
    struct wire wire;
    struct input input;
    sigset_t handled, usual;
    bool has_terminal, is_merged, typed_interrupt, is_closed[STDERR_FILENO + 1];
    int interrupt; /* the last signal that asked the command to end */
};

static void note_signal(int number)
{
    pending[number] = 1;
}

/* They are blocked but while this process waits. One that the caller ignores stays ignored. */
static void catch_signals(struct attachment *attachment)
{
    sigemptyset(&attachment->handled);
    for (size_t i = 0; i < COUNT(forwarded); i++)
        sigaddset(&attachment->handled, forwarded[i]);
    sigprocmask(SIG_BLOCK, &attachment->handled, &attachment->usual);
    for (size_t i = 0; i < COUNT(forwarded); i++) {
        struct sigaction before;
        sigaction(forwarded[i], &(struct sigaction){.sa_handler = note_signal}, &before);
        if (before.sa_handler == SIG_IGN)
            signal(forwarded[i], SIG_IGN);
    }
}

/* Takes the signal's usual effect, on this process or on its whole group, as a key on the terminal would. */
static void suffer(int number, bool whole_group)
{
    sigset_t only;
    struct sigaction before;
    sigemptyset(&only);
    sigaddset(&only, number);
    terminal_restore();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    kill(whole_group ? 0 : getpid(), number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    sigaction(number, &before, NULL);
}

static void forward_signals(struct attachment *attachment)
{
    for (size_t i = 0; i < COUNT(forwarded); i++) {
        int number = forwarded[i];
        if (!pending[number])
            continue;
        pending[number] = 0;
        if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM)
            attachment->interrupt = number;
        if (number == SIGWINCH && attachment->has_terminal)
            wire_send_number(&attachment->wire, FRAME_RESIZE, terminal_window());
        else
            wire_send_number(&attachment->wire, FRAME_SIGNAL, (uint32_t)number);
    }
}

/* A caller that has interrupted the command may wait for it without reading, and must not wait for ever. */
static ssize_t write_interruptibly(struct attachment *attachment, int fd, const char *data, size_t length)
{
    sigprocmask(SIG_SETMASK, &attachment->usual, NULL);
    forward_signals(attachment);
    if (attachment->interrupt)
        alarm(STALL_SECONDS);
    ssize_t written = write(fd, data, length);
    if (written < 0 && errno == EAGAIN) {
        poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        errno = EINTR;
    }
    int cause = errno;
    sigprocmask(SIG_BLOCK, &attachment->handled, NULL);
    if (attachment->interrupt) {
        alarm(0);
        if (pending[SIGALRM] && written < 0)
            suffer(attachment->interrupt, false);
        pending[SIGALRM] = 0;
    }
    return written < 0 && cause == EINTR ? 0 : written;
}

static void write_output(struct attachment *attachment, int fd, const char *data, size_t length)
{
    while (length && !attachment->is_closed[fd]) {
        ssize_t written = write_interruptibly(attachment, fd, data, length);
        if (written < 0) {
            attachment->is_closed[fd] = true;
            wire_send_number(&attachment->wire, FRAME_CLOSE, (uint32_t)fd);
            return;
        }
        data += written;
        length -= (size_t)written;
    }
}

static void send_input(struct attachment *attachment)
{
    static char data[LIMIT_FRAME_BYTES];
    ssize_t length = input_peek(&attachment->input, data);
    if (length < 0)
        return;
    attachment->typed_interrupt |= attachment->has_terminal && memchr(data, KEY_INTERRUPT, (size_t)length);
    wire_send(&attachment->wire, length ? FRAME_INPUT : FRAME_INPUT_END, data, (size_t)length);
}

static void pause_with_command(struct attachment *attachment)
{
    suffer(SIGTSTP, attachment->has_terminal);
    if (attachment->has_terminal) {
        terminal_make_raw();
        wire_send_number(&attachment->wire, FRAME_RESIZE, terminal_window());
    }
    wire_send_number(&attachment->wire, FRAME_SIGNAL, SIGCONT);
}

static int leave(const struct attachment *attachment, uint32_t ending)
{
    int number = (int)(ending >> 8);
    terminal_restore();
    if (number)
        suffer(number, number == SIGINT && attachment->typed_interrupt);
    return (int)(ending & 0xff);
}

/* The caller's terminal then makes signals of keys again, and ends lines itself. */
static void keep_input(struct attachment *attachment)
{
    terminal_restore();
    attachment->has_terminal = false;
    attachment->input.kind = INPUT_NONE;
}

/* The exit status, or -1 if the command still runs. */
static int obey_frames(struct attachment *attachment)
{
    struct frame frame;
    for (const char *payload; (payload = wire_next(&attachment->wire, &frame));) {
        if (frame.type == FRAME_EXIT)
            return leave(attachment, frame_get_number(payload));
        /* With merged streams this can only be a notice, whose newline a raw terminal would show wrongly. */
        if (frame.type == FRAME_STDERR && attachment->is_merged)
            terminal_restore();
        if (frame.type == FRAME_NO_INPUT)
            keep_input(attachment);
        else if (frame.type == FRAME_CONSUMED)
            input_consume(&attachment->input, frame_get_number(payload));
        else if (frame.type == FRAME_STOPPED)
            pause_with_command(attachment);
        else
            write_output(attachment, frame.type == FRAME_STDOUT ? STDOUT_FILENO : STDERR_FILENO, payload, frame.length);
    }
    return -1;
}

static int relay(struct attachment *attachment)
{
    for (int status = -1;;) {
        const struct input *input = &attachment->input;
        bool reads = input_is_wanted(input), in_background = !reads && input->kind == INPUT_DEVICE;
        struct pollfd waits[] = {{attachment->wire.fd, POLLIN}, {reads ? STDIN_FILENO : -1, POLLIN}};
        forward_signals(attachment);
        if (ppoll(waits, COUNT(waits), in_background ? &(struct timespec){.tv_nsec = BACKGROUND_CHECK_NS} : NULL,
                  &attachment->usual) <= 0)
            continue;
        if (waits[0].revents && !wire_receive(&attachment->wire)) {
            terminal_restore();
            say(WIRE_LOST);
            return EXIT_UNENFORCEABLE;
        }
        if ((status = obey_frames(attachment)) >= 0)
            return status;
        if (waits[1].revents && input->kind != INPUT_NONE)
            send_input(attachment);
    }
}

static bool outputs_are_one(void)
{
    struct stat out, err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev &&
           out.st_ino == err.st_ino;
}

int attach_run(struct invocation *invocation)
{
    struct attachment attachment = {.has_terminal = terminal_is_ours(), .is_merged = outputs_are_one()};
    input_open(&attachment.input);
    invocation->streams = (attachment.is_merged ? STREAMS_MERGED : 0) |
                          (attachment.has_terminal ? STREAMS_TERMINAL : 0) |
                          (attachment.input.kind == INPUT_NONE ? STREAMS_NO_INPUT : 0);
    invocation->window = attachment.has_terminal ? terminal_window() : 0;
    catch_signals(&attachment);
    struct error error;
    if (!wire_open(&attachment.wire, invocation, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    if (attachment.has_terminal)
        terminal_make_raw();
    return relay(&attachment);
}
