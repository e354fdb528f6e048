/* sharness.kms: the only place where secrets rest. */
#pragma once

#include "kms/handover.h"
#include "kms/nonces.h"
#include "kms/renewal.h"
#include "role/role.h"

/* The role's context. */
struct kms {
    struct list given;    /* --secret NAME=SOURCE */
    struct list renewers; /* --renewer NAME=fd:N, from the launcher */
    const char *state;
    struct store store;
    struct nonces nonces[ROLE_COUNT];
    struct handover handover;
};

extern const struct route kms_routes[];

/* given.c: opens the sources of --secret before the sandbox closes, and reads them inside it. */
MUST_CHECK bool given_open(struct store *store, const struct list *arguments, bool are_renewers, struct error *error);
MUST_CHECK bool given_read(struct role *role, struct error *error);
/* Reads one listed secret, at the start or at a reload. */
MUST_CHECK bool given_take(struct role *role, const char *name, int fd, struct error *error);

/* release.c: POST /v0/unwrap and GET /v0/generation. */
void release_generation(struct role *role, struct request *request);
void release_unwrap(struct role *role, struct request *request, const json_t *body);

/* import.c: POST /v0/import. */
void import_message(struct role *role, struct request *request, const json_t *body);

/* operator.c: GET /v0/identity, GET /v0/secrets, POST /v0/seal_to and POST /v0/destroy. */
void operator_identity(struct role *role, struct request *request);
void operator_secrets(struct role *role, struct request *request);
void operator_seal_to(struct role *role, struct request *request, const json_t *body);
void operator_destroy(struct role *role, struct request *request, const json_t *body);
