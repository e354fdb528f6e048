#include "sealed/keyset.h"

#include "base/memory.h"
#include "base/text.h"
#include "sealed/base64.h"

#include <openssl/err.h>
#include <stdio.h>
#include <string.h>

DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)
DEFINE_AUTO(ECDSA_SIG, ECDSA_SIG_free)

enum { RSA_BITS = 4096, HALF = SIGNATURE_BYTES / 2, DER_SIGNATURE_MOST = SIGNATURE_BYTES + 8 };

static void append_public_key(struct buffer *line, const EVP_PKEY *key)
{
    unsigned char *der = NULL;
    int length = i2d_PUBKEY(key, &der);
    base64_append(line, must(der), (size_t)length, BASE64URL);
    buffer_append_text(line, ".");
    OPENSSL_free(der);
}

static void set_fingerprint(struct keyset *keyset)
{
    unsigned char *der = NULL;
    int length = i2d_PUBKEY(keyset->signing, &der);
    char hash[HASH_SIZE];
    hash_bytes(must(der), (size_t)length, hash);
    snprintf(keyset->fingerprint, FINGERPRINT_SIZE, "%.*s", FINGERPRINT_SIZE - 1, hash);
    OPENSSL_free(der);
}

bool keyset_generate(const char *label, struct keyset *keyset, struct error *error)
{
    *keyset = (struct keyset){EVP_RSA_gen(RSA_BITS), EVP_EC_gen("P-256")};
    if (!keyset->encryption || !keyset->signing)
        return tls_fail(error, "cannot make the keys");
    AUTO_BUFFER line = {0};
    buffer_append_text(&line, "k1.");
    append_public_key(&line, keyset->encryption);
    append_public_key(&line, keyset->signing);
    base64_append(&line, label, strlen(label), BASE64URL);
    keyset->line = buffer_take(&line);
    set_fingerprint(keyset);
    return true;
}

static EVP_PKEY *parse_public_key(const char *text)
{
    AUTO_BUFFER der = {0};
    if (!base64_decode(text, BASE64URL, &der))
        return NULL;
    const unsigned char *at = (const unsigned char *)der.data;
    AUTO(EVP_PKEY) *key = d2i_PUBKEY(NULL, &at, (long)der.length);
    /* Encoding it again refuses trailing bytes, a second spelling, and the point at infinity. */
    unsigned char *again = NULL;
    bool is_exact = key && i2d_PUBKEY(key, &again) == (int)der.length && memcmp(again, der.data, der.length) == 0;
    OPENSSL_free(again);
    ERR_clear_error();
    return is_exact ? TAKE(key) : NULL;
}

static bool is_p256(const EVP_PKEY *key)
{
    char group[32];
    return key && EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, group, sizeof group, NULL) &&
           text_equal(group, SN_X9_62_prime256v1);
}

/* With the exponent 1, encryption would change nothing. */
static bool is_rsa4096(const EVP_PKEY *key)
{
    size_t exponent = 0;
    return key && EVP_PKEY_is_a(key, "RSA") && EVP_PKEY_get_bits(key) == RSA_BITS &&
           EVP_PKEY_get_size_t_param(key, "e", &exponent) && exponent == RSA_F4;
}

bool keyset_parse(const char *line, struct keyset *keyset, struct error *error)
{
    *keyset = (struct keyset){0};
    if (strlen(line) > LIMIT_K1_BYTES)
        return fail(error, "is longer than the limit of %zu bytes for a k1 line", LIMIT_K1_BYTES);
    AUTO_FREE char *copy = text_copy(line);
    char *rest = copy;
    const char *version = strsep(&rest, "."), *encryption = strsep(&rest, "."), *signing = strsep(&rest, ".");
    AUTO_BUFFER label = {0};
    if (!text_equal(version, "k1") || !base64_decode(rest, BASE64URL, &label))
        return fail(error, "is not one whole k1 line, as `sharness-ai keygen` and `kms public` print it");
    AUTO_KEYSET found = {parse_public_key(encryption), parse_public_key(signing)};
    if (!is_rsa4096(found.encryption))
        return fail(error, "the k1 line's encryption key is not RSA-4096 with the exponent 65537");
    if (!is_p256(found.signing))
        return fail(error, "the k1 line's signing key is not P-256");
    *keyset = (struct keyset){TAKE(found.encryption), TAKE(found.signing), .line = text_copy(line)};
    set_fingerprint(keyset);
    return true;
}

void keyset_free(struct keyset *keyset)
{
    EVP_PKEY_free(keyset->encryption);
    EVP_PKEY_free(keyset->signing);
    free(keyset->line);
    *keyset = (struct keyset){0};
}

bool keyset_sign(const struct keyset *keyset, const void *data, size_t length, unsigned char signature[SIGNATURE_BYTES],
                 struct error *error)
{
    AUTO(EVP_MD_CTX) *context = must(EVP_MD_CTX_new());
    unsigned char der[DER_SIGNATURE_MOST];
    size_t der_length = sizeof der;
    if (EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, keyset->signing) != 1 ||
        EVP_DigestSign(context, der, &der_length, data, length) != 1)
        return tls_fail(error, "cannot sign");
    AUTO(ECDSA_SIG) *pair = must(d2i_ECDSA_SIG(NULL, &(const unsigned char *){der}, (long)der_length));
    BN_bn2binpad(ECDSA_SIG_get0_r(pair), signature, HALF);
    BN_bn2binpad(ECDSA_SIG_get0_s(pair), signature + HALF, HALF);
    return true;
}

bool keyset_has_signed(const struct keyset *keyset, const void *data, size_t length, const struct buffer *signature)
{
    if (signature->length != SIGNATURE_BYTES)
        return false;
    const unsigned char *raw = (const unsigned char *)signature->data;
    AUTO(ECDSA_SIG) *pair = must(ECDSA_SIG_new());
    ECDSA_SIG_set0(pair, must(BN_bin2bn(raw, HALF, NULL)), must(BN_bin2bn(raw + HALF, HALF, NULL)));
    unsigned char der[DER_SIGNATURE_MOST];
    int der_length = i2d_ECDSA_SIG(pair, &(unsigned char *){der});
    AUTO(EVP_MD_CTX) *context = must(EVP_MD_CTX_new());
    bool is_valid = der_length > 0 && EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, keyset->signing) == 1 &&
                    EVP_DigestVerify(context, der, (size_t)der_length, data, length) == 1;
    ERR_clear_error();
    return is_valid;
}
