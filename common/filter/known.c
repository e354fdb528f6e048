/* Finds the session's known values: as they are, and behind the escapes of URLs, JSON and shells. */
#include "base/memory.h"
#include "filter/scanner.h"
#include "filter/table.h"
#include "filter/unescape.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_ESCAPED (6 * LONGEST_FORM) /* each byte as \u00XX */
#define STRETCH_BYTES (64 * KIB)
#define PIECE_BYTES (4 * LONGEST_ESCAPED)

static void add_value(void *pass, size_t start, size_t end)
{
    pass_add(pass, (struct finding){start, end, KIND_KNOWN, .is_known = true}, RANK_KNOWN);
}

struct piece {
    struct pass *pass;
    size_t start, end;
    char *plain;
    struct origin *origins; /* NULL until a value is found */
};

static void add_unescaped(void *context, size_t start, size_t end)
{
    struct piece *piece = context;
    size_t length = piece->end - piece->start;
    if (!piece->origins) {
        piece->origins = allocate(length * sizeof *piece->origins);
        unescape(piece->pass->text + piece->start, length, 0, piece->plain, piece->origins);
    }
    add_value(piece->pass, piece->start + piece->origins[start].start, piece->start + piece->origins[end - 1].end);
}

static void search_unescaped(struct pass *pass, size_t start, size_t end)
{
    AUTO_FREE char *plain = must(malloc(end - start));
    struct piece piece = {pass, start, end, plain};
    size_t length = unescape(pass->text + start, end - start, 0, plain, NULL);
    value_table_search(pass->filter->known, plain, length, 0, length, add_unescaped, &piece);
    free(piece.origins);
}

/* No value holds a control character, so \n and the like are no part of one. */
static bool may_stand_for_part(const char *escape, size_t length)
{
    if (*escape == '%')
        return length > 2 && isxdigit((unsigned char)escape[1]) && isxdigit((unsigned char)escape[2]);
    return length > 1 && !strchr("nrt\n", escape[1]);
}

static size_t next_escape(const struct pass *pass, size_t at, size_t end, char sign)
{
    for (const char *found; at < end && (found = memchr(pass->text + at, sign, end - at)); at++) {
        at = (size_t)(found - pass->text);
        if (may_stand_for_part(found, pass->length - at))
            return at;
    }
    return end;
}

/* Those with an escape from `done` to `stop`. Returns how far that has taken it. */
static size_t search_lines_with_escapes(struct pass *pass, size_t done, size_t stop)
{
    size_t percent = next_escape(pass, done, stop, '%'), backslash = next_escape(pass, done, stop, '\\');
    for (size_t at; (at = MIN(percent, backslash)) < stop;) {
        size_t first = at - MIN(at, LONGEST_FORM), last = MIN(pass->length, at + PIECE_BYTES);
        const char *before = memrchr(pass->text + first, '\n', at - first);
        const char *after = memchr(pass->text + at, '\n', last - at);
        size_t end = after ? (size_t)(after - pass->text) : last;
        search_unescaped(pass, before ? (size_t)(before - pass->text) + 1 : first, end);
        done = after || end == pass->length ? end : end - LONGEST_ESCAPED;
        percent = percent < done ? next_escape(pass, done, stop, '%') : percent;
        backslash = backslash < done ? next_escape(pass, done, stop, '\\') : backslash;
    }
    return MAX(done, stop);
}

void known_search(struct pass *pass)
{
    /* A stretch at a time, so that the second search finds it in the processor's cache. */
    for (size_t at = 0, done = 0; filter_known_count(pass->filter) && at < pass->length; at += STRETCH_BYTES) {
        value_table_search(pass->filter->known, pass->text, pass->length, at, at + STRETCH_BYTES, add_value, pass);
        done = search_lines_with_escapes(pass, done, MIN(at + STRETCH_BYTES, pass->length));
    }
}

size_t known_start(const struct filter *filter, const char *line, size_t length)
{
    return filter_known_count(filter) ? value_table_unfinished(filter->known, line, length) : length;
}

void filter_use_table(struct filter *filter, const struct value_table *table)
{
    filter->known = table;
}

size_t filter_known_count(const struct filter *filter)
{
    return filter->known ? filter->known->count : 0;
}

bool filter_awaits_originals(const struct filter *filter)
{
    return filter->known && filter->known->readers;
}
