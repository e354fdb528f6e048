#include "cli/stencil/stencil.h"

#include "base/text.h"

#include <string.h>

bool stencil_is_text(const char *text, size_t length)
{
    size_t valid_length;
    AUTO_FREE char *valid = text_valid(text, length, &valid_length);
    return strlen(valid) == length && memcmp(valid, text, length) == 0;
}

static void escape_yaml(const char *text, const char *also_by_number, struct buffer *output)
{
    for (size_t left = strlen(text), size; left; text += size, left -= size) {
        uint32_t character;
        size = text_character(text, left, &character);
        size = size ? size : 1;
        if (character < ' ' || character > '~' || strchr(also_by_number, *text))
            buffer_printf(output, "\\U%08x", character);
        else
            buffer_printf(output, "%s%c", *text == '$' ? "$" : strchr("\"\\", *text) ? "\\" : "", *text);
    }
}

void stencil_escape_yaml(const char *text, struct buffer *output)
{
    escape_yaml(text, "", output);
}

void stencil_escape_chart(const char *text, struct buffer *output)
{
    escape_yaml(text, "{", output);
}

void stencil_escape_unit(const char *text, struct buffer *output)
{
    for (; *text; text++)
        if (text_has_control(text, 1))
            buffer_printf(output, "\\x%02x", *text);
        else
            buffer_printf(output, "%s%c", *text == '%' ? "%" : strchr("\"\\", *text) ? "\\" : "", *text);
}

struct filler {
    stencil_escape *escape;
    struct buffer *output;
    struct error *error;
};

static const json_t *look_up(const struct stencil_scope *scope, const char *key)
{
    if (text_equal(key, "."))
        return scope->value;
    for (; scope; scope = scope->outer)
        if (json_object_get(scope->value, key))
            return json_object_get(scope->value, key);
    return NULL;
}

/* Each '$' goes past the escape. */
static void put_unexpanded(const struct filler *filler, const char *text)
{
    for (size_t length; *text; text += length) {
        length = *text == '$' ? 1 : strcspn(text, "$");
        AUTO_FREE char *part = text_slice(text, length);
        if (*part == '$')
            buffer_append_text(filler->output, part);
        else
            filler->escape(part, filler->output);
    }
}

static bool put_value(const struct filler *filler, const struct stencil_scope *scope, const char *tag)
{
    bool is_expanded = *tag != '&';
    const json_t *value = look_up(scope, is_expanded ? tag : tag + 1);
    if (json_is_string(value) && is_expanded)
        filler->escape(json_string_value(value), filler->output);
    else if (json_is_string(value))
        put_unexpanded(filler, json_string_value(value));
    else if (json_is_integer(value))
        buffer_printf(filler->output, "%lld", json_integer_value(value));
    else if (member_text(value, "verbatim"))
        buffer_append_text(filler->output, member_text(value, "verbatim"));
    else
        return fail(filler->error, "the template's {{%s}} has no value", tag);
    return true;
}

/* Where the text goes on after a section's tag. */
static const char *after_tag(const char *text, const char *tag)
{
    const char *end = strstr(tag, "}}") + 2;
    return end + (*end == '\n' && (tag == text || tag[-1] == '\n'));
}

static bool fill(const struct filler *filler, const char *text, const struct stencil_scope *scope);

static bool fill_section(const struct filler *filler, char kind, const json_t *value, const char *body,
                         const struct stencil_scope *scope)
{
    bool holds = json_is_array(value) ? json_array_size(value) > 0 : value && !json_is_false(value);
    if (holds == (kind == '^'))
        return true;
    if (kind != '#')
        return fill(filler, body, scope);
    if (!json_is_array(value))
        return fill(filler, body, &(struct stencil_scope){value, scope});
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!fill(filler, body, &(struct stencil_scope){json_array_get(value, i), scope}))
            return false;
    return true;
}

/* The tag that ends a section, past any inner sections with the same key. NULL if there is none. */
static const char *find_end(const char *body, const char *key)
{
    int depth = 1;
    for (const char *tag = body; (tag = strstr(tag, "{{")) && tag[2]; tag += 2)
        if (strchr("#?^/", tag[2]) && text_starts(tag + 3, key) && text_starts(tag + 3 + strlen(key), "}}") &&
            (depth += tag[2] == '/' ? -1 : 1) == 0)
            return tag;
    return NULL;
}

/* Recursive: as deep as a template's sections. */
static bool fill(const struct filler *filler, const char *text, const struct stencil_scope *scope)
{
    const char *at = text;
    for (const char *tag; (tag = strstr(at, "{{"));) {
        buffer_append(filler->output, at, (size_t)(tag - at));
        const char *close = strstr(tag, "}}");
        if (!close)
            return fail(filler->error, "a template's tag is not closed");
        AUTO_FREE char *name = text_slice(tag + 2, (size_t)(close - tag) - 2);
        at = close + 2;
        if (!*name || !strchr("#?^", *name)) {
            if (!put_value(filler, scope, name))
                return false;
            continue;
        }
        const char *start = after_tag(text, tag), *end = find_end(start, name + 1);
        if (!end)
            return fail(filler->error, "the template's {{%s}} is not closed", name);
        AUTO_FREE char *body = text_slice(start, (size_t)(end - start));
        if (!fill_section(filler, *name, look_up(scope, name + 1), body, scope))
            return false;
        at = after_tag(text, end);
    }
    return buffer_append_text(filler->output, at) || fail(filler->error, "the output is too large");
}

bool stencil_fill(const char *template, const struct stencil_scope *scope, stencil_escape *escape,
                  struct buffer *output, struct error *error)
{
    return fill(&(struct filler){escape, output, error}, template, scope);
}
