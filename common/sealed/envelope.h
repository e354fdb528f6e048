/*
 * The outside of a sealed message: m1.<recipient>.<wrapped key>.<iv>.<ciphertext>.<signature>.<sender>
 *
 * The format is sgit's; tests/data/sealed-vectors.json has values made by its code. The recipient and the sender are
 * the 16 digits of their fingerprints, and the rest is unpadded base64url: a 32-byte key under RSA-OAEP with SHA-256, a
 * 12-byte IV, AES-256-GCM with its tag appended (see letter.h), and the sender's signature over that (see keyset.h).
 *
 * A link is ENVELOPE_LINK and the code; nothing is fetched. A QR object has exactly "v": 1, "kind": QR_KIND, "to",
 * "from" and "code".
 */
#pragma once

#include "sealed/keyset.h"

#define LIMIT_SEALED_BYTES (512 * KIB)
#define LIMIT_QR_CHARACTERS 3000
#define QR_KIND "pki.sgit.ai/qr/sealed/v1"
#define ENVELOPE_LINK "https://pki.sgit.ai/m/#"

struct envelope {
    char to[FINGERPRINT_SIZE], from[FINGERPRINT_SIZE];
    struct buffer wrapped_key, iv, ciphertext, signature;
};

/* From a code, a link or a QR object, as pasted. It checks the form alone, and never quotes the text. */
MUST_CHECK bool envelope_parse(const char *text, size_t length, struct envelope *envelope, struct error *error);
/* The m1 code. The caller frees it. */
char *envelope_code(const struct envelope *envelope);
/* The QR object on one line, or NULL if it would be too long. The caller frees it. */
char *envelope_qr(const struct envelope *envelope, struct error *error);

MUST_CHECK bool envelope_seal(const struct keyset *sender, const struct keyset *recipient,
                              const struct buffer *plaintext, struct envelope *envelope, struct error *error);
/* NULL on any failure: they all take the same steps, and cannot be told apart. It does not check the signature. */
struct secret *envelope_decrypt(const struct envelope *envelope, const struct keyset *recipient);
void envelope_free(struct envelope *envelope);

#define AUTO_ENVELOPE CLEANUP(envelope_free) struct envelope
