/* The parsing half of outline.h. */
#include "json/outline.h"

#include "base/block.h"
#include "base/bounds.h"
#include "base/memory.h"

#include <ctype.h>
#include <string.h>

struct parser {
    struct outline *outline;
    const char *text;
    size_t at, length;
};

static unsigned char peek(const struct parser *parser)
{
    return parser->at < parser->length ? (unsigned char)parser->text[parser->at] : 0;
}

static bool take(struct parser *parser, char wanted)
{
    bool found = peek(parser) == (unsigned char)wanted;
    parser->at += found;
    return found;
}

static void skip_space(struct parser *parser)
{
    while (take(parser, ' ') || take(parser, '\n') || take(parser, '\r') || take(parser, '\t')) {
    }
}

static bool take_word(struct parser *parser, const char *word)
{
    if (parser->length - parser->at < strlen(word) || memcmp(parser->text + parser->at, word, strlen(word)) != 0)
        return false;
    parser->at += strlen(word);
    return true;
}

static bool take_digits(struct parser *parser)
{
    size_t start = parser->at;
    while (isdigit(peek(parser)))
        parser->at++;
    return parser->at > start;
}

static bool take_number(struct parser *parser)
{
    take(parser, '-');
    if (!take(parser, '0') && !take_digits(parser))
        return false;
    if (take(parser, '.') && !take_digits(parser))
        return false;
    if (!take(parser, 'e') && !take(parser, 'E'))
        return true;
    if (!take(parser, '+'))
        take(parser, '-');
    return take_digits(parser);
}

static bool take_escape(struct parser *parser)
{
    static const bool is_short[256] = {
        ['"'] = 1, ['\\'] = 1, ['/'] = 1, ['b'] = 1, ['f'] = 1, ['n'] = 1, ['r'] = 1, ['t'] = 1};
    if (is_short[peek(parser)]) {
        parser->at++;
        return true;
    }
    if (!take(parser, 'u'))
        return false;
    for (int digit = 0; digit < 4; digit++, parser->at++)
        if (!isxdigit(peek(parser)))
            return false;
    return true;
}

/*
 * Takes ordinary bytes and the escapes \n, \t and \", a block at a time, and stops before anything else. It judges
 * each byte by the one before, so the last that was taken must not be a backslash.
 */
static void take_common(struct parser *parser, struct node *node)
{
    size_t at = parser->at;
    uint64_t others = 0, escapes = 0;
    for (; !others && parser->length - at >= sizeof(block_t); at += sizeof(block_t)) {
        block_t bytes = block_at(parser->text + at);
        block_t escaped = (block_t)(block_at(parser->text + at - 1) == '\\'), quotes = (block_t)(bytes == '"');
        block_t common = quotes | (block_t)((bytes == 'n') | (bytes == 't'));
        others = block_bits((escaped & ~common) | (~escaped & quotes) | (block_t)(bytes < ' '));
        escapes |= block_bits(escaped) & ~others & (others - 1);
    }
    if (others)
        at -= sizeof(block_t) - (size_t)__builtin_ctzll(others);
    node->has_escapes |= escapes != 0;
    parser->at = at - (parser->text[at - 1] == '\\');
}

static bool take_string(struct parser *parser, struct node *node)
{
    node->type = NODE_STRING;
    node->start = (uint32_t)parser->at;
    for (;;) {
        if (parser->text[parser->at - 1] != '\\')
            take_common(parser, node);
        if (peek(parser) == '"' || peek(parser) < ' ')
            break;
        if (parser->text[parser->at++] != '\\')
            continue;
        if (!take_escape(parser))
            return false;
        node->has_escapes = true;
    }
    node->end = (uint32_t)parser->at;
    return take(parser, '"');
}

static bool take_scalar(struct parser *parser, struct node *node)
{
    if (take(parser, '"'))
        return take_string(parser, node);
    if (take_word(parser, "null"))
        node->type = NODE_NULL;
    else if (take_word(parser, "true") || take_word(parser, "false"))
        node->type = NODE_BOOLEAN;
    else if (take_number(parser))
        node->type = NODE_NUMBER;
    node->end = (uint32_t)parser->at;
    return node->type != 0;
}

static bool take_value(struct parser *parser, int depth);

static bool take_children(struct parser *parser, char closer, int depth) /* NOLINT(misc-no-recursion) */
{
    skip_space(parser);
    if (take(parser, closer))
        return true;
    do {
        skip_space(parser);
        if (closer == '}' && !(peek(parser) == '"' && take_value(parser, depth) && take(parser, ':')))
            return false;
        if (!take_value(parser, depth))
            return false;
    } while (take(parser, ','));
    return take(parser, closer);
}

static bool take_value(struct parser *parser, int depth) /* NOLINT(misc-no-recursion) */
{
    struct outline *outline = parser->outline;
    skip_space(parser);
    bool is_object = peek(parser) == '{', is_nested = is_object || peek(parser) == '[';
    if (outline->count == LIMIT_OUTLINE_VALUES || (is_nested && depth == LIMIT_MODEL_REQUEST_DEPTH)) {
        outline->is_too_large = true;
        return false;
    }
    size_t index = outline->count++;
    outline->nodes = array_grow(outline->nodes, index, sizeof *outline->nodes);
    struct node node = {.start = (uint32_t)parser->at};
    parser->at += is_nested;
    if (is_nested ? !take_children(parser, is_object ? '}' : ']', depth + 1) : !take_scalar(parser, &node))
        return false;
    if (is_nested) {
        node.type = is_object ? NODE_OBJECT : NODE_ARRAY;
        node.end = (uint32_t)parser->at;
    }
    node.size = (uint32_t)(outline->count - index);
    outline->nodes[index] = node;
    skip_space(parser);
    return true;
}

bool outline_parse(struct outline *outline, const char *text, size_t length, struct error *error)
{
    *outline = (struct outline){.text = text, .is_too_large = length > UINT32_MAX};
    struct parser parser = {outline, text, 0, length};
    if (!outline->is_too_large && take_value(&parser, 0) && parser.at == length)
        return true;
    if (outline->is_too_large)
        return fail(error, "it is nested deeper than %d, or holds more than %zu values", LIMIT_MODEL_REQUEST_DEPTH,
                    LIMIT_OUTLINE_VALUES);
    return fail(error, "it is not valid JSON at byte %zu", parser.at);
}

void outline_free(struct outline *outline)
{
    free(outline->nodes);
    *outline = (struct outline){0};
}
