/* What the files of this folder share. Others use filter.h. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8

#include "base/bounds.h"
#include "filter/filter.h"
#include "filter/name.h"
#include "filter/rules.h"

#include <hs_common.h>
#include <hs_runtime.h>
#include <pcre2.h>

#define LIMIT_MATCH_BYTES (16 * KIB)    /* how far one pattern, or one private key, may reach */
#define LIMIT_OWN_MATCH_BYTES (4 * KIB) /* the same for a manifest's rule */
#define LIMIT_BEFORE_KEYWORD 128        /* how far before its keyword a match may start */
#define LIMIT_MATCH_STEPS 200000        /* of backtracking; what needs more counts as a secret */
#define LIMIT_EXACT_VALUES 64           /* a renewed secret brings ever new ones */
#define LIMIT_LEAD_IN KIB               /* from the start of its context to a secret; a stream remembers as much */
#define LIMIT_VALUE_BYTES (4 * KIB)     /* of a value that is known by its name */

/* A built-in rule's rank is its number. A known value keeps the name that any rule gives it. */
enum { RANK_EXACT = -2, RANK_OWN = -1, RANK_KNOWN = LIMIT_BUILTIN_RULES };

/* A rule of the manifest. */
struct own_rule {
    char *kind, *keyword;
    pcre2_code *code;
};

struct exact_value {
    const char *kind;
    struct secret *value;
};

/* All that a search changes. */
struct tools {
    hs_scratch_t *scratch;
    pcre2_code *codes[LIMIT_BUILTIN_RULES]; /* each compiled when its keyword is first seen */
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

struct filter {
    struct secret *key;
    hs_database_t *database;
    struct tools tools;
    struct filter *twin; /* optional: owns its tools, and borrows the rest */
    struct own_rule *own_rules;
    size_t own_rule_count;
    struct exact_value exact_values[LIMIT_EXACT_VALUES]; /* the one that was last added comes first */
    size_t exact_value_count;
    struct list exact_kinds, allowed;
    const struct value_table *known; /* optional */
};

/* Possible secrets, which may overlap. Of those that do, the lowest rank gives the name. */
struct candidates {
    struct candidate {
        struct finding finding;
        int rank;
    } * items;
    size_t count;
};

/* One pass over a text that holds no placeholder. */
struct pass {
    struct filter *filter;
    const char *text;
    size_t length;
    bool is_decoded, is_visible; /* it comes from base64, or has lost its escapes */
    bool is_tentative;           /* it may hold a placeholder after all, and then the pass finds nothing */
    bool has_escapes, has_placeholder;
    struct candidates found;
    const char *open_block; /* the first line of the earliest block that more text could extend, or NULL */
    size_t block_done;
    size_t plain_end, plain_depth;         /* of the values that were no secrets, and lie one within another */
    size_t rule_done[LIMIT_BUILTIN_RULES]; /* keywords before these offsets are dealt with */
};

/* filter.c: as filter_find, and sets *open_block as a pass does. */
size_t filter_search(struct filter *filter, const char *text, size_t length, struct finding **findings,
                     const char **open_block);

/* match.c: fills pass->found in order, with none overlapping. The caller frees its items. */
void pass_run(struct pass *pass);
void pass_add(struct pass *pass, struct finding finding, int rank);
enum outcome { NO_MATCH, MATCH, TOO_COSTLY };
/* Looks for a match that starts from `first` to `last`, and ends by `end`. One that is too costly covers it all. */
enum outcome pass_match(const struct pass *pass, const pcre2_code *code, size_t first, size_t last, size_t end,
                        struct finding *finding);
const pcre2_code *builtin_code(struct filter *filter, size_t index);
enum group rank_group(int rank);

/* known.c: adds the values of the filter's table. */
void known_search(struct pass *pass);
/* Where the end of a line may be the start of one; `length` if it cannot. */
size_t known_start(const struct filter *filter, const char *line, size_t length);

/* overlaps.c: sorts them, joins those that overlap, and gives the later groups only what the first one leaves. */
void overlaps_resolve(struct candidates *found, const char *text);

/* unfinished.c: where the end of the line that starts at `line` may be the start of a secret; `length` if it cannot. */
size_t unfinished_start(struct filter *filter, const char *text, size_t line, size_t length);
/* The start of the last lines, if those that follow will decide whether they hold a secret; else `length`. */
size_t undecided_start(struct filter *filter, const char *text, size_t length);

/* escapes.c: whether the text has terminal escapes. If so, it is appended to `visible` without them. */
bool escapes_remove(const char *text, size_t length, struct buffer *visible);
/* Where the byte at `offset` of the visible text lies in the text; `length` for the end. */
size_t escapes_offset(const char *text, size_t length, size_t offset);
/* Adds the secrets of the visible text. Those known by their context are taken from it alone. */
void escapes_search(struct pass *pass);

/* assignment.c: adds the value of the name that holds `at`. Returns where the name ends. */
size_t assignment_read(struct pass *pass, int rule, size_t at);

/* blocks.c: each adds the secrets in the lines after the one that holds `at`. */
void block_read_scalar(struct pass *pass, int rule, size_t at, const struct name *name);
void block_read_table(struct pass *pass, int rule, size_t at, char separator);
void block_read_kubernetes(struct pass *pass, int rule, size_t at);
void block_read_terraform(struct pass *pass, int rule, size_t at);
/* Where a JSON "value" of several lines starts that the lines to come may mark as sensitive; else `length`. */
size_t block_undecided_start(const char *text, size_t length);
/* Whether only indentation, a line number or a diff's mark stands before `at` in its line. */
bool block_starts_line(const struct pass *pass, size_t at);

/* base64.c: adds the secrets that are encoded in the text. */
void base64_search(struct pass *pass);
bool base64_is_digit(char character);
/* Whether the line before `at` is a full line of wrapped base64, and if so where it starts. */
bool base64_line_before(const char *text, size_t at, size_t *start);

/* private_key.c: the body of the key whose first line ends at `at`. It is empty if there is none. */
struct key_body {
    size_t start, end;
    bool is_open; /* more text could extend it */
};
struct key_body private_key_body(const char *text, size_t length, size_t at);
/* The length of the number that `cat -n` or an agent's Read tool puts before a line; 0 if there is none. */
size_t line_number_length(const char *line, size_t length);
