/* The built-in rules and words, as compile_rules.c writes them from the files in rules/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How a match is judged (see value.h) or, from CHECK_PEM on, which reader takes over where it ends. */
enum check {
    CHECK_NONE,
    CHECK_FORMAT,
    CHECK_RANDOM,
    CHECK_PASSWORD,
    CHECK_OPAQUE,
    CHECK_CHOSEN,
    CHECK_SPELT,
    CHECK_WORD,
    CHECK_ENCODED,
    CHECK_PEM,
    CHECK_ESCAPES,
    CHECK_PLACEHOLDER,
    CHECK_ASSIGNMENT,
    CHECK_KUBERNETES,
    CHECK_TERRAFORM,
};

/* The others get only the text that GROUP_FIRST leaves, so that a new rule changes no placeholder. */
enum group { GROUP_FIRST, GROUP_FORMAT, GROUP_CONTEXT };

struct rule {
    const char *kind, *pattern;
    enum check check;
    enum group group;
    bool starts_earlier; /* the match may begin before the keyword */
    bool repeats;        /* it is tried again where its match ends */
    bool looks_ahead;    /* the two lines after the secret decide */
};

/* The database reports a keyword by its index. */
struct keyword {
    int rule;
    unsigned length;
};

/* What a word says of the name that it is in; rules/names.txt explains each. */
enum role {
    ROLE_PASSWORD = 1 << 0,
    ROLE_SECRET = 1 << 1,
    ROLE_TOKEN = 1 << 2,
    ROLE_KEY = 1 << 3,
    ROLE_VENDOR = 1 << 4,
    ROLE_OWNER = 1 << 5,
    ROLE_ENDING = 1 << 6,
    ROLE_HARMLESS = 1 << 7,
    ROLE_ABOUT = 1 << 8,
    ROLE_VARIANT = 1 << 9,
    ROLE_FILLER = 1 << 10,
};

struct word {
    const char *text;
    unsigned length, roles;
};

enum { WORD_SLOTS = 2048 };

/* Where the search for a word begins. */
static inline size_t word_slot(const char *word, size_t length)
{
    return (length * 1571 + word[0] * 331UL + word[length / 2] * 47UL + word[length - 1] * 3UL) % WORD_SLOTS;
}

enum { LIMIT_BUILTIN_RULES = 288 };

extern const struct rule builtin_rules[];
extern const size_t builtin_rule_count;
extern const struct keyword builtin_keywords[];
/* A hash table: a word is in its slot, or in the next that was free. */
extern const struct word builtin_words[WORD_SLOTS];
/* A serialised Hyperscan database of the keywords. */
extern const unsigned char builtin_database[];
extern const size_t builtin_database_size;
