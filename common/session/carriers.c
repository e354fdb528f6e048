#include "session/carriers.h"

#include "base/child.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "io/acceptor.h"
#include "io/socket.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* One carrier's command line, and the descriptors that it inherits. */
struct carrier {
    struct list argv;
    int *fds;
    size_t count;
};

static void close_carrier(struct carrier *carrier)
{
    for (size_t i = 0; i < carrier->count; i++)
        close(carrier->fds[i]);
    free(carrier->fds);
    list_free(&carrier->argv);
}

void carriers_addresses(const struct grants *grants, struct list *addresses)
{
    for (size_t i = 0; i < grants->host_ports.count; i++)
        list_printf(addresses, "tcp:127.0.0.1:%u", grants->host_ports.items[i]);
    if (grants->publish_ports.count)
        list_add(addresses, CARRIER_ANCHOR);
}

/* Takes over `fd`. */
static void pass(struct carrier *carrier, const char *flag, int fd, unsigned port)
{
    if (!carrier->argv.count) {
        list_adopt(&carrier->argv, path_of_program("sharness.bridge"));
        list_add(&carrier->argv, "--carry");
    }
    list_printf(&carrier->argv, port ? "--%s=fd:%d=%u" : "--%s=fd:%d", flag, fd, port);
    carrier->fds = array_grow(carrier->fds, carrier->count, sizeof fd);
    carrier->fds[carrier->count++] = fd;
}

static bool start(struct carrier *carrier, int lifeline, bool best_effort, struct error *error)
{
    if (!carrier->count)
        return true;
    pass(carrier, "lifeline", fcntl(lifeline, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), 0);
    if (best_effort)
        list_add(&carrier->argv, "--best-effort");
    const struct child child = {carrier->argv.items, (char *[]){NULL}, .fds = carrier->fds, .fd_count = carrier->count};
    pid_t pid = child_start(&child, error);
    if (pid < 0)
        return false;
    return process_wait(pid) == 0 || fail(error, "%s could not carry the granted ports", carrier->argv.items[0]);
}

static bool start_both(struct carrier *outward, struct carrier *inward, bool best_effort, int *lifeline,
                       struct error *error)
{
    if (!outward->count && !inward->count)
        return true;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot carry the granted ports");
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    if (!start(outward, far, best_effort, error) || !start(inward, far, best_effort, error))
        return false;
    *lifeline = fd_take(&near);
    return true;
}

bool carriers_open(const struct grants *grants, const int *listeners, bool best_effort, int *lifeline,
                   struct error *error)
{
    const struct port_list *granted = &grants->host_ports, *published = &grants->publish_ports;
    CLEANUP(close_carrier) struct carrier outward = {0};
    CLEANUP(close_carrier) struct carrier inward = {0};
    *lifeline = -1;
    for (size_t i = 0; i < granted->count; i++)
        pass(&outward, "port", listeners[i], granted->items[i]);
    if (published->count)
        pass(&inward, "inside", listeners[granted->count], 0);
    for (size_t i = 0; i < published->count; i++) {
        for (size_t j = 0; j < granted->count; j++)
            if (granted->items[j] == published->items[i])
                return fail(error, "port %u is in both host_ports and publish_ports, so it would lead to itself",
                            granted->items[j]);
        AUTO_FREE char *address = text_format("tcp:127.0.0.1:%u", published->items[i]);
        int listener = socket_listen(address, error);
        if (listener < 0)
            return fail_within(error, "grants.publish_ports");
        pass(&inward, "port", listener, published->items[i]);
    }
    return start_both(&outward, &inward, best_effort, lifeline, error);
}

bool carrier_open(int listener, unsigned port, int anchor, bool best_effort, int *lifeline, struct error *error)
{
    CLEANUP(close_carrier) struct carrier carrier = {0};
    pass(&carrier, "port", listener, port);
    if (anchor >= 0)
        pass(&carrier, "inside", fcntl(anchor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), 0);
    return start_both(&carrier, &(struct carrier){0}, best_effort, lifeline, error);
}

/* An ordinary user may enter a network namespace only from the user namespace that owns it. */
bool network_enter(int anchor, struct error *error)
{
    AUTO_CLOSE int network = ioctl(anchor, SIOCGSKNS);
    if (network >= 0 && setns(network, CLONE_NEWNET) == 0)
        return true;
    AUTO_CLOSE int owner = network < 0 ? -1 : ioctl(network, NS_GET_USERNS);
    return (owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0) ||
           fail_errno(error, "cannot enter the sandbox's network");
}

int network_make_socket(int anchor, int (*make)(const char *, struct error *), const char *argument,
                        struct error *error)
{
    int ends[2], made = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(error, "cannot enter the sandbox's network"), -1;
    AUTO_CLOSE int near = ends[0];
    pid_t child = fork();
    if (child == 0) {
        made = network_enter(anchor, error) ? make(argument, error) : -1;
        _exit(!message_send(ends[1], error->text, sizeof error->text, &made, made >= 0));
    }
    close(ends[1]);
    error_set(error, "cannot start a process in the sandbox's network");
    size_t count = 1;
    bool has_come = child > 0 && message_receive(near, error->text, sizeof error->text, &made, &count) > 0 && count;
    if (child > 0)
        process_wait(child);
    return has_come ? made : -1;
}

static void on_full(evutil_socket_t lifeline, short what, void *context)
{
    (void)what, (void)context;
    char byte;
    if (recv(lifeline, &byte, 1, MSG_DONTWAIT) > 0)
        say("a connection to a granted port was closed: %s", too_many_connections.error.text);
}

struct event *carriers_listen(struct event_base *loop, int lifeline)
{
    struct event *full = must(event_new(loop, lifeline, EV_READ, on_full, NULL));
    if (lifeline >= 0)
        event_add(full, NULL);
    return full;
}
