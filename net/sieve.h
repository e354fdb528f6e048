/*
 * Looks for known and formatted secrets in a request's text body, piece by piece, in bounded memory. It only decides.
 *
 * A body is text if its Content-Type says so (text, JSON, XML, YAML, a form, multipart), or if its first 1,024 bytes
 * hold no binary control character. It is read as it is, unescaped, and through one layer of base64. A Content-Encoding
 * is undone for the scan alone, and a body that cannot be read so is refused.
 *
 * The last 2 KiB of an unfinished line wait for the next piece. In a body of unknown length they go on after 40 ms, or
 * after 2 s if they end within a long word, so that a duplex stream does not stall.
 */
#pragma once

#include "filter/filter.h"
#include "http/headers.h"

struct sieve;

/* From now on the filter knows a secret that net has borrowed. */
void sieve_learn(struct filter *filter, const struct secret *secret);

struct sieve *sieve_new(struct filter *filter, const struct headers *headers);
/* How much to push at once; 0 once the body has turned out not to be text. */
size_t sieve_appetite(const struct sieve *sieve);
/* False, with a reason that completes "its body ...", if none of the piece may be sent. */
MUST_CHECK bool sieve_push(struct sieve *sieve, const char *data, size_t length, struct error *reason);
/* How many of the last bytes should wait for the next piece. */
size_t sieve_doubt(const struct sieve *sieve);
/* Whether the text stops in the middle of a long word. */
bool sieve_is_within_word(const struct sieve *sieve);
/* As sieve_push, for those last bytes, if they are to go without a next piece. */
MUST_CHECK bool sieve_settle(struct sieve *sieve, struct error *reason);
void sieve_free(struct sieve *sieve);
