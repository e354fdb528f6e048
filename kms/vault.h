/*
 * sgit's vault keys, `<passphrase>:<vault id>`, and the two keys that are derived from one.
 *
 * Each is 32 bytes of PBKDF2-HMAC-SHA256 with 600,000 rounds, salted with sg-vault-v1:<id> or sg-vault-v1:write:<id>.
 */
#pragma once

#include "base/secret.h"

enum { VAULT_ID_MOST = 24, VAULT_KEY_DIGITS = 64 };

struct vault_key {
    const char *passphrase; /* points into the parsed text */
    size_t passphrase_length;
    char id[VAULT_ID_MOST + 1];
};

/* False if the text does not have a vault key's form. */
MUST_CHECK bool vault_parse(const char *text, size_t length, struct vault_key *key);
/* The read key and then the write key, each as VAULT_KEY_DIGITS hex digits. Slow by design. NULL on failure. */
struct secret *vault_derive(const struct vault_key *key);
