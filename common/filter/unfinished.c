/* When a writer pauses within a line, its prompt should appear, but not the first half of a secret. */
#include "filter/scanner.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define RANDOM_TEXT "q7Zk2Xw9Vj4Bf6Hm3Ty8Gc5R"
enum { SHORTEST_HINT = 4, LONG_WORD = 16 };

/* Where a match starts that more text could complete or extend. */
static size_t partial_start(const struct filter *filter, const pcre2_code *code, const char *line, size_t length)
{
    pcre2_set_offset_limit(filter->tools.limits, PCRE2_UNSET);
    for (size_t at = 0; at < length;) {
        int result = pcre2_match(code, (PCRE2_SPTR)line, length, at, PCRE2_PARTIAL_HARD, filter->tools.match,
                                 filter->tools.limits);
        const size_t *offsets = pcre2_get_ovector_pointer(filter->tools.match);
        if (result == PCRE2_ERROR_NOMATCH)
            break;
        if (result < 0)
            return result == PCRE2_ERROR_PARTIAL ? offsets[0] : at;
        at = MAX(offsets[1], at + 1);
    }
    return length;
}

/* The last letters of "ready" begin a Google token. If they go on to be one, the rest of it is still replaced. */
static size_t unless_word_ending(const char *line, size_t start, size_t length)
{
    bool is_within_word =
        start > 1 && isalpha((unsigned char)line[start - 2]) && isalpha((unsigned char)line[start - 1]);
    return is_within_word && length - start < SHORTEST_HINT ? length : start;
}

static size_t builtin_start(struct filter *filter, size_t index, const char *line, size_t length)
{
    size_t start = partial_start(filter, builtin_code(filter, index), line, length), word = length;
    /* The name before a value is no secret, and "Password:" is a prompt. */
    if (strstr(builtin_rules[index].pattern, "\\K")) {
        while (word > start && !strchr(" \t\"'`:=>", line[word - 1]))
            word--;
        return word > start || memchr(line + start, '/', length - start) ? word : length;
    }
    /* Any word could lead up to a keyword, so these wait only once the keyword has begun. */
    while (word > start && isalnum((unsigned char)line[word - 1]))
        word--;
    if (builtin_rules[index].starts_earlier && word - start < SHORTEST_HINT)
        return length;
    return unless_word_ending(line, start, length);
}

static size_t exact_start(const struct secret *exact, const char *line, size_t length)
{
    size_t size = MIN(length, secret_length(exact));
    while (size > 0 && memcmp(line + length - size, secret_bytes(exact), size) != 0)
        size--;
    return unless_word_ending(line, length - size, length);
}

static size_t start_in_line(struct filter *filter, const char *line, size_t length)
{
    /* Any long word may turn out to be a secret in base64. */
    size_t start = length;
    while (start > 0 && base64_is_digit(line[start - 1]))
        start--;
    start = length - start >= LONG_WORD ? start : length;
    for (size_t i = 0; i < builtin_rule_count; i++) {
        size_t partial = builtin_rules[i].group == GROUP_CONTEXT ? length : builtin_start(filter, i, line, length);
        start = MIN(start, partial);
    }
    for (size_t i = 0; i < filter->own_rule_count; i++) {
        size_t partial =
            unless_word_ending(line, partial_start(filter, filter->own_rules[i].code, line, length), length);
        start = MIN(start, partial);
    }
    for (size_t i = 0; i < filter->exact_value_count; i++) {
        size_t partial = exact_start(filter->exact_values[i].value, line, length);
        start = MIN(start, partial);
    }
    size_t known = known_start(filter, line, length);
    return MIN(start, known);
}

/* Context may lie in earlier lines, so this tries it out: would the text hold a secret if it went on as one? */
static size_t start_in_context(struct filter *filter, const char *text, size_t length)
{
    static const char *const continuations[] = {RANDOM_TEXT, RANDOM_TEXT "\"", RANDOM_TEXT "@h", "@h", "h"};
    size_t start = length, word = length;
    while (word > 0 && !isspace((unsigned char)text[word - 1]))
        word--;
    for (size_t i = 0; i < COUNT(continuations); i++) {
        AUTO_BUFFER longer = {0};
        buffer_append(&longer, text, length);
        buffer_append_text(&longer, continuations[i]);
        AUTO_FREE struct finding *findings = NULL;
        for (size_t count = filter_find(filter, longer.data, longer.length, &findings); count > 0; count--)
            if (findings[count - 1].end > word)
                start = MIN(start, findings[count - 1].start);
    }
    return start;
}

size_t unfinished_start(struct filter *filter, const char *text, size_t line, size_t length)
{
    size_t in_line = line + start_in_line(filter, text + line, length - line);
    size_t in_context = start_in_context(filter, text, length);
    return MIN(in_line, MAX(line, in_context));
}

size_t undecided_start(struct filter *filter, const char *text, size_t length)
{
    size_t first = length, earliest = length - MIN(length, LIMIT_VALUE_BYTES + LIMIT_LEAD_IN);
    size_t start = block_undecided_start(text, length);
    for (int breaks = 0; first > earliest && (text[first - 1] != '\n' || ++breaks < 3);)
        first--;
    for (size_t i = 0; i < builtin_rule_count; i++) {
        if (!builtin_rules[i].looks_ahead)
            continue;
        size_t partial = first + partial_start(filter, builtin_code(filter, i), text + first, length - first);
        start = MIN(start, partial);
    }
    return start;
}
