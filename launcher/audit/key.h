/* The person's audit key: Ed25519, kept in the config folder, which no sandbox sees. */
#pragma once

#include "base/secret.h"

#include <sodium.h>

struct audit_public_key {
    unsigned char bytes[crypto_sign_PUBLICKEYBYTES];
};
enum { AUDIT_KEY_TEXT_SIZE = sizeof "ed25519:" + (size_t)2 * crypto_sign_PUBLICKEYBYTES };

/* The signing key, which is made on first use together with audit.pub. NULL on failure. */
struct secret *audit_key_open(struct audit_public_key *public, struct error *error);
/* The same, with another folder, which must exist, in place of the config folder. */
struct secret *audit_key_open_in(const char *config, struct audit_public_key *public, struct error *error);
/* `given` is a key's text or a file that holds it; NULL means the person's own audit.pub. */
MUST_CHECK bool audit_key_public(const char *given, struct audit_public_key *public, struct error *error);
void audit_key_format(const struct audit_public_key *public, char text[AUDIT_KEY_TEXT_SIZE]);
