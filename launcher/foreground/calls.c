#include "base/process.h"
#include "launcher/foreground/writes.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <utime.h>

/* Newer than Debian 12's headers. These numbers are the same on every architecture. */
enum { NUMBER_FCHMODAT2 = 452, NUMBER_SETXATTRAT = 463, NUMBER_REMOVEXATTRAT = 466, SYNC_WAKE_UP = 1 };
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)

#define TIMES 2 * sizeof(struct timespec)

static const struct call calls[] = {
    {SYS_openat, {{1, 2, NAME_FOLLOWED}}, .flags = 3, .kind = CALL_OPENS},
    {SYS_faccessat, {{1, 2, NAME_FOLLOWED}}, .kind = CALL_ASKS},
    {SYS_faccessat2, {{1, 2, NAME_FOLLOWED}}, .flags = 4, .kind = CALL_ASKS},
    {SYS_mkdirat, {{1, 2}}, .kind = CALL_MAKES},
    {SYS_mknodat, {{1, 2}}, .kind = CALL_MAKES},
    {SYS_unlinkat, {{1, 2}}},
    {SYS_renameat2, {{1, 2}, {3, 4}}, .kind = CALL_RENAMES},
    {SYS_linkat, {{1, 2, NAME_FOLLOWED_IF_ASKED}, {3, 4}}, .flags = 5, .kind = CALL_LINKS},
    {SYS_symlinkat, {{2, 3}}, .data = 1},
    {SYS_truncate, {{0, 1, NAME_FOLLOWED}}},
    {SYS_fchmod, {{1}}},
    {SYS_fchmodat, {{1, 2, NAME_FOLLOWED}}},
    {NUMBER_FCHMODAT2, {{1, 2, NAME_FOLLOWED}}, .flags = 4},
    {SYS_fchown, {{1}}},
    {SYS_fchownat, {{1, 2, NAME_FOLLOWED}}, .flags = 5},
    {SYS_utimensat, {{1, 2, NAME_FOLLOWED}}, .flags = 4, .data = 3, .data_size = TIMES},
    {SYS_setxattr, {{0, 1, NAME_FOLLOWED}}, .kind = CALL_SETS_ATTRIBUTE},
    {SYS_lsetxattr, {{0, 1}}, .kind = CALL_SETS_ATTRIBUTE},
    {SYS_fsetxattr, {{1}}, .kind = CALL_SETS_ATTRIBUTE},
    {NUMBER_SETXATTRAT, {{1, 2, NAME_FOLLOWED}}, .flags = 3, .kind = CALL_SETS_ATTRIBUTE},
    {SYS_removexattr, {{0, 1, NAME_FOLLOWED}}, .kind = CALL_SETS_ATTRIBUTE},
    {SYS_lremovexattr, {{0, 1}}, .kind = CALL_SETS_ATTRIBUTE},
    {SYS_fremovexattr, {{1}}, .kind = CALL_SETS_ATTRIBUTE},
    {NUMBER_REMOVEXATTRAT, {{1, 2, NAME_FOLLOWED}}, .flags = 3, .kind = CALL_SETS_ATTRIBUTE},
#ifdef SYS_renameat
    {SYS_renameat, {{1, 2}, {3, 4}}, .kind = CALL_RENAMES},
#endif
#ifdef SYS_open
    {SYS_open, {{0, 1, NAME_FOLLOWED}}, .flags = 2, .kind = CALL_OPENS},
    {SYS_creat, {{0, 1, NAME_FOLLOWED}}, .kind = CALL_OPENS},
    {SYS_access, {{0, 1, NAME_FOLLOWED}}, .kind = CALL_ASKS},
    {SYS_mkdir, {{0, 1}}, .kind = CALL_MAKES},
    {SYS_mknod, {{0, 1}}, .kind = CALL_MAKES},
    {SYS_unlink, {{0, 1}}},
    {SYS_rmdir, {{0, 1}}},
    {SYS_rename, {{0, 1}, {0, 2}}, .kind = CALL_RENAMES},
    {SYS_link, {{0, 1}, {0, 2}}},
    {SYS_symlink, {{0, 2}}, .data = 1},
    {SYS_chmod, {{0, 1, NAME_FOLLOWED}}},
    {SYS_chown, {{0, 1, NAME_FOLLOWED}}},
    {SYS_lchown, {{0, 1}}},
    {SYS_utime, {{0, 1, NAME_FOLLOWED}}, .data = 2, .data_size = sizeof(struct utimbuf)},
    {SYS_utimes, {{0, 1, NAME_FOLLOWED}}, .data = 2, .data_size = 2 * sizeof(struct timeval)},
    {SYS_futimesat, {{1, 2, NAME_FOLLOWED}}, .data = 3, .data_size = 2 * sizeof(struct timeval)},
#endif
#ifdef SYS_truncate64
    {SYS_truncate64, {{0, 1, NAME_FOLLOWED}}},
    {SYS_chown32, {{0, 1, NAME_FOLLOWED}}},
    {SYS_lchown32, {{0, 1}}},
    {SYS_fchown32, {{1}}},
    {SYS_utimensat_time64, {{1, 2, NAME_FOLLOWED}}, .flags = 4, .data = 3, .data_size = 4 * sizeof(int64_t)},
#endif
};

const struct call *call_find(int number)
{
    for (size_t i = 0; i < COUNT(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

#define LOAD(member) (struct sock_filter) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define JUMP(test, value, if_so, if_not) (struct sock_filter) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, if_so, if_not)
#define GIVE(action) (struct sock_filter) BPF_STMT(BPF_RET | BPF_K, action)

/* The sandbox's first filter has ended any program of another architecture. An argument's low half comes first. */
int calls_report(void)
{
    struct sock_filter steps[6 * COUNT(calls) + 8], *next = steps;
    *next++ = LOAD(nr);
    for (const struct call *call = calls; call < calls + COUNT(calls); call++) {
        bool opens = call->kind == CALL_OPENS;
        unsigned tested = opens ? call->flags : call->kind == CALL_ASKS ? call->names->path + 1 : 0;
        *next++ = JUMP(BPF_JEQ, call->number, 0, tested ? 4 + opens : 1);
        if (tested) {
            *next = LOAD(args);
            next++->k += (tested - 1) * sizeof(uint64_t);
            if (opens)
                *next++ = JUMP(BPF_JSET, O_TMPFILE & ~O_DIRECTORY, 1, 0);
            *next++ = JUMP(BPF_JSET, opens ? O_PATH | O_DIRECTORY : W_OK, opens, !opens);
        }
        *next++ = GIVE(SECCOMP_RET_USER_NOTIF);
        if (tested)
            *next++ = GIVE(SECCOMP_RET_ALLOW);
    }
    /* Init would write past a program's own rules, so it is told that it can have none. */
    *next++ = JUMP(BPF_JEQ, SYS_landlock_create_ruleset, 0, 1);
    *next++ = GIVE(SECCOMP_RET_ERRNO | EOPNOTSUPP);
    /* A program that hid its memory from init could no longer write. It is told that it has. */
    *next++ = JUMP(BPF_JEQ, SYS_prctl, 0, 3);
    *next++ = LOAD(args);
    *next++ = JUMP(BPF_JEQ, PR_SET_DUMPABLE, 0, 1);
    *next++ = GIVE(SECCOMP_RET_ERRNO);
    *next++ = GIVE(SECCOMP_RET_ALLOW);
    /* Without the second flag, a signal would start again a call that init has already made. */
    int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                                &(struct sock_fprog){(unsigned short)(next - steps), steps});
    ioctl(listener, NOTIF_SET_FLAGS, SYNC_WAKE_UP); /* only for speed, and from Linux 6.6 */
    return listener;
}

bool calls_can_be_reported(void)
{
    AUTO_CLOSE int yama = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    char scope = '0', copy;
    if ((yama >= 0 && read(yama, &scope, 1) != 1) || scope > '1' ||
        process_vm_readv(getpid(), &(struct iovec){&copy, 1}, 1, &(struct iovec){&scope, 1}, 1, 0) != 1)
        return false;
    /* The flags are checked before the program is. Only a filter that is there already can have the one listener. */
    if (prctl(PR_GET_SECCOMP) == 0)
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                       SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, NULL) < 0 &&
               errno == EFAULT;
    pid_t trial = fork();
    if (trial == 0)
        _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || calls_report() < 0);
    return trial > 0 && process_wait(trial) == 0;
}
