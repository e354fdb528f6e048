#include "launcher/foreground/init.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "io/socket.h"
#include "launcher/foreground/writes.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Anyone in the sandbox can read pid 1's command line, which is still the launcher's. */
static void erase_command_line(void)
{
    AUTO_BUFFER line = {0};
    struct error ignored;
    char *start = program_invocation_name;
    program_invocation_name = program_invocation_short_name = text_copy(program_invocation_short_name);
    if (file_read("/proc/self/cmdline", LIMIT_BUFFER_BYTES, &line, &ignored) && line.length)
        strncpy(start, "sharness-init", line.length - 1);
    prctl(PR_SET_NAME, "sharness-init");
}

/* Replaces each stream that is the person's terminal with a fresh pty. Returns its master, or -1. */
static int replace_terminal(int *terminal, struct error *error)
{
    int master = -1;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (!isatty(fd))
            continue;
        if (master < 0 && ((master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 || unlockpt(master) < 0 ||
                           (*terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
                           ioctl(*terminal, TIOCSCTTY, 0) < 0))
            return error_set_errno(error, "cannot make the sandbox's terminal"), -1;
        dup2(*terminal, fd);
    }
    return master;
}

static bool send_handles(const struct program *program, int channel, int *terminal)
{
    struct error error = {""};
    int fds[LIMIT_MESSAGE_FDS];
    size_t count = 0, wanted = program->listen ? program->listen->count : 0;
    if (wanted >= LIMIT_MESSAGE_FDS)
        error_set(&error, "a sandbox can listen on at most %d addresses", LIMIT_MESSAGE_FDS - 1);
    while (!error.text[0] && count < wanted && (fds[count] = socket_serve(program->listen->items[count], &error)) >= 0)
        count++;
    if (!error.text[0] && (fds[count] = replace_terminal(terminal, &error)) >= 0)
        count++;
    bool sent = message_send(channel, error.text, sizeof error.text, fds, count);
    while (count)
        close(fds[--count]);
    return sent && !error.text[0];
}

/* It locks itself in early, and waits for a byte from `init`, to which it then sends the listener of writes.h. */
__attribute__((noreturn)) static void become_program(struct sandbox *sandbox, const struct program *program,
                                                     int terminal, int init, bool reports)
{
    struct error error;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    if (terminal >= 0)
        tcsetpgrp(terminal, getpid());
    if (!sandbox_lock(sandbox, &error))
        _exit(report(&error, EXIT_UNENFORCEABLE));
    if (recv(init, &(char){0}, 1, 0) != 1)
        _exit(EXIT_UNENFORCEABLE);
    int listener = reports ? calls_report() : -1;
    if (reports && (listener < 0 || !message_send(init, "", 1, &listener, 1))) {
        say("cannot have the app's calls reported (%s): set fs.reads to \"served\"", strerror(errno));
        _exit(EXIT_UNENFORCEABLE);
    }
    if (program->directory && chdir(program->directory) < 0 && chdir("/") < 0)
        _exit(EXIT_UNENFORCEABLE);
    process_close_others(NULL, 0);
    process_reset_signals();
    execve(program->path, program->argv, program->environment);
    int cause = errno;
    bool missing = access(program->path, F_OK) < 0;
    if (missing)
        say("%s: no such command in the sandbox", program->path);
    else
        say("%s cannot be run: %s. The policy's `exec` must cover it and its interpreter", program->path,
            strerror(cause));
    _exit(missing ? EXIT_NO_COMMAND : EXIT_UNENFORCEABLE);
}

/* The signals that a terminal sends go to the whole job, as they would from one. */
static void pass_signal(pid_t program, int number)
{
    bool to_job = number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGCONT || number == SIGHUP;
    if (!to_job || kill(-program, number) < 0)
        kill(program, number);
}

static int supervise(pid_t program, int channel, int children)
{
    for (;;) {
        struct pollfd ready[] = {{channel, POLLIN}, {children, POLLIN}};
        struct signalfd_siginfo ignored;
        unsigned char number;
        if (poll(ready, COUNT(ready), -1) < 0 || (ready[1].revents && read(children, &ignored, sizeof ignored) < 0))
            continue;
        if (ready[0].revents && recv(channel, &number, 1, 0) <= 0)
            return 128 + SIGKILL;
        if (ready[0].revents)
            pass_signal(program, number);
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
            if (ended == program && !WIFSTOPPED(status))
                return process_exit_code(status);
            number = (unsigned char)WSTOPSIG(status);
            if (ended == program)
                send(channel, &number, 1, MSG_NOSIGNAL);
        }
    }
}

void init_run(struct sandbox *sandbox, const struct program *program, int channel, const int streams[3])
{
    sigset_t all, child_signal;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    erase_command_line();
    prctl(PR_SET_DUMPABLE, 0);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (streams[fd] >= 0)
            dup2(streams[fd], fd);
    int terminal = -1;
    int pair[2], listener = -1;
    if (setsid() < 0 || !send_handles(program, channel, &terminal) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        _exit(EXIT_UNENFORCEABLE);
    struct writes *writes = writes_new(&sandbox->view, program->hide);
    pid_t child = fork();
    close(pair[child == 0 ? 0 : 1]);
    if (child == 0)
        become_program(sandbox, program, terminal, pair[1], writes);
    struct error error;
    unsigned char start;
    if (child < 0 || !account_drop_capabilities(0, &error) || recv(channel, &start, 1, 0) != 1)
        _exit(EXIT_UNENFORCEABLE);
    send(pair[0], &start, 1, MSG_NOSIGNAL);
    bool is_reporting = writes && message_receive(pair[0], &start, 1, &listener, &(size_t){1}) > 0;
    /* With its own copies closed, a reader of the program's output sees the end when the program closes it. */
    for (int fd = 0; terminal < 0 && fd <= STDERR_FILENO; fd++)
        close(fd);
    if (!is_reporting)
        process_close_others(&channel, 1);
    else if (!writes_start(writes, listener, channel))
        _exit(EXIT_UNENFORCEABLE);
    int code = supervise(child, channel, signalfd(-1, &child_signal, SFD_NONBLOCK));
    /* Where there is no pid namespace to end with this process. */
    kill(-child, SIGKILL);
    _exit(code);
}
