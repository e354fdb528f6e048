#include "confine/landlock.h"

#include "confine/landlock_rules.h"
#include "confine/steps.h"

#include <sys/syscall.h>

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, QUERY_VERSION);
    return abi < 0 ? 0 : (int)abi;
}

uint64_t landlock_file_access(int abi)
{
    return (FS_REFER - 1) | (abi >= LANDLOCK_ABI_REFER ? FS_REFER : 0) | (abi >= 3 ? FS_TRUNCATE : 0) |
           (abi >= 5 ? FS_IOCTL_DEV : 0) | (abi >= LANDLOCK_ABI_UNIX ? FS_RESOLVE_UNIX : 0);
}

bool landlock_apply(const struct sandbox *sandbox, struct error *error)
{
    int abi = landlock_abi();
    if (abi < LANDLOCK_ABI_REFER)
        return sandbox->best_effort || fail(error, "this kernel has no usable Landlock");
    /* In a network namespace of its own, every port and abstract socket is the sandbox's, or a bridge's. */
    bool shares_network = sandbox->host_network || sandbox->without_namespaces;
    struct ruleset ruleset = {.files = landlock_file_access(abi)};
    if (abi >= LANDLOCK_ABI_TCP && shares_network)
        ruleset.network = NET_BIND_TCP | (sandbox->dials_any_port ? 0 : NET_CONNECT_TCP);
    if (abi >= LANDLOCK_ABI_SCOPES)
        ruleset.scopes = (sandbox->shares_signals ? 0 : SCOPE_SIGNAL) | (shares_network ? SCOPE_ABSTRACT_UNIX : 0);
    AUTO_CLOSE int fd = (int)syscall(SYS_landlock_create_ruleset, &ruleset, offsetof(struct ruleset, fd), 0);
    if ((ruleset.fd = fd) < 0)
        return fail_errno(error, "cannot make a Landlock ruleset");
    if (sandbox->steps && !sandbox->steps->allow(&ruleset, sandbox, error))
        return false;
    if (syscall(SYS_landlock_restrict_self, fd, 0) < 0)
        return fail_errno(error, "cannot apply the Landlock rules");
    return true;
}
