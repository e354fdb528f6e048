/*
 * The inside of a sealed message: signed JSON that holds a secret.
 *
 * It has "v": 1, "kind": "pki.sgit.ai/message/v1", "to", "from", "at", "text", perhaps "expires", "subject" and
 * "files", and "sig": a base64 signature over the canonical JSON without "sig", plus a newline.
 */
#pragma once

#include "base/refusal.h"
#include "sealed/envelope.h"

#include <time.h>

enum { LETTER_USUAL_SECONDS = 24 * 3600, LETTER_MOST_SECONDS = 3650 * LETTER_USUAL_SECONDS };

/* Call first in a program that handles letters: from then on jansson overwrites whatever it frees. */
void letter_initialise(void);

struct letter_text {
    const char *text; /* UTF-8, at most LIMIT_SECRET_BYTES */
    size_t length;
    const char *subject; /* optional */
    time_t now;
    long seconds; /* until it expires; 0 for never */
};

MUST_CHECK bool letter_seal(const struct keyset *sender, const struct keyset *recipient,
                            const struct letter_text *draft, struct envelope *envelope, struct error *error);

/*
 * Checks the recipient, the sender, both signatures and the expiry, and returns the letter. On NULL, *rule is
 * "recipient", "senders", "signature", "decryption", "letter" or "expired". No error quotes what was encrypted.
 */
json_t *letter_open(const struct envelope *envelope, const struct keyset *recipient, const struct keyset *senders,
                    size_t sender_count, int64_t now, struct refusal *refusal);
/*
 * The secret of an opened letter: its file vault-key-<id>.txt if it has one, else its text. `name` (optional) chooses
 * among several such files. NULL on failure.
 */
struct secret *letter_secret(const json_t *letter, const char *name, struct error *error);

/* An ISO 8601 date, or date and time; without a zone it is UTC. */
MUST_CHECK bool letter_time(const char *text, int64_t *time);
