#include "confine/sandbox.h"

#include "base/process.h"
#include "base/text.h"
#include "confine/landlock.h"
#include "confine/pivot.h"
#include "confine/steps.h"
#include "confine/syscalls.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

void sandbox_plan_bare(struct sandbox *sandbox, const struct policy *policy)
{
    *sandbox = (struct sandbox){.account = account_unused(),
                                .caps = {.memory_mb = policy->max_memory_mb, .pids = policy->max_pids}};
}

bool sandbox_gap(const struct sandbox *sandbox, struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *gap = text_vformat(format, arguments);
    va_end(arguments);
    if (!sandbox->best_effort)
        return fail(error, "%s; --best-effort runs without it", gap);
    say("not held: %s", gap);
    return true;
}

pid_t sandbox_await(pid_t child, int outcome, struct error *error)
{
    error_set(error, "the sandbox ended while it was being built");
    if (TEMP_FAILURE_RETRY(recv(outcome, error->text, sizeof error->text, 0)) == 1)
        return child;
    process_wait(child);
    return -1;
}

pid_t sandbox_fork_prepared(int namespaces, bool (*prepare)(void *, struct error *), void *context, int *pending,
                            struct error *error)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return error_set_errno(error, "cannot start a sandbox"), -1;
    AUTO_CLOSE int parent_end = channel[0];
    AUTO_CLOSE int child_end = channel[1];
    pid_t child = namespaces ? (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0) : fork();
    if (child < 0)
        return error_set_errno(error, "cannot make namespaces (" NAMESPACE_REMEDY ")"), -1;
    if (child == 0) {
        fd_close(&parent_end);
        struct error outcome = {""};
        bool prepared = prepare(context, &outcome);
        /* Set last, since a change of uid clears it. The send fails if the parent has already ended. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (send(child_end, outcome.text, prepared ? 1 : sizeof outcome.text, MSG_NOSIGNAL) < 0 || !prepared)
            _exit(EXIT_UNENFORCEABLE);
        return 0;
    }
    fd_close(&child_end);
    if (pending)
        *pending = fd_take(&parent_end);
    return pending ? child : sandbox_await(child, parent_end, error);
}

struct entry {
    struct sandbox *sandbox;
    bool as_root;
    uid_t uid;
    gid_t gid;
};

static bool enter_empty_root(const struct entry *entry, struct error *error)
{
    AUTO_CLOSE int root = pivot_isolate(error) ? pivot_begin(&entry->sandbox->account, entry->as_root, error) : -1;
    return root >= 0 && pivot_finish(root, error);
}

static bool enter(void *context, struct error *error)
{
    const struct entry *entry = context;
    struct sandbox *sandbox = entry->sandbox;
    const struct account *account = &sandbox->account;
    if (sandbox->without_namespaces)
        return !sandbox->steps || sandbox->steps->build(sandbox, error);
    if (!entry->as_root && !account_map(entry->uid, entry->gid, entry->uid ? entry->uid : GUEST_ID,
                                        entry->gid ? entry->gid : GUEST_ID, error))
        return false;
    if (!(sandbox->steps ? sandbox->steps->build(sandbox, error) : enter_empty_root(entry, error)))
        return false;
    if (sethostname("sharness", strlen("sharness")) < 0)
        return fail_errno(error, "cannot name the sandbox's host");
    if (!entry->as_root)
        return true;
    /* Root built the view, since only root reaches its own paths. A guest's user namespace comes afterwards. */
    if (!account_become(account, error))
        return false;
    if (!sandbox->daemon && unshare(CLONE_NEWUSER) < 0)
        return fail_errno(error, "cannot use user namespaces (" NAMESPACE_REMEDY ")");
    return sandbox->daemon || account_map(account->uid, account->file_gid, GUEST_ID, GUEST_ID, error);
}

pid_t sandbox_fork_unchecked(struct sandbox *sandbox, struct error *error)
{
    struct entry entry = {sandbox, account_is_root(), geteuid(), getegid()};
    int namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | (entry.as_root ? 0 : CLONE_NEWUSER) |
                     (sandbox->host_network ? 0 : CLONE_NEWNET);
    return sandbox_fork_prepared(sandbox->without_namespaces ? 0 : namespaces, enter, &entry, sandbox->pending, error);
}

pid_t sandbox_fork(struct sandbox *sandbox, struct error *error)
{
    if (landlock_abi() < LANDLOCK_ABI_REFER &&
        !sandbox_gap(sandbox, error,
                     "the second wall for files needs Landlock ABI 2 (Linux 5.19, with landlock in lsm=)"))
        return -1;
    return !sandbox->steps || sandbox->steps->settle(sandbox, error) ? sandbox_fork_unchecked(sandbox, error) : -1;
}

static bool load_filters(const struct sandbox *sandbox, bool runs_what_it_writes, struct error *error)
{
    int abi = landlock_abi();
    bool sees_host_sockets = sandbox->without_namespaces || sandbox->host_folders
                                 ? abi < LANDLOCK_ABI_UNIX
                                 : sandbox->host_network && abi < LANDLOCK_ABI_SCOPES;
    const bool wanted[SYSCALLS_COUNT] = {
        [SYSCALLS_COMMON] = true,
        [SYSCALLS_NO_MEMFD] = !sandbox->daemon && !runs_what_it_writes && !sandbox->uses_memory_files,
        [SYSCALLS_NO_FORK] = sandbox->caps.pids == 0,
        [SYSCALLS_HOST_NETWORK] = sandbox->host_network,
        [SYSCALLS_NO_NETWORK] = !sandbox->host_network && (sandbox->without_namespaces || sandbox->daemon),
        [SYSCALLS_NO_UNIX] = !sandbox->daemon && sees_host_sockets,
        [SYSCALLS_DAEMON] = sandbox->daemon,
    };
    for (size_t i = 0; i < SYSCALLS_COUNT; i++)
        if (wanted[i] && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &syscall_filters[i]) < 0)
            return fail_errno(error, "cannot load a seccomp filter");
    return true;
}

bool sandbox_lock(struct sandbox *sandbox, struct error *error)
{
    bool runs_what_it_writes = sandbox->steps && sandbox->steps->runs_what_it_writes(sandbox);
    if (!caps_enter(&sandbox->caps, error) || !account_drop_capabilities(sandbox->kept_capabilities, error) ||
        !landlock_apply(sandbox, error))
        return false;
    sandbox_free(sandbox);
    return load_filters(sandbox, runs_what_it_writes, error);
}

void sandbox_free(struct sandbox *sandbox)
{
    if (sandbox->steps)
        sandbox->steps->release(&sandbox->view);
    cgroup_close(&sandbox->caps.group);
}
