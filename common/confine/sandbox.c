#include "confine/sandbox.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/landlock.h"
#include "confine/syscalls.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

void sandbox_plan(struct sandbox *sandbox, const struct policy *policy)
{
    *sandbox = (struct sandbox){.account = account_unused(),
                                .caps = {.memory_mb = policy->max_memory_mb, .pids = policy->max_pids},
                                .host_network = policy->network,
                                .ports = policy->ports};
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

static bool check_kernel(const struct sandbox *sandbox, struct error *error)
{
    int abi = landlock_abi();
    if (sandbox->view.count > LIMIT_VIEW_ENTRIES)
        return fail(error, "the policy needs %zu mounts and the limit is %d: grant their common folders instead",
                    sandbox->view.count, LIMIT_VIEW_ENTRIES);
    if (abi < LANDLOCK_ABI_REFER &&
        !sandbox_gap(sandbox, error,
                     "the second wall for files needs Landlock ABI 2 (Linux 5.19, with landlock in lsm=)"))
        return false;
    if (!sandbox->host_network || abi >= LANDLOCK_ABI_TCP)
        return true;
    if (!sandbox->daemon)
        return sandbox_gap(sandbox, error, "connect_tcp_ports needs Landlock ABI 4 (Linux 6.7), and this kernel has %d",
                           abi);
    say(ABOUT_THIS_MACHINE "Landlock ABI %d has no port rules, so the role's own check of ports is a Setting", abi);
    return true;
}

/* A child that first runs `prepare`. The parent waits for the outcome, and gets the child's error if it fails. */
static pid_t fork_prepared(int namespaces, bool (*prepare)(void *, struct error *), void *context, struct error *error)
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
    error_set(error, "the sandbox ended while it was being built");
    if (TEMP_FAILURE_RETRY(recv(parent_end, error->text, sizeof error->text, 0)) == 1)
        return child;
    process_wait(child);
    return -1;
}

static bool raise_loopback(struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    return ioctl(fd, SIOCSIFFLAGS, &request) == 0 || fail_errno(error, "cannot start the sandbox's loopback");
}

struct entry {
    struct sandbox *sandbox;
    bool as_root;
    uid_t uid;
    gid_t gid;
};

static bool enter_namespaces(void *context, struct error *error)
{
    const struct entry *entry = context;
    struct sandbox *sandbox = entry->sandbox;
    const struct account *account = &sandbox->account;
    if (!entry->as_root && !account_map(entry->uid, entry->gid, entry->uid ? entry->uid : GUEST_ID,
                                        entry->gid ? entry->gid : GUEST_ID, error))
        return false;
    /* The view holds a descriptor for each mount. */
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    process_raise_descriptor_limit();
    if (!view_enter(&sandbox->view, account, error) ||
        (!sandbox->host_network && !sandbox->daemon && !raise_loopback(error)))
        return false;
    if (sandbox->view.count + 64 < descriptors.rlim_cur)
        setrlimit(RLIMIT_NOFILE, &descriptors);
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

/* With no view to build, Landlock's rules attach to the host's own paths. */
static bool open_host_paths(void *context, struct error *error)
{
    struct sandbox *sandbox = context;
    process_raise_descriptor_limit();
    for (size_t i = 0; i < sandbox->view.count; i++) {
        struct view_entry *entry = &sandbox->view.entries[i];
        bool guards =
            entry->parent && entry->parent->kind == VIEW_GRANT &&
            (entry->kind >= VIEW_READONLY || (entry->kind == VIEW_GRANT && entry->parent->rights & ~entry->rights));
        if (guards && !sandbox_gap(sandbox, error, "without namespaces %s cannot be guarded inside the granted %s",
                                   entry->path, entry->parent->path))
            return false;
        if (entry->kind == VIEW_GRANT || entry->kind == VIEW_PRIVATE)
            entry->fd = open(entry->source, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return true;
}

pid_t sandbox_fork(struct sandbox *sandbox, struct error *error)
{
    view_settle(&sandbox->view);
    if (!check_kernel(sandbox, error))
        return -1;
    if (sandbox->without_namespaces)
        return fork_prepared(0, open_host_paths, sandbox, error);
    struct entry entry = {sandbox, account_is_root(), geteuid(), getegid()};
    int namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | (entry.as_root ? 0 : CLONE_NEWUSER) |
                     (sandbox->host_network ? 0 : CLONE_NEWNET);
    return fork_prepared(namespaces, enter_namespaces, &entry, error);
}

static bool mount_proc(void *unused, struct error *error)
{
    (void)unused;
    return mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0 ||
           fail_errno(error, "cannot mount a private /proc");
}

pid_t sandbox_renew(struct error *error)
{
    return fork_prepared(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC, mount_proc, NULL, error);
}

bool sandbox_namespaces_work(struct error *error)
{
    AUTO_SANDBOX trial = {.account = account_unused()};
    struct entry entry = {&trial, account_is_root(), geteuid(), getegid()};
    pid_t child =
        fork_prepared(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS | CLONE_NEWNET | (entry.as_root ? 0 : CLONE_NEWUSER),
                      enter_namespaces, &entry, error);
    if (child == 0)
        _exit(0);
    return child > 0 && process_wait(child) == 0;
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
    bool runs_what_it_writes = view_has_rights(&sandbox->view, RIGHT_WRITE | RIGHT_EXEC);
    if (!caps_enter(&sandbox->caps, error) || !account_drop_capabilities(sandbox->kept_capabilities, error) ||
        !landlock_apply(sandbox, error))
        return false;
    sandbox_free(sandbox);
    return load_filters(sandbox, runs_what_it_writes, error);
}

void sandbox_free(struct sandbox *sandbox)
{
    view_free(&sandbox->view);
    cgroup_close(&sandbox->caps.group);
}
