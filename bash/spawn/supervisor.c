#include "base/bounds.h"
#include "base/process.h"
#include "base/text.h"
#include "bash/spawn/spawn.h"
#include "bash/spawn/tree.h"
#include "io/socket.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { CAP_CHECK_MS = 100 };
/* RLIMIT_NPROC also counts the supervisor and the next one, and a command must pass its cap to be seen doing so. */
enum { RLIMIT_SLACK = 4 };

struct supervisor {
    struct spawn_plan *plan;
    int control, children;
    struct workspace_sockets visit;
    int terminal;   /* or -1 */
    int outputs[2]; /* after ORDER_DETACH; or -1 */
    pid_t leader;
    int64_t counted_pids; /* the cap that is checked by counting, or NO_CAP */
    struct report outcome;
    bool has_ended, has_children, interrupted;
};

static void prepare_caps(struct supervisor *supervisor)
{
    struct caps *caps = &supervisor->plan->sandbox.caps;
    const struct cgroup *parent = &supervisor->plan->parent;
    supervisor->outcome.under_rlimits = caps_wanted(caps) && !(parent->count && caps_prepare(caps, parent));
    if (supervisor->outcome.under_rlimits && caps->pids > 0) {
        supervisor->counted_pids = caps->pids;
        caps->pids += RLIMIT_SLACK;
    }
}

static void end_all(struct supervisor *supervisor)
{
    tree_end(supervisor->leader, &supervisor->outcome.wait_status);
    supervisor->has_children = false;
}

/* Returns the socket to the leader, or -1. */
static int start_leader(struct supervisor *supervisor, int invocation_socket)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 || (supervisor->leader = fork()) < 0)
        return -1;
    if (supervisor->leader == 0) {
        close(ends[0]);
        close(supervisor->control);
        leader_run(supervisor->plan, ends[1], invocation_socket);
    }
    setpgid(supervisor->leader, supervisor->leader);
    supervisor->has_children = true;
    close(ends[1]);
    return ends[0];
}

/* False if another command stops or kills the leader first. */
static bool await(const struct supervisor *supervisor, int socket)
{
    struct pollfd waits[] = {{socket, POLLIN}, {supervisor->children, POLLIN}};
    errno = EINTR;
    return poll(waits, COUNT(waits), -1) > 0 && waits[0].revents;
}

/* Gives the leader its streams, and waits until it is ready for signals. */
static bool release_leader(struct supervisor *supervisor, int invocation_socket, struct order *order,
                           struct streams *streams)
{
    AUTO_CLOSE int leader = start_leader(supervisor, invocation_socket);
    if (leader < 0 || !await(supervisor, supervisor->control) ||
        recv(supervisor->control, order, sizeof *order, 0) != sizeof *order || !streams_open(order, streams))
        return false;
    if (!order->is_retry && link_has_stale_view(supervisor->plan)) {
        errno = ESTALE;
        return false;
    }
    /* Only a process that is forked afterwards has the controlling terminal. */
    if (order->streams & STREAMS_TERMINAL) {
        struct signalfd_siginfo information;
        end_all(supervisor);
        fd_close(&leader);
        if (read(supervisor->children, &information, sizeof information) < 0 ||
            (leader = start_leader(supervisor, invocation_socket)) < 0)
            return false;
    }
    if (!visit_begin(&supervisor->plan->lifelines, order->names_git, &supervisor->visit))
        return false;
    if (!message_send(leader, order, sizeof *order, streams->inner, COUNT(streams->inner)))
        return false;
    await(supervisor, leader);
    return true;
}

static bool start(struct supervisor *supervisor, int invocation_socket)
{
    struct order order;
    struct streams streams;
    prepare_caps(supervisor);
    if (supervisor->plan->fresh_home && !sandbox_empty(&supervisor->plan->sandbox, supervisor->plan->fresh_home))
        return false;
    if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        !release_leader(supervisor, invocation_socket, &order, &streams))
        return false;
    close(invocation_socket);
    int passed[3];
    size_t count = 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (streams.outer[fd] >= 0)
            passed[count++] = streams.outer[fd];
    bool sent =
        message_send(supervisor->control, &(struct report){REPORT_STARTED}, sizeof(struct report), passed, count);
    if (order.streams & STREAMS_TERMINAL)
        supervisor->terminal = fd_take(&streams.inner[0]);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        fd_close(&streams.inner[fd]);
        fd_close(&streams.outer[fd]);
    }
    return sent;
}

static enum cap cap_reached(const struct supervisor *supervisor)
{
    const char *name = caps_exceeded(&supervisor->plan->sandbox.caps);
    if (name)
        return text_equal(name, "max_pids") ? CAP_PIDS : CAP_MEMORY;
    bool counts = supervisor->counted_pids != NO_CAP && supervisor->has_children;
    return counts && tree_has_passed((uint64_t)supervisor->counted_pids) ? CAP_PIDS : CAP_NONE;
}

static void send_report(const struct supervisor *supervisor, const struct report *report)
{
    send(supervisor->control, report, sizeof *report, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void conclude(struct supervisor *supervisor, bool ends_all)
{
    if (supervisor->has_ended)
        return;
    struct report *outcome = &supervisor->outcome;
    outcome->reached = outcome->reached ? outcome->reached : cap_reached(supervisor);
    if (ends_all || outcome->reached)
        end_all(supervisor);
    supervisor->has_ended = true;
    if (!visit_end(&supervisor->visit, supervisor->has_children, outcome->notice))
        end_all(supervisor);
    send_report(supervisor, outcome);
}

static bool is_interrupt(int number)
{
    return number == SIGINT || number == SIGQUIT || number == SIGHUP || number == SIGTERM;
}

static void reap(struct supervisor *supervisor)
{
    struct signalfd_siginfo information;
    bool leader_ended = false;
    int status;
    pid_t child;
    if (read(supervisor->children, &information, sizeof information) < 0)
        return;
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        if (child != supervisor->leader || supervisor->has_ended)
            continue;
        if (!WIFSTOPPED(status)) {
            supervisor->outcome.wait_status = status;
            supervisor->interrupted |= WIFSIGNALED(status) && is_interrupt(WTERMSIG(status));
            leader_ended = true;
        } else if (WSTOPSIG(status) == SIGTSTP) {
            send_report(supervisor, &(struct report){REPORT_STOPPED});
        }
    }
    supervisor->has_children = child == 0;
    if (leader_ended)
        conclude(supervisor, supervisor->interrupted || !supervisor->plan->keep_background);
}

/* What a terminal sends to a whole job goes to the process group, and the rest to the command alone. */
static void pass_signal(struct supervisor *supervisor, int number)
{
    bool to_group = is_interrupt(number) || number == SIGTSTP || number == SIGCONT;
    supervisor->interrupted |= is_interrupt(number);
    if (!supervisor->has_ended && (!to_group || kill(-supervisor->leader, number) < 0))
        kill(supervisor->leader, number);
}

static void obey(struct supervisor *supervisor)
{
    struct order order;
    size_t count = COUNT(supervisor->outputs);
    if (message_receive(supervisor->control, &order, sizeof order, supervisor->outputs, &count) != sizeof order) {
        end_all(supervisor);
        fd_close(&supervisor->control);
    } else if (order.kind == ORDER_SIGNAL) {
        pass_signal(supervisor, (int)order.number);
    } else if (order.kind == ORDER_RESIZE) {
        streams_resize(supervisor->terminal, order.number);
    } else if (order.kind == ORDER_KILL) {
        end_all(supervisor);
        conclude(supervisor, true);
    } else if (order.kind == ORDER_DETACH) {
        fd_close(&supervisor->control);
    }
}

/* Nobody is left to read a background process's output, and a closed pipe would kill it. */
static void discard(int *output)
{
    char data[32 * KIB];
    ssize_t length = read(*output, data, sizeof data);
    if (length == 0 || (length < 0 && errno != EAGAIN))
        fd_close(output);
}

static bool has_events(const struct pollfd *waits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (waits[i].revents)
            return true;
    return false;
}

static void supervise(struct supervisor *supervisor)
{
    enum { FIRST_VISIT = 4 };
    bool has_caps = caps_wanted(&supervisor->plan->sandbox.caps);
    int64_t checked = clock_ms();
    while (supervisor->control >= 0 || supervisor->has_children) {
        struct pollfd waits[FIRST_VISIT + LIMIT_WORKSPACES] = {{supervisor->children, POLLIN},
                                                               {supervisor->control, POLLIN},
                                                               {supervisor->outputs[0], POLLIN},
                                                               {supervisor->outputs[1], POLLIN}};
        size_t visits = supervisor->has_children ? supervisor->visit.count : 0;
        for (size_t i = 0; i < visits; i++)
            waits[FIRST_VISIT + i] = (struct pollfd){supervisor->visit.fds[i], POLLIN};
        /* A background process stays under its caps, but there is nobody to tell when it meets one. */
        bool checks = has_caps && !supervisor->has_ended;
        poll(waits, FIRST_VISIT + visits, checks ? CAP_CHECK_MS : -1);
        if (waits[0].revents)
            reap(supervisor);
        if (waits[1].revents)
            obey(supervisor);
        if (has_events(waits + FIRST_VISIT, visits)) {
            end_all(supervisor);
            conclude(supervisor, true);
        }
        for (size_t i = 0; i < COUNT(supervisor->outputs); i++)
            if (waits[2 + i].revents)
                discard(&supervisor->outputs[i]);
        if (checks && !supervisor->has_ended && clock_ms() - checked >= CAP_CHECK_MS) {
            checked = clock_ms();
            if ((supervisor->outcome.reached = cap_reached(supervisor)))
                conclude(supervisor, true);
        }
    }
}

void supervisor_run(struct spawn_plan *plan, struct channels channels, int children)
{
    struct supervisor supervisor = {.plan = plan,
                                    .control = channels.control,
                                    .children = children,
                                    .terminal = -1,
                                    .outputs = {-1, -1},
                                    .counted_pids = NO_CAP,
                                    .outcome = {REPORT_ENDED}};
    if (start(&supervisor, channels.invocation)) {
        supervise(&supervisor);
    } else {
        supervisor.outcome.failure = errno;
        conclude(&supervisor, true);
    }
    visit_leave(&supervisor.visit);
    cgroup_remove(&plan->sandbox.caps.group);
    _exit(0);
}
