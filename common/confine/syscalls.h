/* The seccomp filters. syscall_rules.c defines them and compiles them at build time. */
#pragma once

#include <linux/filter.h>

enum syscall_filter {
    SYSCALLS_COMMON,         /* for every sandbox: a denylist */
    SYSCALLS_NO_MEMFD,       /* where no folder is both writable and executable */
    SYSCALLS_NO_FORK,        /* max_pids 0 */
    SYSCALLS_HOST_NETWORK,   /* the ways round Landlock's port rules */
    SYSCALLS_NO_NETWORK,     /* "none", without a network namespace */
    SYSCALLS_NO_UNIX,        /* where the host's Unix sockets would otherwise be in reach */
    SYSCALLS_DAEMON,         /* an allowlist; loaded last, since it refuses seccomp itself */
    SYSCALLS_READER,         /* an allowlist, loaded alone: memory, and the descriptors that it has */
    SYSCALLS_OPENING_READER, /* the same, and looking at files */
    SYSCALLS_COUNT,
};

extern const struct sock_fprog syscall_filters[SYSCALLS_COUNT];
