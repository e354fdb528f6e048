/*
 * sharness.kms: the only place where secrets rest.
 *
 * It holds only the names that the manifest lists, and declines any file or port that its policy grants: its root
 * folder is empty. It leaves no core dump and cannot be traced by its user. A value is read once kms is confined, less
 * a byte-order mark and one line ending. One that is empty, UTF-16, or holds another line or a control character is
 * refused, because every use is in an HTTP header; in a JSON object, breaks and tabs between tokens become spaces.
 *
 * The operator's routes:
 *   GET /v0/identity                                   {"k1", "fingerprint"}; the identity is made on first use
 *   GET /v0/secrets                                    {"secrets": [{"name", "kind", "held", "memory", "uses"}]}
 *   POST /v0/import    {"code", "name"?}               {"name", "from", "replaced"}
 *   POST /v0/seal_to   {"name", "to", "expires_s"?}    {"code", "from"}; "to" and "from" are k1 lines; 0 is never
 *   POST /v0/destroy   {"name"} or {"all": true}       {"destroyed", "identity"}
 * A refused import's rule is one of letter_open's, with "kms.senders" for "senders"; or "format", "replayed", "value",
 * "kms.secrets" or "kms.vaults".
 */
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
