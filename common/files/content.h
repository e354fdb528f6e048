/*
 * What a write would bring into a file: secrets that the file did not hold, and placeholders. Memory use is bounded.
 *
 * It reads UTF-8, and UTF-16 as Windows saves it. A rename keeps a file's secrets, unless it takes them out of
 * allow_secrets.
 */
#pragma once

#include "filter/filter.h"

#include <sys/types.h>

/* The secrets and placeholders of some earlier files. They are read only if a question needs them. Zeroed is empty. */
struct known {
    int *unread;
    size_t unread_count;
    json_t *values; /* placeholder: the secret; or null for a placeholder that stood in a file as plain text */
};

/* Takes over the descriptor. A negative one is ignored. */
void known_add(struct known *known, int fd);
void known_free(struct known *known);

struct content_verdict {
    enum { CONTENT_UNREADABLE, CONTENT_SECRET, CONTENT_PLACEHOLDER, CONTENT_RESTORE, CONTENT_CLEAN } kind;
    char placeholder[160]; /* of the new secret, or the one that cannot be restored */
};

struct content_question {
    struct filter *filter;
    struct known *known;
    bool any_secret; /* only placeholders are judged */
    /* For a file that is still being written: only what reaches into this range, and a secret may be cut short. */
    off_t start, end;
};

/* Whether it starts with the mark of UTF-16 as Windows saves it. Agents read and write such a file as text. */
bool content_is_wide(int fd);
/* Reads the earlier files now, and returns their `values`. One that cannot be read vouches for nothing. */
json_t *known_values(const struct content_question *question);
/* With `end` 0 it judges the whole file. CONTENT_RESTORE means that content_restore must make the real content. */
struct content_verdict content_judge(const struct content_question *question, int fd);
/* Whether the file has neither a secret nor a placeholder. */
bool content_is_clean(struct filter *filter, int fd);
/* The same for `data` with what precedes it, were it to follow the file's first `size` bytes. False for UTF-16. */
bool content_is_harmless(struct filter *filter, int fd, off_t size, const char *data, size_t length);
/* Copies `fd` to `restored`, with each known placeholder replaced by its secret. Sets errno. */
MUST_CHECK bool content_restore(const struct content_question *question, int fd, int restored);

#define AUTO_KNOWN CLEANUP(known_free) struct known
