/* sharness.net: the role's state and its routes. */
#pragma once

#include "role/questions.h"

#include <sys/queue.h>

struct net {
    const char *state; /* --state, or NULL */
    struct upstream *upstream;
    struct keys *keys;
    struct scrub_history *histories; /* for each of the manifest's secrets, in their order */
    struct intercept *intercept;
    struct questions *questions;
    LIST_HEAD(, forward) forwards;
    LIST_HEAD(, tunnel) tunnels;
    size_t stream_count; /* of HTTP/2, over all connections */
    size_t learned_rows; /* of the first manifest, whose secrets the filter knows */
    bool has_explained_login;
};

extern const struct route net_routes[];

/* CONNECT. */
void tunnel_open(struct role *role, struct request *request);
/* A request inside a tunnel, or one with an absolute URL. */
void proxy_request(struct role *role, struct request *request);

/* POST /v0/fetch. */
extern const struct shape shape_fetch;
void fetch_post(struct role *role, struct request *request, const json_t *body);
