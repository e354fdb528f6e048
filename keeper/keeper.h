/* A role's process outside its sandbox. role/keeper.h has the messages between the two. */
#pragma once

#include "role/keeper.h"

struct keeper_orders {
    enum role_id role;
    const char *identity_source;
    const char *addresses[SOCKET_COUNT]; /* each optional */
    const struct list *files;            /* as role->files */
    struct account account;              /* to become; a zeroed one for none */
    struct caps caps;
    bool has_launcher;
    pid_t child;
    int channel;
    int network; /* on which the role asks for the resolver's files, or -1 */
};

/* keeper_signals are blocked. Returns the sandbox's exit status. */
int keeper_run(struct keeper_orders *orders);
