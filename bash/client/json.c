#include "bash/client/json.h"

#include "base/text.h"

#include <stdint.h>
#include <string.h>

#define DIGITS "0123456789"
#define ESCAPES "\"\\/bfnrt"
#define ESCAPED "\"\\/\b\f\n\r\t"
enum { MOST_DEPTH = 64, REPLACEMENT = 0xfffd };

/* Each skip_ function returns what follows the part, or NULL if it is malformed. */
static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static bool read_hex(const char *at, uint32_t *unit)
{
    char digits[5] = "";
    memcpy(digits, at, strnlen(at, 4));
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    return strspn(digits, DIGITS "abcdefABCDEF") == 4;
}

static const char *skip_string(const char *at)
{
    uint32_t unit;
    if (*at++ != '"')
        return NULL;
    while (*at != '"') {
        size_t length = *at == '\\' ? 2 : text_character(at, strnlen(at, 4), &unit);
        if ((unsigned char)*at < ' ' || !length)
            return NULL;
        if (*at == '\\' && at[1] == 'u' && read_hex(at + 2, &unit))
            length = 6;
        else if (*at == '\\' && (!at[1] || !strchr(ESCAPES, at[1])))
            return NULL;
        at += length;
    }
    return at + 1;
}

static const char *skip_digits(const char *at)
{
    return strspn(at, DIGITS) ? at + strspn(at, DIGITS) : NULL;
}

static const char *skip_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *skip_key(const char *at)
{
    at = skip_string(at);
    return at && *(at = skip_space(at)) == ':' ? skip_space(at + 1) : NULL;
}

/* Recursive, to MOST_DEPTH. */
static const char *skip_value(const char *at, int depth)
{
    static const char *const words[] = {"true", "false", "null"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (text_starts(at, words[i]))
            return at + strlen(words[i]);
    if (*at != '{' && *at != '[')
        return *at == '"' ? skip_string(at) : skip_number(at);
    char close = *at == '{' ? '}' : ']';
    if (*(at = skip_space(at + 1)) == close)
        return at + 1;
    while (depth < MOST_DEPTH && (close == ']' || (at = skip_key(at))) && (at = skip_value(at, depth + 1))) {
        if (*(at = skip_space(at)) != ',')
            return *at == close ? at + 1 : NULL;
        at = skip_space(at + 1);
    }
    return NULL;
}

struct slice slice_parse(const char *text)
{
    const char *start = skip_space(text), *end = skip_value(start, 0);
    return end && !*skip_space(end) ? (struct slice){start, end} : (struct slice){0};
}

struct slice slice_member(struct slice object, const char *key)
{
    if (!object.start || *object.start != '{')
        return (struct slice){0};
    for (const char *at = skip_space(object.start + 1), *start, *end;
         (start = skip_key(at)) && (end = skip_value(start, 0)); at = skip_space(at + 1)) {
        AUTO_FREE char *name = slice_text((struct slice){at, skip_string(at)});
        if (text_equal(name, key))
            return (struct slice){start, end};
        if (*(at = skip_space(end)) != ',')
            break;
    }
    return (struct slice){0};
}

static void append_character(struct buffer *text, uint32_t code)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unsigned char bytes[4] = {(unsigned char)(leads[more] | code >> (6 * more))};
    for (int i = 1; i <= more; i++)
        bytes[i] = 0x80 | ((code >> (6 * (more - i))) & 0x3f);
    buffer_append(text, bytes, (size_t)more + 1);
}

/* Reads \uXXXX, or a surrogate pair of them. */
static const char *read_escape(const char *at, uint32_t *code)
{
    uint32_t low;
    read_hex(at + 2, code);
    at += 6;
    if (*code >> 10 == 0xd800 >> 10 && text_starts(at, "\\u") && read_hex(at + 2, &low) && low >> 10 == 0xdc00 >> 10) {
        *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
        return at + 6;
    }
    *code = *code >> 11 == 0xd800 >> 11 ? REPLACEMENT : *code;
    return at;
}

char *slice_text(struct slice value)
{
    if (!value.start || *value.start != '"')
        return NULL;
    AUTO_BUFFER text = {0};
    for (const char *at = value.start + 1; at < value.end - 1;) {
        uint32_t code;
        if (*at != '\\') {
            buffer_append(&text, at++, 1);
        } else if (at[1] != 'u') {
            buffer_append(&text, &ESCAPED[strcspn(ESCAPES, (char[]){at[1], '\0'})], 1);
            at += 2;
        } else {
            at = read_escape(at, &code);
            if (!code)
                return NULL;
            append_character(&text, code);
        }
    }
    return buffer_take(&text);
}

bool slice_number(struct slice value, double *number)
{
    if (!value.start || !skip_number(value.start))
        return false;
    *number = strtod(value.start, NULL);
    return true;
}

bool slice_equal(struct slice left, struct slice right)
{
    return left.start && right.start && left.end - left.start == right.end - right.start &&
           memcmp(left.start, right.start, (size_t)(left.end - left.start)) == 0;
}

void buffer_append_quoted(struct buffer *json, const char *data, size_t length)
{
    AUTO_FREE char *valid = text_valid(data, length, &length);
    buffer_append_text(json, "\"");
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)valid[i] < ' ' || valid[i] == '"' || valid[i] == '\\')
            buffer_printf(json, "\\u%04x", valid[i]);
        else
            buffer_append(json, &valid[i], 1);
    buffer_append_text(json, "\"");
}
