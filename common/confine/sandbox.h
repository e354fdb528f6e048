/*
 * The confinement engine for `run`, the roles, the app and every command. In order:
 *
 *   sandbox_plan    from a policy; the caller may then add to the view and set the other members
 *   sandbox_fork    namespaces and the file view, in a child that is pid 1
 *   sandbox_renew   optional: a further child with a pid namespace and /proc of its own
 *   sandbox_lock    caps, no capabilities, Landlock and seccomp; it cannot be undone
 */
#pragma once

#include "confine/caps.h"
#include "confine/divert.h"
#include "confine/view.h"

struct sandbox_steps;
extern const struct sandbox_steps sandbox_view_steps;

struct sandbox {
    const struct sandbox_steps *steps; /* those; or NULL for a bare sandbox, whose view and ports count for nothing */
    struct view view;
    struct account account;
    struct caps caps;           /* the caller runs caps_prepare, before or after sandbox_fork */
    bool host_network;          /* else a network namespace with only its own loopback */
    struct diversion diversion; /* without host_network: how a guest reaches net by name */
    struct port_set ports;      /* with host_network: where it may connect */
    bool dials_any_port;        /* the kernel does not hold it to those */
    bool daemon;                /* a role: an allowlist of system calls, and no exec */
    bool shares_signals;        /* may signal the rest of its pid namespace, not only its own descendants */
    bool host_folders;          /* its /tmp and home may be the host's, with the person's sockets in them */
    bool without_namespaces;    /* Landlock and seccomp only */
    bool uses_memory_files;     /* may make them, though it could run a program from one */
    bool best_effort;           /* say each rule that cannot be held, and go on */
    uint64_t kept_capabilities; /* a mask; they reach no further than its own user namespace, and end at an exec */
    int *pending; /* optional: sandbox_fork does not wait for the view, and leaves here a socket for sandbox_await */
};

/* Takes the network and caps from the policy, and an unused account. The view is left to the caller. */
void sandbox_plan(struct sandbox *sandbox, const struct policy *policy);
/* Takes only the caps. The sandbox has no network, and its root is empty: not even /proc or /dev is there. */
void sandbox_plan_bare(struct sandbox *sandbox, const struct policy *policy);
/* A rule that this machine cannot enforce: an error, or with best_effort a message and true. */
MUST_CHECK PRINTF_LIKE(3) bool sandbox_gap(const struct sandbox *sandbox, struct error *error, const char *format, ...);
/* Whether sandbox_fork could make its namespaces here. It costs a trial sandbox. */
bool sandbox_namespaces_work(struct error *error);

/*
 * Like fork, in a process with one thread: the child's pid, 0 in the child, or -1 (in the parent only). The parent
 * returns once the view is built. The child runs as the account, in "/", and is killed when the parent ends. It keeps
 * the parent's descriptors and its capabilities over the new namespaces.
 */
pid_t sandbox_fork(struct sandbox *sandbox, struct error *error);
/* Waits until the view of a `pending` sandbox is built. Returns `child`, or -1. `outcome` is borrowed. */
pid_t sandbox_await(pid_t child, int outcome, struct error *error);
/* From the child of sandbox_fork, for a guest. Returns as sandbox_fork does. */
pid_t sandbox_renew(struct error *error);
/* From either child, before the lock: gives this process a new, empty folder for a VIEW_TMPFS entry, with the entries
 * that lay within it. Sets errno. */
MUST_CHECK bool sandbox_empty(struct sandbox *sandbox, const char *path);
/* Afterwards only standard input, output and error and the descriptors that the caller opened are left. */
MUST_CHECK bool sandbox_lock(struct sandbox *sandbox, struct error *error);
/* Closes this process's handles. It leaves the cgroup to cgroup_remove. */
void sandbox_free(struct sandbox *sandbox);

/* Every other refused system call fails with an error. */
#define FOREIGN_PROGRAM_NOTICE                                                                                         \
    "a program was stopped with SIGSYS, as every 32-bit one is: a sandbox runs only 64-bit programs"

#define AUTO_SANDBOX CLEANUP(sandbox_free) struct sandbox
