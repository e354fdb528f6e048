/* A build-time program: compiles the seccomp filters and prints them as C, so that a sandbox only has to load them. */
#include "base/cleanup.h"
#include "confine/syscalls.h"

#include <fcntl.h>
#include <linux/net.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define REFUSE SCMP_ACT_ERRNO(EPERM)
#define ABSENT SCMP_ACT_ERRNO(ENOSYS) /* makes the C library use the older call, whose arguments can be checked */
#define HAS(argument, bits) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bits, bits)
#define LACKS(argument, bits) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bits, 0)
#define IS(argument, value) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value) /* the kernel reads 32 bits */
#define HAS_TYPE(type) SCMP_CMP(1, SCMP_CMP_MASKED_EQ, 0xf, type)
#define RULE(action, name, ...)                                                                                        \
    add(action, name, sizeof((struct scmp_arg_cmp[]){__VA_ARGS__}) / sizeof(struct scmp_arg_cmp),                      \
        (struct scmp_arg_cmp[]){__VA_ARGS__})

/* Newer than Debian 12's libseccomp. These numbers are the same on every architecture. */
enum { NUMBER_FCHMODAT2 = 452, NUMBER_OPEN_TREE_ATTR = 467, TMPFILE_BIT = O_TMPFILE & ~O_DIRECTORY };

static const char refused_calls[] =
    "mount umount2 pivot_root chroot open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr setns "
    "bpf perf_event_open userfaultfd keyctl add_key request_key kexec_load kexec_file_load init_module finit_module "
    "delete_module reboot swapon swapoff acct quotactl quotactl_fd syslog open_by_handle_at fanotify_init iopl ioperm "
    "vhangup";

static const char absent_calls[] = "clone3 openat2 io_uring_setup io_uring_enter io_uring_register";

static const char daemon_calls[] =
    "read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 fcntl pipe pipe2 eventfd2 "
    "epoll_create1 epoll_ctl epoll_wait epoll_pwait poll ppoll select pselect6 timerfd_create timerfd_settime "
    "socket socketpair connect bind accept4 shutdown getsockname getpeername getsockopt setsockopt "
    "sendto recvfrom sendmsg recvmsg sendmmsg "
    "mmap munmap mremap mprotect madvise brk mlock munlock memfd_secret "
    "futex set_robust_list rseq sched_yield sched_getaffinity getpid gettid tgkill exit exit_group restart_syscall "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack clock_gettime clock_nanosleep gettimeofday time "
    "timer_create timer_settime timer_delete rt_sigpending "
    "getrandom uname sysinfo getuid geteuid getgid getegid prlimit64 getrusage "
    "open openat stat lstat fstat newfstatat statx fstatfs access faccessat faccessat2 readlink readlinkat getdents64 "
    "mkdirat mknodat unlinkat renameat renameat2 linkat symlinkat fchmod fchmodat utimensat umask "
    "ftruncate fallocate fsync fdatasync flock copy_file_range fadvise64";

/* No call here changes a signal's mask or action, so a reader cannot outlast its alarm. */
static const char reader_calls[] =
    "read write pread64 lseek close fstat newfstatat poll ppoll recvfrom sendto mmap munmap mremap mprotect madvise "
    "brk "
    "futex sched_yield sigaltstack getpid gettid getuid geteuid sysinfo getrandom clock_gettime gettimeofday "
    "restart_syscall exit exit_group";

static const char looking_calls[] =
    "stat lstat statx access faccessat faccessat2 readlink readlinkat getdents64 getcwd inotify_add_watch "
    "inotify_rm_watch";

/* i386 has these beside the call on the left. Each gets that call's rules, whose arguments it has in the same places.
 */
static const struct {
    const char *call, *variant;
} variants[] = {
    {"umount2", "umount"},
    {"iopl", "vm86"},
    {"iopl", "vm86old"},
    {"lseek", "_llseek"},
    {"mmap", "mmap2"},
    {"fcntl", "fcntl64"},
    {"stat", "stat64"},
    {"lstat", "lstat64"},
    {"fstat", "fstat64"},
    {"newfstatat", "fstatat64"},
    {"fstatfs", "fstatfs64"},
    {"ftruncate", "ftruncate64"},
    {"fadvise64", "fadvise64_64"},
    {"getuid", "getuid32"},
    {"geteuid", "geteuid32"},
    {"getgid", "getgid32"},
    {"getegid", "getegid32"},
    {"select", "_newselect"},
    {"rt_sigreturn", "sigreturn"},
    {"pselect6", "pselect6_time64"},
    {"ppoll", "ppoll_time64"},
    {"futex", "futex_time64"},
    {"utimensat", "utimensat_time64"},
    {"clock_gettime", "clock_gettime64"},
    {"clock_nanosleep", "clock_nanosleep_time64"},
    {"timer_settime", "timer_settime64"},
    {"timerfd_settime", "timerfd_settime64"},
};

static scmp_filter_ctx filter;

static _Noreturn void give_up(const char *name)
{
    fprintf(stderr, "cannot add a seccomp rule for %s\n", name);
    exit(EXIT_FAILURE);
}

static bool exists(const char *name)
{
    return seccomp_syscall_resolve_name(name) >= 0;
}

/* The first argument of socketcall that stands for this call, or 0. libseccomp counts those down from -101. */
static unsigned socketcall_operation(int number)
{
    return exists("socketcall") && number <= __PNR_socket && number >= __PNR_sendmmsg ? __PNR_socket - number + 1 : 0;
}

static void add_operation(uint32_t action, const char *name, unsigned operation)
{
    int result = seccomp_rule_add(filter, action, SCMP_SYS(socketcall), 1, SCMP_CMP(0, SCMP_CMP_EQ, operation));
    if (result < 0)
        give_up(name);
}

static void add_one(uint32_t action, const char *name, unsigned count, const struct scmp_arg_cmp *conditions)
{
    int number = strcmp(name, "fchmodat2") == 0        ? NUMBER_FCHMODAT2
                 : strcmp(name, "open_tree_attr") == 0 ? NUMBER_OPEN_TREE_ATTR
                                                       : seccomp_syscall_resolve_name(name);
    unsigned operation = socketcall_operation(number);
    /* A rule on System V IPC would have to cover the ipc call too, whose first argument also carries a version. */
    bool is_behind_ipc = exists("ipc") && number <= __PNR_semop && number >= __PNR_shmctl;
    if (number == __NR_SCMP_ERROR || is_behind_ipc || (operation && count && action == SCMP_ACT_ALLOW))
        give_up(name);
    /* The arguments of socketcall lie in memory, so a refusal with conditions holds there without them. */
    if (operation && count)
        add_operation(action, name, operation);
    /* Other negative numbers are calls that this architecture does not have. */
    if ((number >= 0 || operation) && seccomp_rule_add_array(filter, action, number, count, conditions))
        give_up(name);
    /* These are sendto and recvfrom with no address. */
    if (action == SCMP_ACT_ALLOW && (operation == SYS_SENDTO || operation == SYS_RECVFROM))
        add_operation(action, name, operation == SYS_SENDTO ? SYS_SEND : SYS_RECV);
}

static void add(uint32_t action, const char *name, unsigned count, const struct scmp_arg_cmp *conditions)
{
    add_one(action, name, count, conditions);
    for (size_t i = 0; i < COUNT(variants); i++)
        if (strcmp(name, variants[i].call) == 0)
            add_one(action, variants[i].variant, count, conditions);
}

static void add_all(uint32_t action, const char *names)
{
    AUTO_FREE char *copy = strdup(names);
    for (char *rest = copy, *name; (name = strsep(&rest, " "));)
        add(action, name, 0, NULL);
}

static void refuse_mode(unsigned bit)
{
    RULE(REFUSE, "chmod", HAS(1, bit));
    RULE(REFUSE, "fchmod", HAS(1, bit));
    RULE(REFUSE, "fchmodat", HAS(2, bit));
    RULE(REFUSE, "fchmodat2", HAS(2, bit));
    RULE(REFUSE, "creat", HAS(1, bit));
    RULE(REFUSE, "mknod", HAS(1, bit));
    RULE(REFUSE, "mknodat", HAS(2, bit));
    RULE(REFUSE, "open", HAS(1, O_CREAT), HAS(2, bit));
    RULE(REFUSE, "open", HAS(1, TMPFILE_BIT), HAS(2, bit));
    RULE(REFUSE, "openat", HAS(2, O_CREAT), HAS(3, bit));
    RULE(REFUSE, "openat", HAS(2, TMPFILE_BIT), HAS(3, bit));
}

static void define_common(void)
{
    add_all(REFUSE, refused_calls);
    add_all(REFUSE, "open_tree_attr");
    add_all(ABSENT, absent_calls);
    RULE(REFUSE, "clone", HAS(0, CLONE_NEWUSER));
    RULE(REFUSE, "unshare", HAS(0, CLONE_NEWUSER));
    RULE(REFUSE, "ioctl", IS(1, TIOCSTI));
    RULE(REFUSE, "ioctl", IS(1, TIOCLINUX));
    /* Neither Landlock nor a cleared dumpable flag keeps a process from lowering the limits of its supervisor. */
    RULE(REFUSE, "prlimit64", SCMP_CMP(0, SCMP_CMP_NE, 0), SCMP_CMP(2, SCMP_CMP_NE, 0));
    refuse_mode(S_ISUID);
    refuse_mode(S_ISGID);
    /* A network namespace does not hold every family: vsock, for one, reaches the hypervisor. */
    for (unsigned family = AF_INET + 1; family < AF_NETLINK; family++)
        if (family != AF_INET6)
            RULE(SCMP_ACT_ERRNO(EAFNOSUPPORT), "socket", SCMP_CMP(0, SCMP_CMP_EQ, family));
    RULE(SCMP_ACT_ERRNO(EAFNOSUPPORT), "socket", SCMP_CMP(0, SCMP_CMP_GT, AF_NETLINK));
    RULE(SCMP_ACT_ERRNO(EAFNOSUPPORT), "socketpair", SCMP_CMP(0, SCMP_CMP_NE, AF_UNIX));
}

static void define_no_memfd(void)
{
    add_all(ABSENT, "memfd_create");
}

static void define_no_fork(void)
{
    add_all(SCMP_ACT_ERRNO(EAGAIN), "fork vfork");
    RULE(SCMP_ACT_ERRNO(EAGAIN), "clone", LACKS(0, CLONE_THREAD));
}

static void define_host_network(void)
{
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < COUNT(families); i++) {
        /* Above UDP lie DCCP, SCTP, SMC and MPTCP, which port rules do not see. */
        RULE(SCMP_ACT_ERRNO(EPROTONOSUPPORT), "socket", IS(0, families[i]), SCMP_CMP(2, SCMP_CMP_GT, IPPROTO_UDP));
        RULE(SCMP_ACT_ERRNO(EPROTONOSUPPORT), "socket", IS(0, families[i]), HAS(1, SOCK_RDM));
    }
    add_all(REFUSE, "listen");
    RULE(SCMP_ACT_ERRNO(EOPNOTSUPP), "sendto", HAS(3, MSG_FASTOPEN));
    RULE(SCMP_ACT_ERRNO(EOPNOTSUPP), "sendmsg", HAS(2, MSG_FASTOPEN));
    RULE(SCMP_ACT_ERRNO(EOPNOTSUPP), "sendmmsg", HAS(3, MSG_FASTOPEN));
}

static void define_no_network(void)
{
    RULE(SCMP_ACT_ERRNO(EACCES), "socket", SCMP_CMP(0, SCMP_CMP_NE, AF_UNIX));
}

static void define_no_unix(void)
{
    RULE(SCMP_ACT_ERRNO(EACCES), "socket", IS(0, AF_UNIX));
    /* One end of a datagram pair can send to any address. The kernel takes SOCK_RAW as SOCK_DGRAM. */
    RULE(SCMP_ACT_ERRNO(EACCES), "socketpair", HAS_TYPE(SOCK_DGRAM));
    RULE(SCMP_ACT_ERRNO(EACCES), "socketpair", HAS_TYPE(SOCK_RAW));
}

static void define_daemon(void)
{
    add_all(SCMP_ACT_ALLOW, daemon_calls);
    RULE(SCMP_ACT_ALLOW, "clone", HAS(0, CLONE_THREAD));
    RULE(SCMP_ACT_ALLOW, "ioctl", IS(1, FIONREAD));
    RULE(SCMP_ACT_ALLOW, "ioctl", IS(1, FIONBIO));
}

static void define_reader(void)
{
    add_all(SCMP_ACT_ALLOW, reader_calls);
    static const int commands[] = {F_GETFL, F_GETFD, F_SETFD, F_DUPFD_CLOEXEC};
    for (size_t i = 0; i < COUNT(commands); i++)
        RULE(SCMP_ACT_ALLOW, "fcntl", IS(1, commands[i]));
}

static void define_opening_reader(void)
{
    define_reader();
    add_all(SCMP_ACT_ALLOW, looking_calls);
    RULE(SCMP_ACT_ALLOW, "openat", LACKS(2, O_ACCMODE | O_CREAT | O_TRUNC | TMPFILE_BIT));
}

static void print_filter(size_t index, void (*define)(void))
{
    filter = seccomp_init(index >= SYSCALLS_DAEMON ? ABSENT : SCMP_ACT_ALLOW);
    FILE *compiled = tmpfile();
    /* The rules know one architecture's calls. SIGSYS tells a 32-bit program's end from a crash. */
    if (!filter || !compiled || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0)
        exit(EXIT_FAILURE);
    /* A search tree, not a list: the kernel tries a filter on every call's number as it loads it. */
    if (seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0)
        exit(EXIT_FAILURE);
    define();
    if (seccomp_export_bpf(filter, fileno(compiled)) < 0 || fseek(compiled, 0, SEEK_SET) < 0)
        exit(EXIT_FAILURE);
    size_t length = 0;
    printf("    {.filter = (struct sock_filter[]){\n");
    for (struct sock_filter step; fread(&step, sizeof step, 1, compiled) == 1; length++)
        printf("        {%u, %u, %u, %uU},\n", step.code, step.jt, step.jf, step.k);
    printf("    }, .len = %zu},\n", length);
    fclose(compiled);
    seccomp_release(filter);
}

int main(void)
{
    void (*const definitions[SYSCALLS_COUNT])(void) = {
        [SYSCALLS_COMMON] = define_common,
        [SYSCALLS_NO_MEMFD] = define_no_memfd,
        [SYSCALLS_NO_FORK] = define_no_fork,
        [SYSCALLS_HOST_NETWORK] = define_host_network,
        [SYSCALLS_NO_NETWORK] = define_no_network,
        [SYSCALLS_NO_UNIX] = define_no_unix,
        [SYSCALLS_DAEMON] = define_daemon,
        [SYSCALLS_READER] = define_reader,
        [SYSCALLS_OPENING_READER] = define_opening_reader,
    };
    printf("#include \"confine/syscalls.h\"\nconst struct sock_fprog syscall_filters[SYSCALLS_COUNT] = {\n");
    for (size_t i = 0; i < SYSCALLS_COUNT; i++)
        print_filter(i, definitions[i]);
    printf("};\n");
    return 0;
}
