#include "role/keeper.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/socket.h>

sigset_t keeper_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGCHLD);
    return signals;
}

/* Runs in the parent of the role's sandbox. */
static int become_keeper(const struct role *role, const char *const *addresses, pid_t child, int channel, int network)
{
    const struct sandbox *sandbox = &role->sandbox;
    AUTO_FREE char *program = path_of_program("sharness.keeper");
    AUTO_LIST argv = {0};
    list_add(&argv, program_invocation_name);
    list_printf(&argv, "--role=%s", role_name(role->definition->id));
    list_printf(&argv, "--identity=%s", role->identity_source);
    list_printf(&argv, "--child=%d", child);
    list_printf(&argv, "--channel=fd:%d", channel);
    list_printf(&argv, "--uid=%u", account_is_root() && !sandbox->without_namespaces ? sandbox->account.uid : 0);
    list_printf(&argv, "--max-memory-mb=%" PRId64, sandbox->caps.memory_mb);
    list_printf(&argv, "--max-pids=%" PRId64, sandbox->caps.pids);
    for (size_t i = 0; i < SOCKET_COUNT; i++)
        list_printf(&argv, "--listen=%s", addresses[i] ? addresses[i] : "");
    for (size_t i = 0; role->files && i < role->files->count; i++)
        list_printf(&argv, "--file=%s", role->files->items[i]);
    if (role->session.has_launcher)
        list_add(&argv, "--has-launcher");
    if (fcntl(network, F_SETFD, 0) == 0)
        list_printf(&argv, "--network=fd:%d", network);
    fcntl(channel, F_SETFD, 0);
    execv(program, argv.items);
    struct error error;
    error_set_errno(&error, "the installation is incomplete: cannot run %s", program);
    return report(&error, EXIT_UNENFORCEABLE);
}

/* Returns how many descriptors came, or -1. */
static ssize_t receive(int keeper, struct delivery *delivery, int *fds, size_t room)
{
    if (message_receive(keeper, delivery, sizeof *delivery, fds, &room) == sizeof *delivery)
        return (ssize_t)room;
    *delivery = (struct delivery){.error = {"the keeper has ended"}};
    return -1;
}

int keeper_receive(int keeper, struct delivery *delivery)
{
    int fd;
    return receive(keeper, delivery, &fd, 1) == 1 ? fd : -1;
}

void keeper_notify(int keeper, enum notice notice)
{
    unsigned char byte = (unsigned char)notice;
    (void)send(keeper, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void close_inherited(const char *source)
{
    struct error ignored;
    int fd = source && text_starts(source, "fd:") ? file_open(source, &ignored) : -1;
    fd_close(&fd);
}

static bool receive_start(int keeper, struct role *role, const char *const *addresses, int *listeners,
                          struct error *error)
{
    struct cgroup *group = &role->sandbox.caps.group;
    struct delivery delivery;
    close_inherited(role->identity_source);
    for (size_t i = 0; i < SOCKET_COUNT; i++)
        close_inherited(addresses[i]);
    for (size_t i = 0; i < SOCKET_COUNT; i++)
        if ((listeners[i] = keeper_receive(keeper, &delivery)) < 0 && addresses[i])
            return fail(error, "%s", delivery.error.text);
    ssize_t count = receive(keeper, &delivery, group->entrances, COUNT(group->entrances));
    group->entrance_count = count < 0 ? 0 : (size_t)count;
    return count >= 0 || fail(error, "%s", delivery.error.text);
}

int keeper_fork(struct role *role, const char *const addresses[SOCKET_COUNT], int listeners[SOCKET_COUNT],
                struct error *error)
{
    int channel[2], network[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0 ||
        (role->follows_network && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, network) < 0))
        return error_set_errno(error, "cannot start the sandbox"), -1;
    role->network = network[1];
    sigset_t signals = keeper_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    pid_t child = sandbox_fork(&role->sandbox, error);
    if (child > 0)
        _exit(become_keeper(role, addresses, child, channel[0], network[0]));
    prctl(PR_SET_DUMPABLE, 0);
    fd_close(&channel[0]);
    fd_close(&network[0]);
    if (child < 0 || !receive_start(channel[1], role, addresses, listeners, error))
        return -1;
    return channel[1];
}
