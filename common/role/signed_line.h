/*
 * A deployed role's audit line, format 1. A run is one life of a role's process. Each line ends with
 *   "format", "session", "run": a random id, "cert": certificate_id of the signer, "n": its number in the run, from 1
 *   "prev": the SHA-256 of the run's line before it, without the newline; zeros on the first
 *   "sig": ECDSA with SHA-256 by the role's own key, as DER in hex, over all of the line before ,"sig"
 * What TLS signs with that key begins with 64 spaces, so neither signature can pass for the other.
 *
 * A line is printable ASCII. A space after a time, and past 4 KiB each space and '<', is a JSON escape too, so that a
 * log system neither hides nor alters it. A run's chain goes on across a renewal, and closes with an "end" line.
 */
#pragma once

#include "base/bounds.h"
#include "tls/mutual.h"

#include <sodium.h>

#define SIGNED_LINE_SIGNATURE ",\"sig\":\""
/*
 * Past this offset a line has no space and no '<': journald splits a long line, and strips those from the pieces.
 * Nor has it a space after a time, so that a reader can remove the time stamps that a container engine puts into it.
 */
#define SIGNED_LINE_PLAIN_BYTES (4 * KIB)
/* An escape is at most six times as long as its character. */
#define LIMIT_SIGNED_LINE_BYTES (6 * LIMIT_AUDIT_LINE_BYTES + KIB)
enum { SIGNED_LINE_FORMAT = 1, SIGNED_LINE_SIGNATURE_BYTES = 72, RUN_ID_SIZE = 17 };

/* A zeroed one starts a run. */
struct run_chain {
    EVP_PKEY *key;
    struct claim claim;
    char certificate[CERTIFICATE_ID_SIZE], run[RUN_ID_SIZE];
    json_int_t count;
    unsigned char previous[crypto_hash_sha256_BYTES];
};

/* Later lines are signed with this. The chain keeps its own reference to the key. */
void run_chain_use(struct run_chain *chain, struct credential signer);
/* Adds the chain's members to `line`. Returns its signed text, which is printable ASCII. Aborts if it cannot sign. */
char *run_chain_sign(struct run_chain *chain, json_t *line);
