#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "bash/spawn/spawn.h"
#include "bash/spawn/tree.h"
#include "io/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct spawner {
    struct spawn_plan *plan;
    int channel, children;
    pid_t *supervisors;
    size_t count;
    struct next_view next;
};

/* The role's descriptors include its identity, its audit log and the other profiles' spawners. */
static bool shed_descriptors(struct spawn_plan *plan, int channel)
{
    const struct view *view = &plan->sandbox.view;
    AUTO_FREE int *kept = allocate((view->count + plan->lifelines.count + 4) * sizeof *kept);
    size_t count = 0;
    kept[count++] = channel;
    kept[count++] = plan->link;
    for (size_t i = 0; i < plan->lifelines.count; i++)
        kept[count++] = plan->lifelines.fds[i];
    for (size_t i = 0; i < view->count; i++)
        kept[count++] = view->entries[i].fd;
    for (size_t i = 0; i < plan->parent.count; i++) {
        kept[count++] = plan->parent.folders[i];
        plan->parent.parents[i] = -1;
    }
    process_close_others(kept, count);
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0;
}

static bool send_listeners(int channel, const struct list *addresses)
{
    for (size_t i = 0; i < addresses->count; i++) {
        struct error error = {""};
        AUTO_CLOSE int listener = socket_serve(addresses->items[i], &error);
        if (!message_send(channel, error.text, sizeof error.text, &listener, listener >= 0))
            return false;
    }
    return true;
}

static void start_supervisor(struct spawner *spawner, struct channels channels)
{
    struct spawn_plan *plan = spawner->plan;
    struct error ignored;
    pid_t child = plan->keep_background || plan->sandbox.without_namespaces ? fork() : sandbox_renew(&ignored);
    if (child == 0) {
        close(spawner->channel);
        fd_close(&plan->link);
        next_view_free(&spawner->next);
        supervisor_run(plan, channels, spawner->children);
    }
    if (child < 0) {
        struct report report = {.kind = REPORT_ENDED, .failure = errno ? errno : EAGAIN};
        send(channels.control, &report, sizeof report, MSG_NOSIGNAL | MSG_DONTWAIT);
        return;
    }
    spawner->supervisors = must(reallocarray(spawner->supervisors, spawner->count + 1, sizeof child));
    spawner->supervisors[spawner->count++] = child;
}

/* A command that shares its pid namespace can stop or kill a supervisor. Neither frees it from supervision. */
static void reap(struct spawner *spawner)
{
    struct signalfd_siginfo information;
    bool has_orphans = false;
    int status;
    if (read(spawner->children, &information, sizeof information) < 0)
        return;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (WIFSTOPPED(status)) {
            kill(child, SIGCONT);
            continue;
        }
        size_t place = 0;
        while (place < spawner->count && spawner->supervisors[place] != child)
            place++;
        has_orphans |= place == spawner->count || status != 0;
        if (place < spawner->count)
            spawner->supervisors[place] = spawner->supervisors[--spawner->count];
    }
    if (has_orphans)
        tree_kill(spawner->supervisors, spawner->count);
}

static void serve(struct spawner *spawner)
{
    struct pollfd waits[] = {{spawner->channel, POLLIN}, {spawner->children, POLLIN}, {spawner->plan->link, POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(waits, COUNT(waits), -1)) > 0) {
        /* First, since a command that was asked for after a commit must get the new view. */
        if (!link_follow(spawner->plan, &spawner->next))
            return;
        waits[2].fd = spawner->plan->link;
        if (waits[1].revents)
            reap(spawner);
        if (!waits[0].revents)
            continue;
        char unused;
        int fds[2];
        size_t count = COUNT(fds);
        if (message_receive(spawner->channel, &unused, 1, fds, &count) <= 0)
            return;
        if (!link_refresh(spawner->plan, &spawner->next))
            return;
        if (count == COUNT(fds))
            start_supervisor(spawner, (struct channels){fds[0], fds[1]});
        while (count)
            close(fds[--count]);
    }
}

static _Noreturn void run(struct spawn_plan *plan, int channel, const struct list *addresses)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    setsid();
    /* The socket's end is what ends it, so that it can clear up first. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_PDEATHSIG, 0) < 0 ||
        !shed_descriptors(plan, channel) || !link_greet(plan->link) || !send_listeners(channel, addresses))
        _exit(EXIT_UNENFORCEABLE);
    struct spawner spawner = {plan, channel, signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (spawner.children >= 0)
        serve(&spawner);
    tree_end(0, &(int){0});
    _exit(0);
}

/* In the unified hierarchy a process moves only beneath a group that it may write to, so the spawner starts there. */
static void enter_parent_group(const struct cgroup *parent, pid_t spawner)
{
    CLEANUP(cgroup_close) struct cgroup leaf = {0};
    AUTO_BUFFER pid = {0};
    buffer_printf(&pid, "%d", spawner);
    if (parent->count == 1 && !(cgroup_make(parent, &leaf) && file_poke(leaf.folders[0], "cgroup.procs", pid.data)))
        say("cannot move a spawner into the commands' cgroup: %s", strerror(errno));
}

bool spawner_start(struct spawn_plan *plan, const struct list *addresses, struct new_spawner *spawner,
                   struct error *error)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return fail_errno(error, "cannot start a spawner");
    AUTO_CLOSE int outside = channel[0];
    AUTO_CLOSE int inside = channel[1];
    plan->sandbox.pending = &spawner->outcome;
    spawner->pid = sandbox_fork(&plan->sandbox, error);
    plan->sandbox.pending = NULL;
    if (spawner->pid == 0)
        run(plan, inside, addresses);
    if (spawner->pid < 0)
        return false;
    spawner->channel = fd_take(&outside);
    return true;
}

int spawner_await(struct new_spawner *spawner, const struct cgroup *parent, int *listeners, size_t listener_count,
                  struct error *error)
{
    if (sandbox_await(spawner->pid, spawner->outcome, error) < 0)
        return -1;
    enter_parent_group(parent, spawner->pid);
    for (size_t i = 0; i < listener_count; i++) {
        size_t count = 1;
        error_set(error, "the spawner ended while it was starting");
        if (message_receive(spawner->channel, error->text, sizeof error->text, &listeners[i], &count) <= 0 || !count)
            return -1;
    }
    return fd_take(&spawner->channel);
}
