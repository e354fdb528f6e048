/*
 * An identity of the sealed format: an RSA-4096 encryption key and a P-256 signing key, public or private.
 *
 * The exponent is 65537. The public line is k1.<encryption SPKI>.<signing SPKI>.<label>, each part base64url. The
 * fingerprint is "sha256:" and the first 16 hex digits of the SHA-256 of the signing key's SPKI DER.
 */
#pragma once

#include "base/bounds.h"
#include "base/secret.h"
#include "tls/certificate.h"

#define LIMIT_K1_BYTES (4 * KIB)
#define LIMIT_LABEL_BYTES 200

enum { FINGERPRINT_DIGITS = 16, FINGERPRINT_SIZE = sizeof "sha256:" + FINGERPRINT_DIGITS, SIGNATURE_BYTES = 64 };

/* The first line of a private key file. */
#define KEYSET_HEADING "sharness-identity 1"

struct keyset {
    EVP_PKEY *encryption, *signing;
    char fingerprint[FINGERPRINT_SIZE]; /* of the signing key */
    char *line;                         /* k1.… */
};

/* Takes a second or more. */
MUST_CHECK bool keyset_generate(const char *label, struct keyset *keyset, struct error *error);
/* From exactly one k1 line. */
MUST_CHECK bool keyset_parse(const char *line, struct keyset *keyset, struct error *error);
void keyset_free(struct keyset *keyset);

/* ECDSA with SHA-256, as raw r‖s. */
MUST_CHECK bool keyset_sign(const struct keyset *keyset, const void *data, size_t length,
                            unsigned char signature[SIGNATURE_BYTES], struct error *error);
MUST_CHECK bool keyset_has_signed(const struct keyset *keyset, const void *data, size_t length,
                                  const struct buffer *signature);

/* The private form, as text: "sharness-identity 1", the k1 line, and both keys as PKCS #8 PEM. NULL on failure. */
struct secret *keyset_export(const struct keyset *keyset, struct error *error);
MUST_CHECK bool keyset_import(const void *text, size_t length, struct keyset *keyset, struct error *error);

/* Where `keygen` puts the person's identity unless told otherwise. The caller frees it. */
char *keyset_default_path(void);
/* From a file in the private form; NULL stands for the default path. */
MUST_CHECK bool keyset_load_private(const char *path, struct keyset *keyset, struct error *error);
/* From a file that holds a k1 line, with any white space. */
MUST_CHECK bool keyset_load_public(const char *path, struct keyset *keyset, struct error *error);

#define AUTO_KEYSET CLEANUP(keyset_free) struct keyset
