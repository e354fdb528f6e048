#include "confine/landlock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The kernel's interface is written out here because the distributions' headers are older than their users' kernels. */
enum {
    FS_EXECUTE = 1 << 0,
    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_MAKE_CHAR = 1 << 6,
    FS_MAKE_BLOCK = 1 << 11,
    FS_REFER = 1 << 13,
    FS_TRUNCATE = 1 << 14,
    FS_IOCTL_DEV = 1 << 15,
    FS_RESOLVE_UNIX = 1 << 16,
    FS_CHANGE_FOLDER = (FS_REFER * 2 - 1) & ~(FS_READ_DIR * 2 - 1) & ~(FS_MAKE_CHAR | FS_MAKE_BLOCK),
    FS_FOR_FILES = FS_EXECUTE | FS_WRITE_FILE | FS_READ_FILE | FS_TRUNCATE | FS_IOCTL_DEV | FS_RESOLVE_UNIX,
    FS_USE_DEVICE = FS_READ_FILE | FS_WRITE_FILE | FS_TRUNCATE | FS_IOCTL_DEV,
};
enum { NET_BIND_TCP = 1, NET_CONNECT_TCP = 2 };
enum { SCOPE_ABSTRACT_UNIX = 1, SCOPE_SIGNAL = 2 };
enum { RULE_PATH = 1, RULE_PORT = 2, QUERY_VERSION = 1 };

struct ruleset {
    uint64_t files, network, scopes;
    int fd;
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, QUERY_VERSION);
    return abi < 0 ? 0 : (int)abi;
}

static uint64_t handled_file_access(int abi)
{
    return (FS_REFER - 1) | (abi >= LANDLOCK_ABI_REFER ? FS_REFER : 0) | (abi >= 3 ? FS_TRUNCATE : 0) |
           (abi >= 5 ? FS_IOCTL_DEV : 0) | (abi >= LANDLOCK_ABI_UNIX ? FS_RESOLVE_UNIX : 0);
}

static uint64_t access_for(unsigned rights)
{
    return (rights & RIGHT_READ ? FS_READ_FILE | FS_READ_DIR : 0) | (rights & RIGHT_EXEC ? FS_EXECUTE : 0) |
           (rights & RIGHT_WRITE ? FS_WRITE_FILE | FS_TRUNCATE | FS_CHANGE_FOLDER : 0) |
           (rights & RIGHT_CONNECT ? FS_RESOLVE_UNIX : 0) |
           (rights & RIGHT_DEVICE && rights & RIGHT_WRITE ? FS_IOCTL_DEV : 0);
}

static bool allow(const struct ruleset *ruleset, int fd, uint64_t access)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    struct __attribute__((packed)) {
        uint64_t access;
        int32_t fd;
    } rule = {access & ruleset->files & (S_ISDIR(status.st_mode) ? UINT64_MAX : FS_FOR_FILES), fd};
    return !rule.access || syscall(SYS_landlock_add_rule, ruleset->fd, RULE_PATH, &rule, 0) == 0;
}

/* A rule that cannot be added only leaves access denied. */
static void allow_path(const struct ruleset *ruleset, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    (void)allow(ruleset, fd, access);
}

static void allow_builtins(const struct ruleset *ruleset, const struct sandbox *sandbox)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    for (size_t i = 0; i < COUNT(devices); i++)
        allow_path(ruleset, devices[i], FS_USE_DEVICE);
    if (sandbox->without_namespaces) {
        allow_path(ruleset, "/proc", FS_READ_FILE | FS_READ_DIR);
    } else {
        allow_path(ruleset, "/", FS_READ_DIR);
        /* Debuggers write to /proc. So could the host's root, under whatever number, to the kernel's settings. */
        struct stat proc;
        bool is_host_root = stat("/proc", &proc) < 0 || proc.st_uid == geteuid();
        allow_path(ruleset, "/proc", FS_READ_FILE | (is_host_root ? 0 : FS_WRITE_FILE | FS_TRUNCATE));
        allow_path(ruleset, "/dev/pts", FS_USE_DEVICE);
    }
    /* /dev/stdout and its kin reopen the stream, with no more access than it has. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
        struct stat status;
        if (fstat(fd, &status) == 0 && !S_ISDIR(status.st_mode))
            (void)allow(ruleset, fd,
                        FS_IOCTL_DEV | (mode != O_WRONLY ? FS_READ_FILE : 0) |
                            (mode != O_RDONLY ? FS_WRITE_FILE | FS_TRUNCATE : 0));
    }
}

static bool allow_ports(const struct ruleset *ruleset, const struct port_set *ports)
{
    for (unsigned port = 1; ruleset->network & NET_CONNECT_TCP && port <= UINT16_MAX; port++) {
        uint64_t rule[2] = {NET_CONNECT_TCP, port};
        if (port_set_has(ports, port) && syscall(SYS_landlock_add_rule, ruleset->fd, RULE_PORT, rule, 0) < 0)
            return false;
    }
    return true;
}

bool landlock_apply(const struct sandbox *sandbox, struct error *error)
{
    int abi = landlock_abi();
    if (abi < LANDLOCK_ABI_REFER)
        return sandbox->best_effort || fail(error, "this kernel has no usable Landlock");
    /* In a network namespace of its own, every port and abstract socket is the sandbox's, or a bridge's. */
    bool shares_network = sandbox->host_network || sandbox->without_namespaces;
    struct ruleset ruleset = {.files = handled_file_access(abi)};
    if (abi >= LANDLOCK_ABI_TCP && shares_network)
        ruleset.network = NET_BIND_TCP | (sandbox->dials_any_port ? 0 : NET_CONNECT_TCP);
    if (abi >= LANDLOCK_ABI_SCOPES)
        ruleset.scopes = (sandbox->shares_signals ? 0 : SCOPE_SIGNAL) | (shares_network ? SCOPE_ABSTRACT_UNIX : 0);
    AUTO_CLOSE int fd = (int)syscall(SYS_landlock_create_ruleset, &ruleset, offsetof(struct ruleset, fd), 0);
    if ((ruleset.fd = fd) < 0)
        return fail_errno(error, "cannot make a Landlock ruleset");
    for (size_t i = 0; i < sandbox->view.count; i++) {
        const struct view_entry *entry = &sandbox->view.entries[i];
        if (entry->fd >= 0 && !allow(&ruleset, entry->fd, access_for(entry->rights)))
            return fail_errno(error, "cannot add a Landlock rule for %s", entry->path);
    }
    allow_builtins(&ruleset, sandbox);
    if (!allow_ports(&ruleset, &sandbox->ports) || syscall(SYS_landlock_restrict_self, fd, 0) < 0)
        return fail_errno(error, "cannot apply the Landlock rules");
    return true;
}

bool landlock_forbid_changes(struct error *error)
{
    int abi = landlock_abi();
    if (abi < LANDLOCK_ABI_REFER)
        return true;
    uint64_t files = handled_file_access(abi) & ~(uint64_t)(FS_READ_FILE | FS_READ_DIR);
    AUTO_CLOSE int fd = (int)syscall(SYS_landlock_create_ruleset, &files, sizeof files, 0);
    return (fd >= 0 && syscall(SYS_landlock_restrict_self, fd, 0) == 0) || fail_errno(error, "cannot apply Landlock");
}
