/*
 * The part of a role that stays outside its sandbox: it makes the cgroup, fetches files, passes on signals, and waits.
 * keeper.c is that process, and keeper_link.c the role's end.
 */
#pragma once

#include "role/notify.h"
#include "role/role.h"

#include <signal.h>

struct keeper_orders {
    enum role_id role;
    const char *identity_source;
    struct account account; /* to become; a zeroed one for none */
    struct caps caps;
    bool has_launcher;
    pid_t child;
    int channel, network;
    void (*follows_network)(int *network);
};

/* One message from the keeper. Its descriptors are the cgroup's entrances, or the packed identity. */
struct delivery {
    enum { DELIVERY_CAPS, DELIVERY_IDENTITY } kind;
    struct error error; /* why there is no descriptor */
};

/* SIGTERM, SIGINT, SIGHUP and SIGCHLD are blocked. Returns the sandbox's exit status. */
typedef int keeper_main(struct keeper_orders *orders);
/* Sends the caps, and then the identity: at once, after each SIGHUP, and when Kubernetes swaps a Secret volume. */
keeper_main keeper_run;
/* Becomes sharness.keeper, which calls keeper_run. For kms, whose own program then holds none of that code. */
keeper_main keeper_become;

/* Returns only in the sandbox (or with -1), with a socket to the keeper, and role->sandbox.caps ready to enter. */
int keeper_fork(struct role *role, keeper_main *keep, struct error *error);
/* The next identity from the keeper, or NULL. */
json_t *keeper_receive(int keeper, struct error *error);
/* From the sandbox: has the keeper tell the service manager. */
void keeper_notify(int keeper, enum notice notice);
/* The signals that a keeper waits for. */
sigset_t keeper_signals(void);
