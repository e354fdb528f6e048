/* The one start-up order of every daemon: load, verify, open, confine, read keys, ready, serve. */
#pragma once

#include "base/options.h"
#include "base/refusal.h"
#include "confine/sandbox.h"
#include "http/client.h"
#include "http/server.h"
#include "role/audit.h"
#include "session/info.h"

struct role;
struct filter;

/* A request that matches no row is refused. The table ends with a zeroed row. */
struct route {
    const char *method; /* NULL matches any */
    const char *path;   /* one that ends in '/' is a prefix; NULL matches any, in a tunnel too */
    bool for_operator;  /* only the launcher may call it; the launcher may call no other row */
    /* Set one. `handle_json` gets the whole body, at most LIMIT_CONTROL_BYTES, once it has passed `shape`. */
    void (*handle)(struct role *role, struct request *request);
    void (*handle_json)(struct role *role, struct request *request, const json_t *body);
    const struct shape *shape;
};

/* Every hook is optional. */
struct role_definition {
    enum role_id id;                    /* ROLE_APP is the bridge, which has no policy, routes or --listen */
    const char *usage;                  /* of the role's own flags */
    const struct flag *flags;           /* its own */
    const struct shape *manifest_shape; /* what it reads of the manifest; required */
    const struct route *routes;
    SSL *(*accept)(struct mutual *mutual); /* as in server_options */
    /*
     * Unconfined, with no key in memory: adds to role->sandbox and opens files. What it opens stays open in the
     * confined process alone. It reads no secret, since the process that waits outside shares its memory up to here.
     */
    bool (*prepare)(struct role *role, struct error *error);
    /* Confined, with role->loop and role->identity. The identity is wiped when it returns. */
    bool (*start)(struct role *role, struct error *error);
    /* Before `reload`, for each of role->files that is a regular file. `fd` is borrowed. */
    bool (*reread)(struct role *role, const char *name, int fd, struct error *error);
    /* After SIGHUP, with role->identity set again. */
    bool (*reload)(struct role *role, struct error *error);
    /* For a role whose rules an amendment can change. It calls role_amend, and then acts on role->manifest. */
    bool (*amend)(struct role *role, const json_t *amendment, struct error *error);
    /* After SIGTERM, with role->draining set. */
    void (*drain)(struct role *role);
    /* After the last request has been released. */
    void (*stop)(struct role *role);
};

struct role {
    const struct role_definition *definition;
    void *context;                         /* the role's own */
    const struct manifest *manifest;       /* the rules in force; hold it to keep it beyond a callback */
    const struct manifest *first_manifest; /* lives as long as the role, so the hooks may point into it */
    char amendment[HASH_SIZE];             /* the latest one's hash, or "" */
    int saved_amendments;                  /* their file in --state, or 0 */
    const struct daemon_rules *rules;      /* NULL for the bridge */
    struct sandbox sandbox;

    const char *manifest_path, *identity_source; /* as given; each may be "fd:N" */
    char *workspace;                             /* absolute and free of symlinks, or NULL */
    struct session_info session;                 /* for a role on its own, only `manifest_path` and `hidden` */

    const struct list *files; /* optional, set in `prepare`: NAME=file:PATH, which the keeper opens again at a reload */
    bool follows_network;     /* set in `prepare`: the keeper sends the resolver's files when asked on `network` */
    int network;

    struct event_base *loop;
    json_t *identity;
    struct mutual *mutual;
    struct peer peers[ROLE_COUNT];
    struct server *server;
    struct approvals *approvals;
    struct filter *filter; /* after role_start_filter */
    bool has_panel;        /* the launcher has a terminal to ask on */
    bool draining;         /* after SIGTERM */
    bool is_cutting;       /* the drain is over: a request that is released now was not left by its caller */
    int drain_seconds, wait_seconds;
};

/* Returns the exit status. */
int role_main(int argc, char **argv, const struct role_definition *definition, void *context);

/* The same for a role that has no peer and no file, whatever its policy grants. Of `session` it gets `has_launcher`. */
int role_main_bare(int argc, char **argv, const struct role_definition *definition, void *context);

/* For `start`: makes role->filter and puts the audit lines through it. The role frees it in `stop`. */
MUST_CHECK bool role_start_filter(struct role *role, struct error *error);

/* At the end of `prepare`: applies the amendments that are saved in `folder` (optional), and saves later ones there. */
MUST_CHECK bool role_restore_amendments(struct role *role, const char *folder, struct error *error);
/* For `amend`: replaces role->manifest. */
MUST_CHECK bool role_amend(struct role *role, const json_t *amendment, struct error *error);

/* The route by which a bridge that drains has its idle connections closed, which it cannot tell from busy ones. */
#define ROUTE_LEAVING "/v0/leaving"
void role_dismiss_bridge(struct role *role, struct request *request);
/* For a request that is released before its reply has ended: the start of a sentence. */
const char *role_why_released(const struct role *role);

/* Answers with the protocol's error and writes the audit line, with the caller added. Takes over `details`. */
void role_refuse(struct request *request, const char *event, json_t *details, struct refusal refusal);
/* For role.c: the server's handler. Its context is the role. */
void role_route(struct request *request, void *context);
