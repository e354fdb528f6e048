/* The seccomp filters, on every route that this architecture has to a call. Each is first tried with no filter. */
#include "confine/syscalls.h"
#include "base/process.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <linux/net.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define NOTHING (-1L) /* as a descriptor: a call that the filter lets through fails, but with another errno */

enum { NO_FILTER = SYSCALLS_COUNT, LETS_THROUGH = 0 };

struct row {
    long filter;
    long number, operation; /* the second is socketcall's name for it, if it has one */
    long arguments[6];
    long refusal;
};

static const struct row rows[] = {
    {SYSCALLS_COMMON, SYS_socket, SYS_SOCKET, {AF_VSOCK, NOTHING}, EAFNOSUPPORT},
    {SYSCALLS_COMMON, SYS_socket, SYS_SOCKET, {AF_INET, SOCK_STREAM}, LETS_THROUGH},
    {SYSCALLS_COMMON, SYS_socketpair, SYS_SOCKETPAIR, {AF_INET, NOTHING}, EAFNOSUPPORT},
    {SYSCALLS_NO_NETWORK, SYS_socket, SYS_SOCKET, {AF_INET, SOCK_STREAM}, EACCES},
    {SYSCALLS_NO_NETWORK, SYS_socket, SYS_SOCKET, {AF_UNIX, SOCK_STREAM}, LETS_THROUGH},
    {SYSCALLS_NO_UNIX, SYS_socket, SYS_SOCKET, {AF_UNIX, SOCK_STREAM}, EACCES},
    {SYSCALLS_NO_UNIX, SYS_socketpair, SYS_SOCKETPAIR, {AF_UNIX, SOCK_DGRAM}, EACCES},
    {SYSCALLS_NO_UNIX, SYS_socketpair, SYS_SOCKETPAIR, {AF_UNIX, SOCK_STREAM}, LETS_THROUGH},
    {SYSCALLS_HOST_NETWORK, SYS_socket, SYS_SOCKET, {AF_INET, NOTHING, IPPROTO_MPTCP}, EPROTONOSUPPORT},
    {SYSCALLS_HOST_NETWORK, SYS_socket, SYS_SOCKET, {AF_INET, SOCK_STREAM}, LETS_THROUGH},
    {SYSCALLS_HOST_NETWORK, SYS_listen, SYS_LISTEN, {NOTHING}, EPERM},
    {SYSCALLS_HOST_NETWORK, SYS_sendto, SYS_SENDTO, {NOTHING, 0, 0, MSG_FASTOPEN}, EOPNOTSUPP},
    {SYSCALLS_HOST_NETWORK, SYS_sendto, SYS_SENDTO, {NOTHING}, LETS_THROUGH},
    {SYSCALLS_HOST_NETWORK, SYS_sendmsg, SYS_SENDMSG, {NOTHING, 0, MSG_FASTOPEN}, EOPNOTSUPP},
    {SYSCALLS_HOST_NETWORK, SYS_sendmmsg, SYS_SENDMMSG, {NOTHING, 0, 0, MSG_FASTOPEN}, EOPNOTSUPP},
    {SYSCALLS_READER, SYS_socket, SYS_SOCKET, {AF_UNIX, SOCK_STREAM}, ENOSYS},
    {SYSCALLS_READER, SYS_connect, SYS_CONNECT, {NOTHING}, ENOSYS},
    {SYSCALLS_READER, SYS_shmctl, 0, {NOTHING}, ENOSYS},
#ifdef SYS_socketcall
    {SYSCALLS_COMMON, SYS_umount, 0, {0}, EPERM},
    {SYSCALLS_DAEMON, SYS_ipc, 0, {1, NOTHING}, ENOSYS},
    {SYSCALLS_DAEMON, SYS_futex_time64, 0, {0}, LETS_THROUGH},
    {SYSCALLS_DAEMON, SYS_truncate64, 0, {0}, ENOSYS},
    {SYSCALLS_READER, SYS_ipc, 0, {1, NOTHING}, ENOSYS},
    {SYSCALLS_READER, SYS_fcntl64, 0, {NOTHING, F_GETFD}, LETS_THROUGH},
    {SYSCALLS_READER, SYS_fcntl64, 0, {NOTHING, F_SETOWN}, ENOSYS},
    {SYSCALLS_READER, SYS_stat64, 0, {0}, ENOSYS},
    {SYSCALLS_OPENING_READER, SYS_stat64, 0, {0}, LETS_THROUGH},
#endif
};

/* The call's errno in a child under that filter, or 0. */
static int attempt(long filter, long number, const long *with)
{
    pid_t child = fork();
    if (child == 0) {
        if (filter != NO_FILTER && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
                                    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &syscall_filters[filter]) < 0))
            abort();
        long result = syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
        /* Not _exit, in which a sanitizer makes calls of its own. */
        syscall(SYS_exit_group, result < 0 ? errno : 0);
    }
    return process_wait(child);
}

static bool is_as_expected(const struct row *row, long number, const long *arguments)
{
    int control = attempt(NO_FILTER, number, arguments), filtered = attempt(row->filter, number, arguments);
    return row->refusal == LETS_THROUGH ? filtered == control : filtered == row->refusal && filtered != control;
}

TEST(test_each_call)
{
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_row(is_as_expected(&rows[i], rows[i].number, rows[i].arguments), i);
}

#ifdef SYS_socketcall
TEST(test_socketcall_is_no_way_round)
{
    for (size_t i = 0; i < COUNT(rows); i++) {
        /* A filter sees only these. The kernel ignores all but the first two, so a program may choose the rest. */
        const long arguments[6] = {rows[i].operation, (long)rows[i].arguments};
        if (rows[i].operation && rows[i].refusal)
            assert_row(is_as_expected(&rows[i], SYS_socketcall, arguments), i);
    }
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_call),
#ifdef SYS_socketcall
        cmocka_unit_test(test_socketcall_is_no_way_round),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
