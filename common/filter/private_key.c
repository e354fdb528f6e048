/* A private key's body, however its lines are dressed: numbered, indented, quoted, escaped, in a diff, or cut short. */
#include "filter/scanner.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    FULL_LINE = 60,     /* a run this long is part of the key, whatever stands before it */
    SHORTEST_BODY = 16, /* a shorter one must follow the header with nothing but dressing between */
    LONGEST_LABEL = 64,
    LONGEST_GAP = 256, /* between two lines of the key */
};

struct reader {
    const char *text;
    size_t at, end;
    size_t last_run; /* the length of the latest line of the key */
    bool saw_words;  /* since then */
};

static bool is_digit(char character)
{
    return isalnum((unsigned char)character) || character == '+' || character == '/' || character == '=';
}

static bool looking_at(const struct reader *reader, const char *word)
{
    return reader->end - reader->at >= strlen(word) && memcmp(reader->text + reader->at, word, strlen(word)) == 0;
}

static size_t read_run(struct reader *reader)
{
    size_t start = reader->at;
    while (reader->at < reader->end && (is_digit(reader->text[reader->at]) || looking_at(reader, "\\/")))
        reader->at++;
    return reader->at - start;
}

/* A line number, a diff's or a comment's mark, or a string prefix such as b". */
static bool is_dressing(const struct reader *reader, size_t length)
{
    const char *run = reader->text + reader->at - length;
    for (size_t at = 0; at < length; at++)
        if (isalpha((unsigned char)run[at]) || run[at] == '=')
            return length == 1 && *run == 'b' && (looking_at(reader, "\"") || looking_at(reader, "'"));
    return length < SHORTEST_BODY;
}

static bool has_both_cases(const char *run, size_t length)
{
    size_t upper = 0, lower = 0;
    for (size_t at = 0; at < length; at++) {
        upper += isupper((unsigned char)run[at]) != 0;
        lower += islower((unsigned char)run[at]) != 0;
    }
    return upper * 8 >= length && lower > 0;
}

/* Whether the run just read belongs to the key. */
static bool is_key_line(const struct reader *reader, size_t run)
{
    bool is_first = reader->last_run == 0, is_mixed = has_both_cases(reader->text + reader->at - run, run);
    if (run >= FULL_LINE)
        return is_mixed || !is_first;
    if (reader->saw_words || (!is_first && reader->last_run < SHORTEST_BODY))
        return false;
    if (is_first)
        return is_mixed && run >= SHORTEST_BODY;
    return (is_mixed && run >= SHORTEST_BODY / 2) || reader->text[reader->at - 1] == '=' ||
           looking_at(reader, " -----END") || looking_at(reader, "-----END");
}

/* Whether the label that ends at `at` stands in a closing line. */
static bool is_closing(const char *text, size_t at)
{
    size_t start = at - MIN(at, strlen("-----"));
    while (start > 0 && at - start < LONGEST_LABEL &&
           (isupper((unsigned char)text[start - 1]) || text[start - 1] == ' '))
        start--;
    return at - start > strlen("END ") && memcmp(text + start, "END ", strlen("END ")) == 0;
}

struct key_body private_key_body(const char *text, size_t length, size_t at)
{
    struct reader reader = {text, at, MIN(length, at + LIMIT_MATCH_BYTES)};
    struct key_body body = {at, at, false};
    if (is_closing(text, at))
        return body;
    size_t word_end = at, line_end = at; /* of the last word, and of the last word on an earlier line */
    while (reader.at < reader.end && reader.at - body.end <= LONGEST_GAP) {
        if (looking_at(&reader, "-----END") && reader.last_run >= SHORTEST_BODY)
            body.end = MAX(body.end, line_end);
        if (looking_at(&reader, "-----END") || looking_at(&reader, "-----BEGIN"))
            return body;
        size_t run = read_run(&reader);
        if (run == 0) {
            line_end = looking_at(&reader, "\n") || looking_at(&reader, "\\n") ? word_end : line_end;
            reader.at += looking_at(&reader, "\\n") || looking_at(&reader, "\\r") ? 2 : 1;
        } else if (!is_dressing(&reader, run)) {
            word_end = reader.at;
            reader.saw_words = !is_key_line(&reader, run);
            if (reader.saw_words)
                continue;
            body.start = reader.last_run ? body.start : reader.at - run;
            body.end = reader.at;
            reader.last_run = run;
        }
    }
    body.is_open = reader.at >= length;
    return body;
}

size_t line_number_length(const char *line, size_t length)
{
    struct reader reader = {line, 0, length};
    while (looking_at(&reader, " "))
        reader.at++;
    size_t first_digit = reader.at;
    while (reader.at < length && isdigit((unsigned char)line[reader.at]))
        reader.at++;
    if (reader.at == first_digit)
        return 0;
    if (looking_at(&reader, "\t"))
        return reader.at + 1;
    return looking_at(&reader, "→") ? reader.at + strlen("→") : 0;
}
