/*
 * The child that issues a session's identities and composes its CA stores, while the launcher prepares the rest.
 * The CA's key is never in the launcher's memory, nor is a role's, so no later fork inherits one.
 */
#pragma once

#include "launcher/session/session.h"
#include "launcher/session/trust_stores.h"

struct issuer {
    pid_t pid;
    int channel;
};

/* Once the session has its folder. */
MUST_CHECK bool issuer_start(struct issuer *issuer, const struct session *session, struct error *error);
/* Waits for them, and sets session->identities and, if the manifest has net, info.trust. */
MUST_CHECK bool issuer_take_identities(struct issuer *issuer, struct session *session, struct error *error);
/* After that. `stores` is zeroed, and stays so without net. */
MUST_CHECK bool issuer_take_stores(struct issuer *issuer, struct stores *stores, struct error *error);
/* Waits for its end. */
void issuer_end(struct issuer *issuer);
