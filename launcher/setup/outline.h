/*
 * Splits a settings file into its settings, so that it can be written again with only some of them, and none of its
 * comments. It reads no more of a format than that takes: whatever it misreads is an unknown setting, and stays out.
 */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

/* A setting, or a section, mapping or element that holds some. It is written as `before`, `value` and `after`. */
struct entry_text {
    char *name;                   /* in lower case, with its parents' in front and dots between */
    const char *key;              /* its own part of that */
    char *before, *value, *after; /* `value` is NULL for one that holds others */
    size_t parent;                /* an index plus one, or 0 at the top */
    bool is_kept;                 /* for the caller to set */
};

struct settings_outline {
    struct entry_text *entries;
    size_t count;
};

/* `format` is npmrc, yarnrc, ini, properties, toml, yaml or xml. False if the text is not in it. */
bool settings_outline_read(struct settings_outline *outline, const char *format, const char *text);
/* Appends the kept settings, within their parents. */
void settings_outline_write(struct settings_outline *outline, struct buffer *text);
void settings_outline_free(struct settings_outline *outline);
