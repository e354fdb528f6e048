/*
 * The state of sharness.bash.
 *
 * In POST /v0/run, "cwd" is absolute or relative to the workspace (for MCP, to the server's folder), an optional field
 * may be null, and bytes that are not UTF-8 become U+FFFD. "stopped_by" is timeout_s, max_memory_mb, max_pids, caller,
 * or shutdown at the end of a drain.
 *
 * With "pty", the three streams are one terminal of 50 rows and 500 columns, which gets Ctrl-D every 50 ms. TERM is
 * dumb, NO_COLOR is set, and the pagers are cat. Escapes are dropped before the filter, since they would hide a secret
 * from it. A profile that needs approval refuses it.
 */
#pragma once

#include "bash/spawn/spawn.h"
#include "http/relay.h"
#include "role/role.h"
#include "session/visit.h"
#include "session/workspace.h"

struct profile {
    const struct profile_rules *rules;
    bool reaches_net;
    struct guest_mount mount;      /* set only with `unhide` */
    char *home, *tmp;              /* host paths, set only where commands have no mount namespace */
    int spawner;                   /* the socket to it */
    struct channels next_channels; /* ready for the next command; -1 twice if there is none */
    int net_listener, carriers;    /* or -1; `carriers` keeps the granted ports open */
    int queries, diverted;         /* set with `net_listener`, for relay_serve_names */
    struct relay *relay;
    struct event *watch, *carriers_full;
};

struct service {
    struct role *role;
    const struct manifest *manifest; /* held: the one that the spawners follow */
    struct list passed;              /* the person's variables that some profile passes */
    const char *state, *tmp;         /* --state and --tmp, for a role on its own */
    struct profile *profiles;
    size_t profile_count, job_count;
    struct workspace workspace;         /* in a session, only its lifeline */
    struct workspace_sockets lifelines; /* that one, and those of the added folders */
    struct event *covers_ended[LIMIT_WORKSPACES];
    struct shell *shells;
    json_int_t started_count;
    char preamble_hash[HASH_SIZE]; /* of the one last written to the audit log */
};

extern const struct route bash_routes[];

/* Unconfined: starts each profile's spawner. */
MUST_CHECK bool profiles_prepare(struct service *service, struct error *error);
/* Confined: carries each profile's connections to net, and ends the role if a spawner ends. */
void profiles_start(struct service *service);
/* After an amendment, which the launcher has already given to the spawners. */
void profiles_follow(struct service *service);
/* Returns once nothing that a command started is left. */
void profiles_stop(struct service *service);
/* With NULL, the default one. NULL if there is none. */
struct profile *profiles_find(const struct service *service, const char *name);

/* Has the sandbox for the profile's next command built now, so that the command need not wait for it. */
void channels_prepare(struct profile *profile);
/* The prepared channels, or new ones. Both sockets are non-blocking. */
MUST_CHECK bool channels_take(struct profile *profile, struct channels *channels, struct error *error);
void channels_close(struct channels *channels);

/* POST /v0/run, once its body has passed shape_run. */
void run_handle(struct role *role, struct request *request, const json_t *body);
extern const struct shape shape_run;

/* GET /v0/shell: upgrades to the frames of shell/frame.h. */
void shell_handle(struct role *role, struct request *request);
/* Closes the connections that run no command, or all of them. */
void shells_close(struct service *service, bool all);

/* sharness.bash --views, which the launcher runs for an amendment of paths. Returns the exit status. */
int views_main(int argc, char **argv);
