#include "launcher/audit/chain.h"

#include "base/text.h"

#include <string.h>

#define SIGNATURE_KEY ",\"sig\":\""
#define SIGNATURE_END "\"}"
enum { SIGNATURE_DIGITS = 2 * crypto_sign_BYTES };

static void close_line(struct chain *chain)
{
    buffer_append_text(&chain->lines, "}\n");
    crypto_hash_sha256(chain->previous, (const unsigned char *)chain->lines.data + chain->open_line,
                       chain->lines.length - chain->open_line - 1);
}

void chain_add(struct chain *chain, const char *object)
{
    if (chain->lines.length && chain->lines.data[chain->lines.length - 1] != '\n')
        close_line(chain);
    char previous[CHAIN_HEX_SIZE];
    sodium_bin2hex(previous, sizeof previous, chain->previous, sizeof chain->previous);
    chain->open_line = chain->lines.length;
    buffer_append(&chain->lines, object, strlen(object) - 1);
    buffer_printf(&chain->lines, ",\"n\":%lld,\"prev\":\"%s\"", ++chain->count, previous);
}

void chain_sign(struct chain *chain, const struct secret *key)
{
    unsigned char digest[crypto_hash_sha256_BYTES], signature[crypto_sign_BYTES];
    char digits[SIGNATURE_DIGITS + 1];
    crypto_hash_sha256(digest, (const unsigned char *)chain->lines.data + chain->open_line,
                       chain->lines.length - chain->open_line);
    crypto_sign_detached(signature, NULL, digest, sizeof digest, secret_bytes(key));
    buffer_printf(&chain->lines, SIGNATURE_KEY "%s\"",
                  sodium_bin2hex(digits, sizeof digits, signature, sizeof signature));
    close_line(chain);
}

enum line_signature chain_signature(const char *line, size_t length, const struct audit_public_key *public)
{
    size_t tail = strlen(SIGNATURE_KEY) + SIGNATURE_DIGITS + strlen(SIGNATURE_END);
    if (length < tail || memcmp(line + length - tail, SIGNATURE_KEY, strlen(SIGNATURE_KEY)) != 0)
        return LINE_UNSIGNED;
    /* One spelling only, or the last line could be changed unseen. */
    const char *digits = line + length - tail + strlen(SIGNATURE_KEY);
    AUTO_FREE char *rest = text_slice(digits, SIGNATURE_DIGITS + strlen(SIGNATURE_END));
    if (strspn(rest, "0123456789abcdef") != SIGNATURE_DIGITS || !text_equal(rest + SIGNATURE_DIGITS, SIGNATURE_END))
        return LINE_FORGED;
    unsigned char digest[crypto_hash_sha256_BYTES], signature[crypto_sign_BYTES];
    crypto_hash_sha256(digest, (const unsigned char *)line, length - tail);
    bool valid = sodium_hex2bin(signature, sizeof signature, digits, SIGNATURE_DIGITS, NULL, NULL, NULL) == 0 &&
                 crypto_sign_verify_detached(signature, digest, sizeof digest, public->bytes) == 0;
    return valid ? LINE_SIGNED : LINE_FORGED;
}

bool chain_is_event(const json_t *line, const char *event)
{
    return text_equal(member_text(line, "role"), "launcher") && text_equal(member_text(line, "event"), event);
}
