/*
 * A session's known values, as keyed hashes in memory that its programs share. The launcher makes the table, the
 * watchers add to it, and the roles can only read it. Whatever it holds, a lookup stays within it.
 */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

#define LIMIT_KNOWN_VALUES 4096
#define LIMIT_KNOWN_BYTES 4096 /* of one value */
#define SHORTEST_KNOWN 6
#define LONGEST_FORM ((size_t)LIMIT_KNOWN_BYTES / 2 * 3) /* a value in base64 */

enum { GRAM_BITS = 18, HINT_BITS = 20, SLOT_BITS = 18 };

struct value_table {
    unsigned char filter_key[32], hash_key[16];
    uint64_t multipliers[2];
    _Atomic uint32_t count, stray_count;
    _Atomic uint32_t readers;              /* how many syncers have files yet to read: see workspace/sync/originals.c */
    _Atomic uint8_t grams[1 << GRAM_BITS]; /* this and the next are the sieves of table.c */
    _Atomic uint64_t hints[(1 << HINT_BITS) / 64];
    _Atomic uint64_t slots[1 << SLOT_BITS]; /* a set: each value's hash, and the hash of its start with its length */
};

/* A file in memory that holds an empty table, or -1. */
int value_table_new(const unsigned char *filter_key, struct error *error);
/* From now on, only those who have mapped it can add to it. */
MUST_CHECK bool value_table_seal(int fd, struct error *error);
/* For the rest of the process and its forks. It closes the file. NULL on failure. */
struct value_table *value_table_map(int fd, bool adds, struct error *error);

/* Adds a value, as it is and in base64. One that is too short or too long is passed over. False if it is full. */
MUST_CHECK bool value_table_add(struct value_table *table, const char *value, size_t length);

/* For the syncers of a session's folders: some file was given this placeholder, and never held its secret. */
void value_table_note_stray(struct value_table *table, const char *placeholder);
bool value_table_has_stray(const struct value_table *table, const char *placeholder);

typedef void value_visitor(void *context, size_t start, size_t end);
/* Visits the longest value at each place from about `from` to about `to`. Adjoining ranges miss none, and share a few.
 */
void value_table_search(const struct value_table *table, const char *text, size_t length, size_t from, size_t to,
                        value_visitor *visit, void *context);
/* The first place where a value may start that is longer than the rest of the text; or `length`. */
size_t value_table_unfinished(const struct value_table *table, const char *text, size_t length);
