#include "kms/vault.h"

#include "base/text.h"

#include <openssl/evp.h>
#include <sodium.h>
#include <string.h>

#define PREFIX "sgit_private_vault_"

enum { VAULT_ID_LEAST = 4, ROUNDS = 600000, KEY_BYTES = VAULT_KEY_DIGITS / 2 };

bool vault_parse(const char *text, size_t length, struct vault_key *key)
{
    const char *end = text + length, *colon = memrchr(text, ':', length);
    if (length >= strlen(PREFIX) && memcmp(text, PREFIX, strlen(PREFIX)) == 0)
        text += strlen(PREFIX);
    size_t id_length = colon ? (size_t)(end - colon - 1) : 0;
    if (id_length < VAULT_ID_LEAST || id_length > VAULT_ID_MOST || colon == text)
        return false;
    *key = (struct vault_key){text, (size_t)(colon - text)};
    memcpy(key->id, colon + 1, id_length);
    return strspn(key->id, "abcdefghijklmnopqrstuvwxyz0123456789") == id_length;
}

static bool derive(const struct vault_key *key, const char *purpose, unsigned char *digits)
{
    AUTO_FREE char *salt = text_format("sg-vault-v1:%s%s", purpose, key->id);
    AUTO_SECRET *derived = secret_new(KEY_BYTES);
    return PKCS5_PBKDF2_HMAC(key->passphrase, (int)key->passphrase_length, (const unsigned char *)salt,
                             (int)strlen(salt), ROUNDS, EVP_sha256(), KEY_BYTES, secret_bytes(derived)) &&
           sodium_bin2hex((char *)digits, VAULT_KEY_DIGITS + 1, secret_bytes(derived), KEY_BYTES);
}

struct secret *vault_derive(const struct vault_key *key)
{
    AUTO_SECRET *both = secret_new(2 * VAULT_KEY_DIGITS);
    return derive(key, "", secret_bytes(both)) && derive(key, "write:", secret_bytes(both) + VAULT_KEY_DIGITS)
               ? TAKE(both)
               : NULL;
}
