/* The built-in rules, as compile_rules.c writes them from rules.txt. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum check { CHECK_NONE, CHECK_FORMAT, CHECK_RANDOM, CHECK_PASSWORD, CHECK_PEM };

struct rule {
    const char *kind, *pattern;
    enum check check;
    bool starts_earlier; /* the match may begin before the keyword */
};

/* The database reports a keyword by its index. */
struct keyword {
    int rule;
    unsigned length;
};

enum { LIMIT_BUILTIN_RULES = 192 };

extern const struct rule builtin_rules[];
extern const size_t builtin_rule_count;
extern const struct keyword builtin_keywords[];
/* A serialised Hyperscan database of the keywords. */
extern const unsigned char builtin_database[];
extern const size_t builtin_database_size;
