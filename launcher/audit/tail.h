/* The end of an existing audit log, and the gap that an interrupted write leaves there. */
#pragma once

#include "launcher/audit/chain.h"

/* The torn lines between a session's last whole line and the next session's start, which names them. */
struct gap {
    size_t bytes; /* with their newlines; a zeroed gap is empty */
    crypto_hash_sha256_state hash;
};

/* Whether a text begins as every audit line does, as far as it goes. */
bool gap_may_hold(const char *line, size_t length);
void gap_add_line(struct gap *gap, const char *line, size_t length);
/* The "gap" of a start line: {"bytes", "sha256"}. */
json_t *gap_describe(const struct gap *gap);

struct tail {
    unsigned char last_line[crypto_hash_sha256_BYTES]; /* the hash of the last whole one; zeros without one */
    struct gap gap;
    bool lacks_newline;
};

/* Refuses a file that ends with anything but an audit line and the beginnings of further ones. */
MUST_CHECK bool tail_read(const char *path, struct tail *tail, struct error *error);
