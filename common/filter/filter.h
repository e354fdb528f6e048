/*
 * The secret scanner. Its result depends only on the text, the rules, the values and the key. Use it from one thread.
 *
 * Vectorscan or Hyperscan finds every rule's keywords in one pass. A rule's PCRE2 pattern runs only where its keyword
 * is, over a bounded stretch, so the cost stays linear. A tag is the first 8 hex digits of the value's keyed BLAKE2b.
 *
 * Of a private key the body goes, and the BEGIN and END lines stay. Its lines may be numbered, indented, quoted,
 * escaped, in a diff or cut short. A secret has the same tag in a numbered listing, coloured or plain.
 */
#pragma once

#include "base/secret.h"
#include "manifest/manifest.h"

struct filter;
struct value_table;

/* The built-in rules, with the manifest's (optional) own rules and allowed values. `key` is 32 bytes. */
struct filter *filter_new(const struct manifest *manifest, const unsigned char *key, struct error *error);
/*
 * Also matches this exact value, under the name `kind`. True if that changed the rules. Add it at each use: beyond
 * LIMIT_EXACT_VALUES, the one that was added longest ago is forgotten.
 */
bool filter_add_exact(struct filter *filter, const char *kind, const struct secret *value);
/* Also matches the table's values, those that are added later too. The table must outlive the filter. */
void filter_use_table(struct filter *filter, const struct value_table *table);
/* How many those are. It only grows. */
size_t filter_known_count(const struct filter *filter);
/* Whether a placeholder that the app wrote now might be one whose secret the session cannot yet put back. */
bool filter_awaits_originals(const struct filter *filter);
/* The same rules for searches in one other thread. It is the filter's, and holds until that is next changed. */
struct filter *filter_twin(struct filter *filter);
/* Accepts NULL. */
void filter_free(struct filter *filter);

#define KIND_KNOWN "known-value" /* of a value of the table that no rule names */

struct finding {
    size_t start, end; /* of the secret alone */
    const char *kind;  /* lives as long as the filter */
    bool is_known;     /* it holds one of the table's values, whichever rule names it */
};

/* Sets *findings (the caller frees it) to the secrets in order, none overlapping, and returns their number. */
size_t filter_find(struct filter *filter, const char *text, size_t length, struct finding **findings);
/* The same for the value of a JSON member, whose name is its context. Both are given decoded. */
size_t filter_find_member(struct filter *filter, const char *name, size_t name_length, const char *value, size_t length,
                          struct finding **findings);
/* Whether a kind is a guess from a value's surroundings, as "password" is, and not from its own format. */
bool filter_kind_is_by_context(const char *kind);
/* Appends the text with each secret replaced, and returns their number. */
size_t filter_replace(struct filter *filter, const char *text, size_t length, struct buffer *filtered);
/* Appends [filtered:<kind>:<tag>] for a finding in `text`. */
void filter_placeholder(const struct filter *filter, const char *text, const struct finding *finding,
                        struct buffer *placeholder);
/* The first placeholder in the text, and its length; or NULL. */
const char *placeholder_find(const char *text, size_t length, size_t *placeholder_length);

/* Filters text that arrives in pieces, in bounded memory. Each call appends what is now safe to pass on. */
struct filter_stream;

struct filter_stream *filter_stream_new(struct filter *filter);
void filter_stream_push(struct filter_stream *stream, const char *data, size_t length, struct buffer *filtered);
/* The writer has paused: passes on all but what may be the start of a secret, so that a prompt appears. */
void filter_stream_pause(struct filter_stream *stream, struct buffer *filtered);
void filter_stream_finish(struct filter_stream *stream, struct buffer *filtered);
/* How many secrets it has replaced. */
size_t filter_stream_count(const struct filter_stream *stream);
/* Accepts NULL. */
void filter_stream_free(struct filter_stream *stream);
