#include "base/child.h"

#include "base/file.h"
#include "base/process.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

static bool place_streams(const struct child *child)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int source = child->streams[fd];
        if (source == STREAM_INHERITED)
            continue;
        if (source == STREAM_NULL)
            source = open("/dev/null", O_RDWR | O_CLOEXEC);
        if (dup2(source, fd) < 0)
            return false;
    }
    return true;
}

static bool prepare(const struct child *child, pid_t parent)
{
    if (child->ends_with_parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        return false;
    if (child->is_detached && (setsid() < 0 || chdir("/") < 0))
        return false;
    if (!place_streams(child))
        return false;
    if (!child->keeps_callers_fds && close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return false;
    for (size_t i = 0; i < child->fd_count; i++)
        fcntl(child->fds[i], F_SETFD, 0);
    process_reset_signals();
    return true;
}

static _Noreturn void become(const struct child *child, pid_t parent)
{
    char *const *environment = child->environment ? child->environment : environ;
    if (prepare(child, parent)) {
        if (child->program)
            fexecve(child->program, child->argv, environment);
        else
            execve(child->argv[0], child->argv, environment);
    }
    say("cannot run %s: %s", child->argv[0], strerror(errno));
    _exit(EXIT_NO_COMMAND);
}

/* The child borrows this process's memory, which costs far less than a copy. So no handler may run in it. */
pid_t child_start(const struct child *child, struct error *error)
{
    sigset_t all, former;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &former);
    pid_t parent = getpid();
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): posix_spawn can do too little
     */
    pid_t pid = vfork();
    if (pid == 0)
        become(child, parent);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (pid < 0)
        error_set_errno(error, "cannot start %s", child->argv[0]);
    sigprocmask(SIG_SETMASK, &former, NULL);
    return pid;
}

int child_capture(struct child child, bool merged, size_t limit, struct buffer *output, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_set_errno(error, "cannot start %s", child.argv[0]);
        return -1;
    }
    child.streams[STDOUT_FILENO] = ends[1];
    if (merged)
        child.streams[STDERR_FILENO] = ends[1];
    pid_t pid = child_start(&child, error);
    close(ends[1]);
    bool is_whole = pid > 0 && fd_read_all(ends[0], limit, output, error);
    close(ends[0]);
    int code = pid > 0 ? process_wait(pid) : -1;
    return is_whole ? code : -1;
}
