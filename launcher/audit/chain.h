/*
 * The audit log's format, version 1. Each line is one JSON object that ends with
 *   "n": its number within the session, from 1
 *   "prev": the SHA-256 of the line before it in the file, without the newline; zeros on the first
 *   "sig": on the last line of each write, Ed25519 over the SHA-256 of all of the line before ,"sig"
 * A signature so covers every earlier line. Only the launcher's "start" and "end" events open and close a session.
 * A start line that follows a torn write has a "gap" (see tail.h), and its "prev" is of the last whole line.
 */
#pragma once

#include "base/bounds.h"
#include "launcher/audit/key.h"
#include "json/document.h"

enum { AUDIT_FORMAT = 1, CHAIN_HEX_SIZE = 2 * crypto_hash_sha256_BYTES + 1 };
/* A role's longest line, and room for the chain's fields. */
#define LIMIT_CHAINED_LINE_BYTES (LIMIT_AUDIT_LINE_BYTES + KIB)

/* A zeroed chain starts a file. */
struct chain {
    json_int_t count;
    unsigned char previous[crypto_hash_sha256_BYTES];
    struct buffer lines; /* not yet written; the last one has no closing brace until the next call */
    size_t open_line;    /* where that one starts */
};

/* `object` is the compact text of an object that has members, none of them the chain's. */
void chain_add(struct chain *chain, const char *object);
/* Signs and closes the last line, after which `lines` may be written and consumed. It must not be empty. */
void chain_sign(struct chain *chain, const struct secret *key);

enum line_signature { LINE_FORGED, LINE_UNSIGNED, LINE_SIGNED };
/* Judges a line, without its newline. */
enum line_signature chain_signature(const char *line, size_t length, const struct audit_public_key *public);
/* Whether a line is the launcher's event of that name. */
bool chain_is_event(const json_t *line, const char *event);
