/* A private key's body, however its lines are dressed: numbered, indented, quoted, escaped, in a diff, or cut short. */
#include "filter/scanner.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    FULL_LINE = 60,     /* a run this long is part of the key, whatever stands before it */
    SHORTEST_BODY = 16, /* a shorter one must follow the header with nothing but dressing between */
    LONGEST_GAP = 256,  /* between two lines of the key */
};

struct reader {
    const char *text;
    size_t at, end;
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
    return upper * 4 >= length && lower > 0;
}

/* Whether the run just read is the last word of its line, or the closing line follows it. */
static bool ends_line(const struct reader *reader)
{
    return !looking_at(reader, " ") || looking_at(reader, " -----");
}

struct key_body private_key_body(const char *text, size_t length, size_t at)
{
    struct reader reader = {text, at, MIN(length, at + LIMIT_MATCH_BYTES)};
    struct key_body body = {at, at, false};
    bool saw_words = false, may_end = false; /* since the last line of the key; that line was a full one */
    size_t line_ends[2] = {at, at};          /* of the last word on the line before, and on this one */
    while (reader.at < reader.end && reader.at - body.end <= LONGEST_GAP) {
        if (looking_at(&reader, "-----")) {
            if (body.end > body.start && looking_at(&reader, "-----END") && may_end)
                body.end = MAX(body.end, line_ends[0]);
            if (!looking_at(&reader, "------"))
                return body;
        }
        size_t run = read_run(&reader);
        if (run == 0) {
            if (looking_at(&reader, "\n") || looking_at(&reader, "\\n"))
                line_ends[0] = line_ends[1];
            reader.at += looking_at(&reader, "\\n") || looking_at(&reader, "\\r") ? 2 : 1;
            continue;
        }
        if (is_dressing(&reader, run))
            continue;
        line_ends[1] = reader.at;
        bool is_first = body.end == body.start, is_mixed = has_both_cases(text + reader.at - run, run);
        if ((run >= FULL_LINE && (is_mixed || !is_first)) ||
            (!saw_words && (is_first ? run >= SHORTEST_BODY && is_mixed : may_end && (is_mixed || ends_line(&reader))))) {
            body.start = is_first ? reader.at - run : body.start;
            body.end = reader.at;
            may_end = run >= SHORTEST_BODY;
            saw_words = false;
        } else {
            saw_words = true;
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
