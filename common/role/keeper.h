/*
 * The part of a role that stays outside its sandbox: it opens the listeners, makes the cgroup, fetches files, passes on
 * signals, and waits. This is the role's end. The process becomes sharness.keeper, which loads no TLS
 * library and holds none of the role's memory.
 */
#pragma once

#include "role/role.h"

#include <signal.h>

enum { SOCKET_LISTENER, SOCKET_HEALTH, SOCKET_COUNT };
enum { LIMIT_FILE_NAME_BYTES = 128 };

/* All that a confined role can tell the service manager. The keeper turns each into fixed text. */
enum notice { NOTICE_READY, NOTICE_ALIVE, NOTICE_STOPPING, NOTICE_COUNT };

/*
 * One message from the keeper. First come the listeners, the cgroup's entrances and the packed identity. After each
 * SIGHUP, and when Kubernetes swaps a Secret volume, come the files and the identity again.
 */
struct delivery {
    char file[LIMIT_FILE_NAME_BYTES]; /* the NAME of one of `files`, or "" */
    struct error error;               /* why there is no descriptor */
};

/*
 * Returns only in the sandbox (or with -1), with a socket to the keeper, a listener or -1 for each address, and
 * role->sandbox.caps ready to enter.
 */
int keeper_fork(struct role *role, const char *const addresses[SOCKET_COUNT], int listeners[SOCKET_COUNT],
                struct error *error);
/* The next delivery's one descriptor, or -1. */
int keeper_receive(int keeper, struct delivery *delivery);
/* From the sandbox: has the keeper tell the service manager. */
void keeper_notify(int keeper, enum notice notice);
/* The signals that a keeper waits for. */
sigset_t keeper_signals(void);
