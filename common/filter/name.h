/*
 * What a name says of its value, from the words in rules/names.txt.
 *
 * A value does not look generated if half of its neighbouring characters are common English pairs. Unquoted calls,
 * members, paths and versions are left alone. A value may start up to 1,024 bytes after its name or command does.
 */
#pragma once

#include "filter/rules.h"

enum { LONGEST_NAME = 96 };

struct name {
    const char *kind; /* of its value; NULL if it names no secret */
    enum check check; /* the least that the value must pass: CHECK_CHOSEN, CHECK_RANDOM or CHECK_OPAQUE */
    bool is_plain;    /* it says "password" in full, which has no other meaning */
};

/* Words end at anything but a letter, and before the "K" of "apiKey" and of "APIKey". A letter precedes `at`. */
bool name_word_ends(const char *text, size_t at, size_t length);
/* A name over LONGEST_NAME bytes names nothing. */
struct name name_read(const char *text, size_t length);
/* Whether this very string is one that name_read gives. */
bool name_gives_kind(const char *kind);
/* Whether each of its words is a term or a filler, as in "new_password2" and "my-secret". */
bool name_is_filler(const char *text, size_t length);
/* Whether one of its words is. */
bool name_has_filler(const char *text, size_t length);
