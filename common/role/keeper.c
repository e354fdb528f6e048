#include "role/keeper.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

static void send_identity(int channel, const struct role *role)
{
    struct error error = {""};
    AUTO_CLOSE int packed = -1;
    if (text_starts(role->identity_source, "fd:")) {
        packed = file_open(role->identity_source, &error);
    } else {
        AUTO_IDENTITY *files = identity_load(role->identity_source, role->definition->id, &error);
        packed = files ? identity_pack(files, &error) : -1;
    }
    if (!message_send(channel, error.text, sizeof error.text, &packed, packed >= 0))
        say("cannot pass the identity to the sandbox");
}

json_t *keeper_receive(int keeper, enum role_id role, struct error *error)
{
    int packed;
    size_t count = 1;
    error_set(error, "the identity did not arrive");
    if (message_receive(keeper, error->text, sizeof error->text, &packed, &count) <= 0 || !count)
        return NULL;
    AUTO_FREE char *source = text_format("fd:%d", packed);
    return identity_load(source, role, error);
}

/* Root gives up its uid here too. It keeps only the right to read, for identity files that are root's. */
static bool step_down(const struct role *role, struct error *error)
{
    pid_t parent = getppid();
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    bool reads_files = !text_starts(role->identity_source, "fd:");
    if (account_is_root() && !role->sandbox.without_namespaces && !account_become(&role->sandbox.account, error))
        return false;
    if (!account_drop_capabilities(reads_files ? 1U << CAP_DAC_READ_SEARCH : 0, error))
        return false;
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, death_signal);
    return !death_signal || getppid() == parent || fail(error, "the launcher has ended");
}

static int keep(struct role *role, pid_t child, int channel, const sigset_t *signals)
{
    struct error error;
    if (!step_down(role, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    send_identity(channel, role);
    const struct cgroup *group = &role->sandbox.caps.group;
    int kept[] = {channel, -1, -1, -1, -1};
    for (size_t i = 0; i < group->count; i++) {
        kept[1 + 2 * i] = group->parents[i];
        kept[2 + 2 * i] = group->folders[i];
    }
    process_close_others(kept, COUNT(kept));
    for (int status;;) {
        int number = sigwaitinfo(signals, NULL);
        if (number == SIGTERM || number == SIGINT)
            kill(child, SIGTERM);
        else if (number == SIGHUP && !text_starts(role->identity_source, "fd:"))
            send_identity(channel, role);
        if (waitpid(child, &status, WNOHANG) != child)
            continue;
        if (caps_exceeded(&role->sandbox.caps))
            say("its policy's %s was reached", caps_exceeded(&role->sandbox.caps));
        cgroup_remove(&role->sandbox.caps.group);
        return process_exit_code(status);
    }
}

int keeper_fork(struct role *role, struct error *error)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return error_set_errno(error, "cannot start the sandbox"), -1;
    AUTO_CLOSE int outside = channel[0];
    AUTO_CLOSE int inside = channel[1];
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    pid_t child = sandbox_fork(&role->sandbox, error);
    if (child > 0)
        _exit(keep(role, child, outside, &signals));
    if (child < 0)
        return -1;
    prctl(PR_SET_DUMPABLE, 0);
    struct error ignored;
    AUTO_CLOSE int inherited =
        text_starts(role->identity_source, "fd:") ? file_open(role->identity_source, &ignored) : -1;
    return fd_take(&inside);
}
