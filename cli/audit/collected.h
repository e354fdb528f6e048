/*
 * Finds deployed roles' audit lines in what a log system prints: behind prefixes, among other text, and in pieces.
 *
 * An engine's time stamp or a role's message within a line is removed, but a message within the first 43 bytes or after
 * a space reads as damage. A line that journald split is joined, which with `-o cat` fails if two roles' split lines
 * overlap. Other text is skipped and counted. JSON around each line is not read.
 */
#pragma once

#include "json/document.h"

#include <stdio.h>

/* Whatever looks like an audit line. Nothing about it has been checked. */
struct collected_line {
    size_t at; /* the input's line on which it begins */
    const char *text;
    size_t length;
    json_t *object;
    bool repeats_member; /* readers would not agree on what it says */
};

struct collected_rest {
    size_t other;         /* lines that hold no audit line */
    size_t torn, torn_at; /* beginnings of audit lines that never end, and where the first is */
};

typedef void collected_visitor(const struct collected_line *line, void *context);

/* Reads any length in bounded memory. False, with errno, if the input cannot be read. */
MUST_CHECK bool collected_read(FILE *input, collected_visitor *visit, void *context, struct collected_rest *rest);
