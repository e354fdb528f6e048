#include "launcher/setup/outline.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define BLANK " \t\r\n"
enum { DEEPEST = 32 };

static const struct syntax {
    const char *format;
    const char *signs;                                            /* end a key */
    const char *comments;                                         /* begin one */
    enum { ENDS_NEVER, ENDS_ANYWHERE, ENDS_AFTER_SPACE } comment; /* where one may follow a value */
    enum { GOES_ON_NEVER, GOES_ON_INDENTED, GOES_ON_ESCAPED, GOES_ON_OPEN, GOES_ON_NESTED } value;
} syntaxes[] = {
    {"npmrc", "=", "#;", ENDS_ANYWHERE},
    {"yarnrc", " \t", "#", ENDS_AFTER_SPACE},
    {"ini", "=:", "#;", ENDS_NEVER, GOES_ON_INDENTED},
    {"properties", "=: \t", "#!", ENDS_NEVER, GOES_ON_ESCAPED},
    {"toml", "=", "#", ENDS_ANYWHERE, GOES_ON_OPEN},
    {"yaml", ":", "#", ENDS_AFTER_SPACE, GOES_ON_NESTED},
};

/* Returns its index plus one. */
static size_t add(struct settings_outline *outline, size_t parent, const char *key, size_t length, char *before)
{
    AUTO_BUFFER name = {0};
    if (parent)
        buffer_printf(&name, "%s.", outline->entries[parent - 1].name);
    size_t start = name.length;
    for (size_t i = 0; i < length; i++)
        if (!strchr(BLANK "\"'", key[i]))
            buffer_printf(&name, "%c", tolower((unsigned char)key[i]));
    outline->entries = array_grow(outline->entries, outline->count, sizeof *outline->entries);
    char *whole = buffer_take(&name);
    outline->entries[outline->count] = (struct entry_text){whole, whole + start, before, NULL, text_copy(""), parent};
    return ++outline->count;
}

static void set_value(struct settings_outline *outline, char *value, char *after)
{
    struct entry_text *entry = &outline->entries[outline->count - 1];
    free(entry->after);
    entry->value = value;
    entry->after = after;
}

/* A line without its comment. Where a value may span lines, it goes on to close its brackets and quotes. */
static const char *read_line(const struct syntax *syntax, const char *at, struct buffer *line)
{
    bool spans = syntax->value == GOES_ON_OPEN || syntax->value == GOES_ON_NESTED;
    const char *quote = NULL;
    size_t quote_length = 0;
    int depth = 0;
    for (; *at && (*at != '\n' || (spans && (depth > 0 || quote_length > 1))); at++) {
        bool is_first = !buffer_text(line)[strspn(buffer_text(line), BLANK)];
        bool begins_word = is_first || strchr(BLANK "=[{,.", at[-1]);
        bool may_end = syntax->comment == ENDS_ANYWHERE || (syntax->comment && !is_first && strchr(BLANK, at[-1]));
        if (!quote && strchr(syntax->comments, *at) && (is_first || may_end)) {
            at = strchrnul(at, '\n') - 1;
            continue;
        }
        size_t length = *at == '\\' && at[1] && at[1] != '\n' && at[1] != '\r' && (!quote || *quote == '"') ? 2 : 1;
        if (quote && strncmp(at, quote, quote_length) == 0) {
            length = quote_length;
            quote = NULL;
            quote_length = 0;
        } else if (!quote && begins_word && strchr("\"'", *at)) {
            length = quote_length = at[1] == *at && at[2] == *at ? 3 : 1;
            quote = at;
        } else if (!quote) {
            depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        }
        buffer_append(line, at, *at == '\r' ? 0 : length);
        at += length - 1;
    }
    while (line->length && strchr(BLANK, line->data[line->length - 1]))
        line->data[--line->length] = '\0';
    return at + (*at == '\n');
}

static size_t key_length(const struct syntax *syntax, const char *key)
{
    const char *closing = strchr("\"'", *key) ? strchr(key + 1, *key) : NULL;
    const char *at = closing ? closing : key;
    while (*(at += strcspn(at, syntax->signs)) && syntax->value == GOES_ON_NESTED && !strchr(BLANK, at[1]))
        at++;
    return (size_t)(at - key);
}

static size_t indent_of(const char *line)
{
    return strspn(line, " \t");
}

static bool goes_on(const struct syntax *syntax, const struct entry_text *last, const char *line)
{
    bool is_deeper = indent_of(line) > indent_of(last->before);
    switch (syntax->value) {
    case GOES_ON_INDENTED:
        return is_deeper;
    case GOES_ON_ESCAPED:
        return text_ends(last->value, "\\") && !text_ends(last->value, "\\\\");
    case GOES_ON_NESTED:
        return line[indent_of(line)] == '-' || (is_deeper && *last->value);
    default:
        return false;
    }
}

/* In YAML a key with no value holds the lines that are indented beneath it. */
static size_t parent_by_indent(struct settings_outline *outline, const char *line)
{
    size_t parent = outline->count;
    while (parent && indent_of(outline->entries[parent - 1].before) >= indent_of(line))
        parent = outline->entries[parent - 1].parent;
    struct entry_text *entry = parent ? &outline->entries[parent - 1] : NULL;
    if (entry && entry->value) {
        AUTO_FREE char *before = entry->before;
        entry->before = text_format("%s\n", before);
        *entry->after = '\0';
        free(TAKE(entry->value));
    }
    return parent;
}

static void read_lines(struct settings_outline *outline, const struct syntax *syntax, const char *text)
{
    size_t parent = 0;
    while (*text) {
        AUTO_BUFFER line = {0};
        text = read_line(syntax, text, &line);
        const char *key = buffer_text(&line) + indent_of(buffer_text(&line));
        struct entry_text *last = outline->count ? &outline->entries[outline->count - 1] : NULL;
        if (!*key || text_equal(key, "---"))
            continue;
        if (last && last->value && goes_on(syntax, last, buffer_text(&line))) {
            AUTO_FREE char *start = last->value;
            last->value = text_format("%s\n%s", start, line.data);
        } else if (*key == '[' && text_ends(key, "]") && syntax->value != GOES_ON_NESTED) {
            key += strspn(key, "[");
            parent = add(outline, 0, key, strcspn(key, "]"), text_format("%s\n", line.data));
        } else {
            const char *sign = key + key_length(syntax, key), *value = sign + indent_of(sign);
            value += *value && strchr(syntax->signs, *value);
            value += indent_of(value);
            if (last && syntax->value == GOES_ON_NESTED)
                parent = parent_by_indent(outline, buffer_text(&line));
            add(outline, parent, key, (size_t)(sign - key), text_slice(line.data, (size_t)(value - line.data)));
            set_value(outline, text_copy(value), text_copy("\n"));
        }
    }
}

/* Attributes are dropped: the tools' settings have none but the namespace's. */
static bool read_elements(struct settings_outline *outline, const char *text)
{
    AUTO_BUFFER content = {0};
    size_t open = 0, depth = 0;
    for (const char *tag, *end; (tag = strchr(text, '<')); text = strchr(end, '>') + 1) {
        bool is_comment = text_starts(tag, "<!--"), is_data = text_starts(tag, "<![CDATA[");
        if (!(end = strstr(tag, is_comment ? "-->" : is_data ? "]]>" : ">")) || depth > DEEPEST)
            return false;
        buffer_append(&content, text, (size_t)((is_data ? end + strlen("]]>") : tag) - text));
        if (tag[1] == '!' || tag[1] == '?')
            continue;
        if (tag[1] != '/') {
            int length = (int)strcspn(tag + 1, BLANK "/>");
            open = add(outline, open, tag + 1, (size_t)length, text_format("<%.*s>", length, tag + 1));
            set_value(outline, NULL, text_format("</%.*s>\n", length, tag + 1));
            buffer_free(&content);
            depth++;
        }
        if (tag[1] != '/' && end[-1] != '/')
            continue;
        if (!depth--)
            return false;
        if (open == outline->count)
            outline->entries[open - 1].value = buffer_take(&content);
        open = outline->entries[open - 1].parent;
    }
    return !depth;
}

bool settings_outline_read(struct settings_outline *outline, const char *format, const char *text)
{
    for (size_t i = 0; i < COUNT(syntaxes); i++)
        if (text_equal(format, syntaxes[i].format)) {
            read_lines(outline, &syntaxes[i], text);
            return true;
        }
    return read_elements(outline, text);
}

void settings_outline_write(struct settings_outline *outline, struct buffer *text)
{
    struct entry_text *entries = outline->entries;
    for (size_t i = outline->count; i-- > 0;)
        if (entries[i].is_kept && entries[i].parent)
            entries[entries[i].parent - 1].is_kept = true;
    size_t open = 0;
    for (size_t i = 0; i <= outline->count; i++) {
        if (i < outline->count && !entries[i].is_kept)
            continue;
        for (; open && (i == outline->count || open != entries[i].parent); open = entries[open - 1].parent)
            buffer_append_text(text, entries[open - 1].after);
        if (i < outline->count)
            buffer_printf(text, "%s%s", entries[i].before, entries[i].value ? entries[i].value : "");
        open = i + 1;
    }
}

void settings_outline_free(struct settings_outline *outline)
{
    for (size_t i = 0; i < outline->count; i++) {
        free(outline->entries[i].name);
        free(outline->entries[i].before);
        free(outline->entries[i].value);
        free(outline->entries[i].after);
    }
    free(TAKE(outline->entries));
    outline->count = 0;
}
