/* The log that an audit command reads, and its lines in words. */
#pragma once

#include "base/options.h"
#include "cli/audit/runs.h"

struct log_source {
    const char *state, *workspace, *key_given, *identity; /* each optional */
    char *path;
    bool has_key;
    struct audit_public_key key;
    struct signers *signers; /* with `identity`: the log is that of deployed roles */
    struct log_verdict verdict;
    struct runs_verdict deployed;
};

/* clang-format off */
#define LOG_SOURCE_FLAGS(source) \
    {"state", .value = &(source).state}, {"workspace", .value = &(source).workspace}, \
    {"key", .value = &(source).key_given}, {"identity", .value = &(source).identity}
/* clang-format on */
#define LOG_SOURCE_USAGE "[FILE | --state DIR | --workspace DIR] [--key KEY | --identity DIR]"

/* Parses the options, and finds the key and the log: the one named, or else the state folder's latest. */
MUST_CHECK bool log_source_open(struct log_source *source, int argc, char **argv, const struct flag *flags,
                                struct error *error);
/* Visits every line, and sets `verdict`. */
MUST_CHECK bool log_source_read(struct log_source *source, log_visitor *visit, void *context, struct error *error);
json_t *log_source_verdict(const struct log_source *source);
void log_source_free(struct log_source *source);

#define AUTO_LOG_SOURCE CLEANUP(log_source_free) struct log_source

/* What a line says beyond its time, role and event: what it is about, and the rest. Neither is safe for a terminal. */
void line_in_words(const json_t *line, struct buffer *subject, struct buffer *details);
