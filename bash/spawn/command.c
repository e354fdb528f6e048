/* A command's streams, and its last steps before exec. */
#include "base/process.h"
#include "spawn/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { USUAL_DESCRIPTORS = 1024 };

void streams_resize(int terminal, uint32_t window)
{
    ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_row = window >> 16, .ws_col = window & UINT16_MAX});
}

static bool open_terminal(const struct invocation *invocation, struct streams *streams)
{
    int master = streams->outer[0] = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        return false;
    int terminal = streams->inner[0] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    streams_resize(terminal, invocation->window);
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

static bool open_input(const struct invocation *invocation, struct streams *streams)
{
    if (invocation->streams & STREAMS_NO_INPUT)
        return (streams->inner[0] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;
    /* A pipe of one page is writable only when it is empty, which tells the server what the command has read. */
    return open_pipe(&streams->inner[0], &streams->outer[0]) && fcntl(streams->outer[0], F_SETPIPE_SZ, 1) >= 0;
}

/* They are made here, not by the server, since only its owner can open a pipe again through /dev/stdout. */
bool streams_open(const struct invocation *invocation, struct streams *streams)
{
    *streams = (struct streams){{-1, -1, -1}, {-1, -1, -1}};
    if (!(invocation->streams & STREAMS_TERMINAL
              ? open_terminal(invocation, streams)
              : open_input(invocation, streams) && open_pipe(&streams->outer[1], &streams->inner[1])))
        return false;
    if (invocation->streams & STREAMS_MERGED)
        return (streams->inner[2] = dup(streams->inner[1])) >= 0;
    return open_pipe(&streams->outer[2], &streams->inner[2]);
}

static void set_limits(const struct invocation *invocation)
{
    struct rlimit limit;
    rlim_t wanted = invocation->descriptors ? invocation->descriptors : USUAL_DESCRIPTORS;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && wanted <= limit.rlim_max) {
        limit.rlim_cur = wanted;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    umask(invocation->umask);
}

/* A command that ran in another folder than its caller meant could do harm, so there is no falling back. */
static bool enter_directory(const struct spawn_plan *plan, const struct invocation *invocation, struct error *error)
{
    if (invocation->directory)
        return chdir(invocation->directory) == 0 ||
               fail_errno(error, "profile '%s' cannot enter the folder %s", invocation->profile, invocation->directory);
    const char *home = environment_get(&invocation->environment, "HOME");
    return (plan->workspace && chdir(plan->workspace) == 0) || (home && chdir(home) == 0) ||
           fail_errno(error, "profile '%s' has neither the workspace nor a home", invocation->profile);
}

void command_exec(struct spawn_plan *plan, const struct invocation *invocation, const int inner[3])
{
    setpgid(0, 0);
    if (invocation->streams & STREAMS_TERMINAL)
        tcsetpgrp(inner[0], getpid());
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(inner[fd], fd) < 0)
            _exit(EXIT_UNENFORCEABLE);
    struct error error;
    if (!sandbox_lock(&plan->sandbox, &error) || !enter_directory(plan, invocation, &error))
        _exit(report(&error, EXIT_UNENFORCEABLE));
    process_close_others(NULL, 0);
    set_limits(invocation);
    process_reset_signals();

    /* execvp searches this process's own PATH. */
    char *none[] = {NULL};
    environ = invocation->environment.items ? invocation->environment.items : none;
    const char *program = invocation->program ? invocation->program : "/bin/bash";
    execvp(program, invocation->arguments.items);
    int cause = errno;
    say("profile '%s' cannot run %s: %s", invocation->profile, program, strerror(cause));
    _exit(cause == ENOENT ? EXIT_NO_COMMAND : EXIT_UNENFORCEABLE);
}
