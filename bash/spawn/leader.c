#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "bash/spawn/spawn.h"
#include "io/socket.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { USUAL_DESCRIPTORS = 1024 };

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

/* Another command may have signalled this process while it waited. Ignoring a signal discards a pending one. */
static void forget_signals(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&pending, number) == 1 && signal(number, SIG_IGN) != SIG_ERR)
            signal(number, SIG_DFL);
}

/* The supervisor passes on no signal until its socket is closed, so none for the command is forgotten. */
static bool await_order(int supervisor, struct order *order)
{
    int inner[3];
    size_t count = COUNT(inner);
    if (message_receive(supervisor, order, sizeof *order, inner, &count) != sizeof *order || count != COUNT(inner))
        return false;
    forget_signals();
    if (order->streams & STREAMS_TERMINAL)
        tcsetpgrp(inner[0], getpid());
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(inner[fd], fd) < 0)
            return false;
    return close(supervisor) == 0;
}

static bool read_invocation(int socket, size_t length, struct invocation *invocation, struct error *error)
{
    AUTO_FREE char *encoded = allocate(length + 1);
    if (!fd_read_exact(socket, encoded, length))
        return fail(error, "the command did not arrive whole");
    return invocation_decode(encoded, length, invocation, error);
}

static _Noreturn void execute(const struct invocation *invocation)
{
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

void leader_run(struct spawn_plan *plan, int supervisor, int invocation_socket)
{
    struct error error;
    struct order order;
    struct invocation invocation = {0};
    setpgid(0, 0);
    bool is_locked = sandbox_lock(&plan->sandbox, &error);
    if (!await_order(supervisor, &order))
        _exit(EXIT_UNENFORCEABLE);
    if (!is_locked || !read_invocation(invocation_socket, order.number, &invocation, &error) ||
        !enter_directory(plan, &invocation, &error))
        _exit(report(&error, EXIT_UNENFORCEABLE));
    execute(&invocation);
}
