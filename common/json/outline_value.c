/* The reading half of outline.h. */
#include "base/block.h"
#include "base/memory.h"
#include "base/text.h"
#include "json/outline.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define SPAN ((size_t)64)

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = 0xfc00, UNICODE_ESCAPE = 6 };

static const char meanings[128] = {
    ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};

static uint32_t read_hex(const char *text)
{
    uint32_t value = 0;
    for (int at = 0; at < 4; at++)
        value = value << 4 | (uint32_t)(text[at] <= '9' ? text[at] - '0' : (text[at] | ' ') - 'a' + 10);
    return value;
}

static size_t write_utf8(uint32_t point, char bytes[4])
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t at = length - 1; at > 0; at--, point >>= 6)
        bytes[at] = (char)(0x80 | (point & 0x3f));
    bytes[0] = (char)(leads[length] | point);
    return length;
}

size_t string_step(const char *text, size_t *at, char bytes[4])
{
    const char *here = text + *at;
    if (here[0] != '\\') {
        bytes[0] = text[(*at)++];
        return 1;
    }
    if (here[1] != 'u') {
        bytes[0] = meanings[(unsigned char)here[1]];
        *at += 2;
        return 1;
    }
    uint32_t point = read_hex(here + 2);
    const char *next = here + UNICODE_ESCAPE;
    *at += UNICODE_ESCAPE;
    if ((point & SURROGATE_MASK) == HIGH_SURROGATE && next[0] == '\\' && next[1] == 'u' &&
        (read_hex(next + 2) & SURROGATE_MASK) == LOW_SURROGATE) {
        point = 0x10000 + ((point - HIGH_SURROGATE) << 10) + (read_hex(next + 2) - LOW_SURROGATE);
        *at += UNICODE_ESCAPE;
    }
    return write_utf8(point, bytes);
}

/* Decodes the next SPAN bytes, or up to a \u, and returns the new `end`. It may read and write twice as many. */
static char *decode_span(const char *text, size_t *position, char *end)
{
    size_t start = *position, at = start;
    uint64_t backslashes = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < SPAN; i += sizeof(block_t))
        backslashes |= block_bits((block_t)(block_at(text + start + i) == '\\')) << i;
    while (backslashes) {
        size_t escape = start + (size_t)__builtin_ctzll(backslashes);
        memcpy(end, text + at, SPAN);
        end += escape - at;
        if (text[escape + 1] == 'u') {
            *position = escape;
            return end + string_step(text, position, end);
        }
        *end++ = meanings[(unsigned char)text[escape + 1]];
        at = escape + 2;
        backslashes &= ~(3ULL << (escape - start));
    }
    *position = MAX(at, start + SPAN);
    if (at < *position)
        memcpy(end, text + at, SPAN);
    return end + (*position - at);
}

const char *outline_string(const struct outline *outline, const struct node *node, struct buffer *scratch,
                           size_t *length)
{
    const char *text = outline->text;
    *length = node->end - node->start;
    if (!node->has_escapes)
        return text + node->start;
    /* No escape is shorter than what it stands for. */
    char *value = buffer_reserve(scratch, *length), *end = value;
    if (!value)
        abort();
    size_t at = node->start;
    while (node->end - at >= 2 * SPAN)
        end = decode_span(text, &at, end);
    while (at < node->end)
        end += string_step(text, &at, end);
    *length = (size_t)(end - value);
    return value;
}

bool outline_equals(const struct outline *outline, const struct node *node, const char *word)
{
    if (!node_is(node, NODE_STRING))
        return false;
    size_t at = node->start;
    if (!node->has_escapes)
        return node->end - at == strlen(word) && memcmp(outline->text + at, word, node->end - at) == 0;
    for (char bytes[4]; at < node->end && *word; word++)
        if (string_step(outline->text, &at, bytes) != 1 || bytes[0] != *word)
            return false;
    return at == node->end && !*word;
}

const struct node *outline_member(struct outline *outline, const struct node *object, const char *key)
{
    const struct node *value = NULL;
    if (!node_is(object, NODE_OBJECT))
        return NULL;
    EACH_KEY (candidate, object) {
        if (!outline_equals(outline, candidate, key))
            continue;
        if (value)
            outline->repeated_key = key;
        value = candidate + 1;
    }
    return value;
}

bool outline_has(const struct outline *outline, const struct node *object, const char *key, const char *word)
{
    if (!node_is(object, NODE_OBJECT))
        return false;
    EACH_KEY (candidate, object)
        if (outline_equals(outline, candidate, key) && outline_equals(outline, candidate + 1, word))
            return true;
    return false;
}

char *outline_name(const struct outline *outline, const struct node *node, size_t limit)
{
    if (!node_is(node, NODE_STRING) || node->end - node->start > limit * UNICODE_ESCAPE)
        return NULL;
    AUTO_BUFFER scratch = {0};
    size_t length;
    const char *value = outline_string(outline, node, &scratch, &length);
    return length > limit || text_has_control(value, length) ? NULL : text_slice(value, length);
}

char *outline_text(const struct outline *outline, const struct node *node)
{
    if (!node_is(node, NODE_STRING))
        return NULL;
    AUTO_BUFFER scratch = {0};
    size_t length;
    const char *value = outline_string(outline, node, &scratch, &length);
    if (memchr(value, '\0', length))
        return NULL;
    char *text = text_slice(value, length);
    for (char *at = text; (at = strchr(at, '\xed')); at++)
        if ((unsigned char)at[1] >= 0xa0 && at[2])
            write_utf8(0xfffd, at);
    return text;
}

char *outline_spelling(const struct outline *outline, const struct node *node)
{
    if (!node)
        return NULL;
    size_t quote = node->type == NODE_STRING;
    return text_slice(outline->text + node->start - quote, node->end - node->start + 2 * quote);
}

double outline_number(const struct outline *outline, const struct node *node)
{
    if (!node_is(node, NODE_NUMBER))
        return NAN;
    AUTO_FREE char *digits = outline_spelling(outline, node);
    return strtod(digits, NULL);
}
