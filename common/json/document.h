/* JSON documents as policies and manifests need them: a strict reading, the canonical form, and its hash. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

#include <jansson.h>

DEFINE_AUTO(json_t, json_decref)

enum { HASH_SIZE = sizeof "sha256:" + 64 };
#define LARGEST_INTEGER 9007199254740991LL /* 2^53 - 1: JavaScript rounds larger ones */

/* NULL on failure, with the line, the column and the cause. The message never quotes the input. */
json_t *document_parse(const char *text, size_t length, struct error *error);
/* The same from a file, whose name starts each error. *unreadable (optional) tells a missing file from a bad one. */
json_t *document_load(const char *path, bool *unreadable, struct error *error);

/* Appends the canonical form. Fails, with the JSON path, on a fraction or an integer beyond 2^53 - 1. */
MUST_CHECK bool document_canonical(const json_t *value, struct buffer *canonical, struct error *error);
MUST_CHECK bool document_hash(const json_t *value, char hash[HASH_SIZE], struct error *error);
/* "sha256:" and the digest of some bytes. */
void hash_bytes(const void *data, size_t length, char hash[HASH_SIZE]);
bool hash_is_wellformed(const char *text);

/* Members of a validated object. Each accepts NULL for the object, and gives NULL, false or `absent` without one. */
const char *member_text(const json_t *object, const char *key);
bool member_flag(const json_t *object, const char *key);
json_int_t member_integer(const json_t *object, const char *key, json_int_t absent);
bool member_has(const json_t *object, const char *key, const char *text);
/* Whether a string of the list under `key` matches, by glob_name or glob_path. */
bool member_matches(const json_t *object, const char *key, bool (*match)(const char *, const char *),
                    const char *subject);
/* Appends the strings of the list under `key`. */
void member_list(const json_t *object, const char *key, struct list *texts);

/* A JSON string from any bytes: invalid UTF-8 becomes U+FFFD. json_text(NULL) is null. */
json_t *json_bytes(const char *data, size_t length);
json_t *json_text(const char *text);
json_t *json_list(const struct list *texts);
/* Prints the value, indented, and a newline on standard output. */
void json_print(const json_t *value);
