/* The only builder of mutual-TLS connections. Both ends judge the other inside the handshake. */
#pragma once

#include "tls/identity.h"

struct mutual;

/* What a certificate says of its holder. */
struct claim {
    char session[128];
    enum role_id role;
    char manifest[HASH_SIZE];
};

/* False unless it has exactly one name, spiffe://<session>/<role>, and exactly one OU. */
MUST_CHECK bool claim_read(X509 *certificate, struct claim *claim);
/* Why `own` must refuse `peer`, or NULL. `callee` is the role that `own` dialled, or ROLE_NONE if it was called. */
const char *claim_refusal(const struct manifest *manifest, const struct claim *own, const struct claim *peer,
                          enum role_id callee);

/* Refuses files that are expired or were issued for another role or manifest. It holds the manifest. */
struct mutual *mutual_new(const struct manifest *manifest, enum role_id role, const json_t *files, struct error *error);
/*
 * For files that the launcher has just issued. Setting up OpenSSL is a third of a role's start, so this leaves it to
 * the first connection, which ends the process if the files are refused. Until then only mutual_accept, mutual_connect
 * and mutual_free may be called.
 */
struct mutual *mutual_defer(const struct manifest *manifest, enum role_id role, const json_t *files);
/* New connections use the new files. On failure nothing changes. */
MUST_CHECK bool mutual_reload(struct mutual *mutual, const json_t *files, struct error *error);
/* Of the role's own certificate, which an overlap may not be showing yet. */
time_t mutual_expiry(const struct mutual *mutual);
/* Whether it should be renewed: it is in the last third of its life, and has under ten days left. */
bool mutual_is_due(const struct mutual *mutual);
/* The role's own certificate and key, borrowed until the next reload. */
struct credential mutual_credential(const struct mutual *mutual);
void mutual_free(struct mutual *mutual);

/* The state for one connection, before its handshake. */
SSL *mutual_accept(struct mutual *mutual);
/* `label` (optional) travels as the TLS server name. A bridge names a command's profile with it. */
SSL *mutual_connect(struct mutual *mutual, enum role_id callee, const char *label);
/* The role that the peer's certificate claims: verified once the handshake has succeeded. */
enum role_id mutual_peer(const SSL *connection);
/* Why this end refused the peer's certificate, or NULL. */
const char *mutual_refusal(const SSL *connection);
