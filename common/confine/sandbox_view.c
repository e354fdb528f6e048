/* What a sandbox with files or a network needs beyond a bare one. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/process.h"
#include "confine/landlock.h"
#include "confine/landlock_rules.h"
#include "confine/sandbox.h"
#include "confine/steps.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>

static bool settle(struct sandbox *sandbox, struct error *error)
{
    int abi = landlock_abi();
    view_settle(&sandbox->view);
    if (sandbox->view.count > LIMIT_VIEW_ENTRIES)
        return fail(error, "the policy needs %zu mounts and the limit is %d: grant their common folders instead",
                    sandbox->view.count, LIMIT_VIEW_ENTRIES);
    if (!sandbox->host_network || abi >= LANDLOCK_ABI_TCP)
        return true;
    if (!sandbox->daemon)
        return sandbox_gap(sandbox, error, "connect_tcp_ports needs Landlock ABI 4 (Linux 6.7), and this kernel has %d",
                           abi);
    say(ABOUT_THIS_MACHINE "Landlock ABI %d has no port rules, so the role's own check of ports is a Setting", abi);
    return true;
}

/* Where the kernel refuses, a sandbox reaches less, and never more. */
static void furnish_network(const struct sandbox *sandbox)
{
    struct error error;
    if (!file_poke(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"))
        say(ABOUT_THIS_MACHINE "a sandbox cannot listen on a port below 1024: %s", strerror(errno));
    if (sandbox->diversion.port && !divert(&sandbox->diversion, &error))
        say(ABOUT_THIS_MACHINE "only a client that obeys HTTPS_PROXY reaches a host, since %s", error.text);
}

static bool raise_loopback(const struct sandbox *sandbox, struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    if (ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return fail_errno(error, "cannot start the sandbox's loopback");
    furnish_network(sandbox);
    return true;
}

/* With no view to build, Landlock's rules attach to the host's own paths. */
static bool open_host_paths(struct sandbox *sandbox, struct error *error)
{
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

static bool build(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->without_namespaces)
        return open_host_paths(sandbox, error);
    /* The view holds a descriptor for each mount. */
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    process_raise_descriptor_limit();
    if (!view_enter(&sandbox->view, &sandbox->account, error) ||
        (!sandbox->host_network && !sandbox->daemon && !raise_loopback(sandbox, error)))
        return false;
    if (sandbox->view.count + 64 < descriptors.rlim_cur)
        setrlimit(RLIMIT_NOFILE, &descriptors);
    return true;
}

static bool runs_what_it_writes(const struct sandbox *sandbox)
{
    return view_has_rights(&sandbox->view, RIGHT_WRITE | RIGHT_EXEC);
}

const struct sandbox_steps sandbox_view_steps = {settle, build, landlock_allow_view, runs_what_it_writes, view_free};

void sandbox_plan(struct sandbox *sandbox, const struct policy *policy)
{
    sandbox_plan_bare(sandbox, policy);
    sandbox->steps = &sandbox_view_steps;
    sandbox->host_network = policy->network;
    sandbox->ports = policy->ports;
}

static bool mount_proc(void *unused, struct error *error)
{
    (void)unused;
    return mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0 ||
           fail_errno(error, "cannot mount a private /proc");
}

pid_t sandbox_renew(struct error *error)
{
    return sandbox_fork_prepared(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC, mount_proc, NULL, NULL, error);
}

bool sandbox_namespaces_work(struct error *error)
{
    AUTO_SANDBOX trial = {.steps = &sandbox_view_steps, .account = account_unused()};
    pid_t child = sandbox_fork_unchecked(&trial, error);
    if (child == 0)
        _exit(0);
    return child > 0 && process_wait(child) == 0;
}
