/*
 * The part of a role that stays outside its sandbox: it opens the listeners, makes the cgroup, fetches files, passes on
 * signals, and waits. keeper.c is that process, and keeper_link.c the role's end.
 */
#pragma once

#include "role/notify.h"
#include "role/role.h"

#include <signal.h>

enum { SOCKET_LISTENER, SOCKET_HEALTH, SOCKET_COUNT };
enum { LIMIT_FILE_NAME_BYTES = 128 };

struct keeper_orders {
    enum role_id role;
    const char *identity_source;
    const char *addresses[SOCKET_COUNT]; /* each optional */
    const struct list *files;            /* as role->files */
    struct account account;              /* to become; a zeroed one for none */
    struct caps caps;
    bool has_launcher;
    pid_t child;
    int channel, network;
    void (*follows_network)(int *network);
};

/*
 * One message from the keeper. First come the listeners, the cgroup's entrances and the packed identity. After each
 * SIGHUP, and when Kubernetes swaps a Secret volume, come the files and the identity again.
 */
struct delivery {
    char file[LIMIT_FILE_NAME_BYTES]; /* the NAME of one of `files`, or "" */
    struct error error;               /* why there is no descriptor */
};

/* SIGTERM, SIGINT, SIGHUP and SIGCHLD are blocked. Returns the sandbox's exit status. */
typedef int keeper_main(struct keeper_orders *orders);
keeper_main keeper_run;
/* Becomes sharness.keeper, which calls keeper_run. For kms, whose own program then holds none of that code. */
keeper_main keeper_become;

/*
 * Returns only in the sandbox (or with -1), with a socket to the keeper, a listener or -1 for each address, and
 * role->sandbox.caps ready to enter.
 */
int keeper_fork(struct role *role, keeper_main *keep, const char *const addresses[SOCKET_COUNT],
                int listeners[SOCKET_COUNT], struct error *error);
/* The next delivery's one descriptor, or -1. */
int keeper_receive(int keeper, struct delivery *delivery);
/* From the sandbox: has the keeper tell the service manager. */
void keeper_notify(int keeper, enum notice notice);
/* The signals that a keeper waits for. */
sigset_t keeper_signals(void);
