/* Secrets whose name stands some lines above them: YAML block scalars, a table's column, a Secret, an output. */
#include "filter/scanner.h"
#include "filter/value.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_INDENT = 128, LONGEST_HEADER = 400, LIMIT_COLUMNS = 64, SHORTEST_HASH = 7 };

struct span {
    size_t start, end;
};

/* Reads a block a line at a time, as far as LIMIT_MATCH_BYTES. */
struct block {
    struct pass *pass;
    size_t first, next;
    struct span line; /* without its number, its diff mark and the space around it */
    size_t indent;
};

/* The length of what `git blame` puts before a line, or 0. */
static size_t blame_length(const char *line, size_t length)
{
    size_t hash = length && *line == '^';
    while (hash < length && isxdigit((unsigned char)line[hash]))
        hash++;
    const char *close = hash >= SHORTEST_HASH && hash < length && line[hash] == ' '
                            ? memchr(line, ')', MIN(length, LONGEST_INDENT))
                            : NULL;
    return close && isdigit((unsigned char)close[-1]) ? MIN(length, (size_t)(close - line) + 2) : 0;
}

/* Skips a listing's line number, as `cat -n` or `grep -n` gives it, and the file's name that grep puts before it. */
static size_t after_number(const char *text, size_t at, size_t end)
{
    for (size_t start = at; start < MIN(end, at + LONGEST_INDENT); start++) {
        size_t digits = start;
        while (digits < end && isdigit((unsigned char)text[digits]))
            digits++;
        bool is_marked = digits > start && digits < end && (text[digits] == ':' || text[digits] == '-');
        if (is_marked && (start == at || (text[start - 1] == text[digits] && memchr(text + at, '.', start - at))))
            return digits + 1;
        if (!isalnum((unsigned char)text[start]) && !strchr("_./:-", text[start]))
            break;
    }
    size_t blame = blame_length(text + at, end - at);
    return at + (blame ? blame : line_number_length(text + at, end - at));
}

/* A diff's mark and a list's dash count as indentation. */
static size_t after_indent(const char *text, size_t at, size_t end)
{
    size_t start = at;
    while (at < end &&
           (isblank((unsigned char)text[at]) || (at == start && text[at] == '+') ||
            (text[at] == '-' && at + 1 < end && (at == start || text[at + 1] == ' ') && text[at + 1] != '-')))
        at++;
    return at;
}

/* The start of the line that holds `at`, if it is within `reach`. */
static bool find_line_start(const char *text, size_t at, size_t reach, size_t *start)
{
    const char *newline = memrchr(text + at - MIN(at, reach), '\n', MIN(at, reach));
    *start = newline ? (size_t)(newline - text) + 1 : 0;
    return newline || at < reach;
}

bool block_starts_line(const struct pass *pass, size_t at)
{
    size_t start;
    return find_line_start(pass->text, at, LONGEST_INDENT, &start) &&
           after_indent(pass->text, after_number(pass->text, start, at), at + 1) >= at;
}

/* Moves to the next line that is not blank. At the end of the text, it notes that the block may go on. */
static bool block_next(struct block *block)
{
    struct pass *pass = block->pass;
    const char *text = pass->text;
    while (block->next - block->first < LIMIT_MATCH_BYTES) {
        if (block->next >= pass->length) {
            pass->open_block = pass->open_block ? pass->open_block : text + block->first;
            return false;
        }
        size_t start = block->next, reach = MIN(pass->length - start, LIMIT_MATCH_BYTES);
        const char *newline = memchr(text + start, '\n', reach);
        size_t end = newline ? (size_t)(newline - text) : start + reach;
        /* A line that is cut short may yet turn out to belong to the block. */
        if (end == pass->length && !pass->open_block)
            pass->open_block = text + block->first;
        block->next = end + 1;
        start = after_number(text, start, end);
        block->line = (struct span){after_indent(text, start, end), end};
        block->indent = block->line.start - start;
        while (block->line.end > block->line.start && isspace((unsigned char)text[block->line.end - 1]))
            block->line.end--;
        if (block->line.end > block->line.start)
            return true;
    }
    return false;
}

/* Reads the line that holds `at`. A block within one that was read is passed over, which keeps the cost linear. */
static bool block_open(struct block *block, struct pass *pass, size_t at, size_t done)
{
    *block = (struct block){pass};
    if (at < done || !find_line_start(pass->text, at, LONGEST_HEADER, &block->first))
        return false;
    block->next = block->first;
    return block_next(block);
}

/* Without the spaces, the comma and the quotes around it. */
static struct span unquoted(const char *text, struct span span)
{
    while (span.start < span.end && isblank((unsigned char)text[span.start]))
        span.start++;
    while (span.start < span.end && (isblank((unsigned char)text[span.end - 1]) || text[span.end - 1] == ','))
        span.end--;
    char first = span.end - span.start >= 2 ? text[span.start] : ' ';
    if ((first == '"' || first == '\'') && text[span.end - 1] == first)
        return (struct span){span.start + 1, span.end - 1};
    return span;
}

static bool span_is(const char *text, struct span span, const char *word)
{
    return span.end - span.start == strlen(word) && memcmp(text + span.start, word, strlen(word)) == 0;
}

static bool add_if_secret(struct pass *pass, int rule, struct span value, const char *kind, enum check check)
{
    size_t length = value.end - value.start;
    if (length == 0 || memchr(pass->text + value.start, ' ', length) ||
        !value_is_secret(check, pass->text + value.start, length))
        return false;
    pass_add(pass, (struct finding){value.start, value.end, kind}, rule);
    return true;
}

/* Nothing but data stands in a block, so plain words count as a password there. */
static enum check check_in_block(const struct name *name)
{
    return name->check == CHECK_CHOSEN ? CHECK_WORD : name->check;
}

void block_read_scalar(struct pass *pass, int rule, size_t at, const struct name *name)
{
    struct block block;
    if (!block_open(&block, pass, at, pass->block_done))
        return;
    enum check check = check_in_block(name);
    for (size_t indent = block.indent; block_next(&block) && block.indent > indent;) {
        pass->block_done = block.line.end;
        /* A folded secret goes on, however short its last line. Anything else is a document, for the other rules. */
        if (!add_if_secret(pass, rule, block.line, name->kind, check))
            return;
        check = CHECK_NONE;
    }
}

/* The number of fields, or 0 for too many. */
static size_t split_row(const char *text, struct span line, char separator, struct span fields[LIMIT_COLUMNS])
{
    size_t count = 0;
    bool is_quoted = false;
    for (size_t at = line.start, start = at; at <= line.end; at++) {
        is_quoted ^= at < line.end && text[at] == '"';
        if (at < line.end && (is_quoted || text[at] != separator))
            continue;
        if (count == LIMIT_COLUMNS)
            return 0;
        fields[count++] = (struct span){start, at};
        start = at + 1;
    }
    return count;
}

/* A list of parameters in code has spaces after its commas, or brackets. */
static bool is_heading(const char *text, struct span field, char separator)
{
    if (separator != '|' && (field.start == field.end || text[field.start] == ' '))
        return false;
    field = unquoted(text, field);
    for (size_t at = field.start; at < field.end; at++)
        if (!isalnum((unsigned char)text[at]) && !strchr(" _-", text[at]) && !(text[at] & 0x80))
            return false;
    return true;
}

/* The line under a header, as SQL shells and Markdown draw it. */
static bool is_rule_line(const char *text, struct span line)
{
    while (line.start < line.end && strchr("-+|: ", text[line.start]))
        line.start++;
    return line.start == line.end;
}

void block_read_table(struct pass *pass, int rule, size_t at, char separator)
{
    struct block block;
    struct span fields[LIMIT_COLUMNS];
    struct name names[LIMIT_COLUMNS];
    if (!block_open(&block, pass, at, pass->block_done))
        return;
    pass->block_done = block.line.end;
    size_t count =
        block.line.end - block.first > LONGEST_HEADER ? 0 : split_row(pass->text, block.line, separator, fields);
    for (size_t i = 0; i < count; i++) {
        if (!is_heading(pass->text, fields[i], separator))
            return;
        struct span heading = unquoted(pass->text, fields[i]);
        names[i] = name_read(pass->text + heading.start, heading.end - heading.start);
    }
    while (count > 1 && block_next(&block)) {
        if (is_rule_line(pass->text, block.line))
            continue;
        size_t filled = split_row(pass->text, block.line, separator, fields);
        bool is_cut_short = block.next > pass->length && filled > 1;
        if (filled > count || (filled < count && !is_cut_short))
            return;
        pass->block_done = block.line.end;
        for (size_t i = 0; i < filled; i++)
            if (names[i].kind)
                add_if_secret(pass, rule, unquoted(pass->text, fields[i]), names[i].kind,
                              separator == ',' ? check_in_block(&names[i]) : names[i].check);
    }
}

/* A line of YAML, or of indented JSON. */
static void split_member(const char *text, struct span line, struct span *key, struct span *value)
{
    const char *colon = memchr(text + line.start, ':', line.end - line.start);
    size_t at = colon ? (size_t)(colon - text) : line.end;
    *key = unquoted(text, (struct span){line.start, at});
    *value = unquoted(text, (struct span){MIN(at + 1, line.end), line.end});
}

static bool is_public_member(const char *text, struct span key, struct span value)
{
    static const char certificate[] = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS"; /* its first line, in base64 */
    struct span start = {value.start, MIN(value.end, value.start + strlen(certificate))};
    struct span ending = {key.end - MIN(key.end - key.start, strlen(".crt")), key.end};
    return span_is(text, ending, ".crt") || span_is(text, key, "namespace") || span_is(text, start, certificate);
}

struct object {
    bool is_secret;       /* its `kind` has been seen, and says so */
    enum check check;     /* for the members of the present section; CHECK_NONE if they are not data */
    size_t member_indent; /* 0 before the first */
    bool is_in_scalar;    /* the last member's value is on the lines below it */
};

/* kubectl prints `data` before `kind`. Until the kind is known, base64 tells a Secret from a ConfigMap. */
static enum check section_check(const char *text, struct span key, bool is_secret)
{
    if (span_is(text, key, "data"))
        return is_secret ? CHECK_WORD : CHECK_ENCODED;
    return span_is(text, key, "stringData") ? CHECK_CHOSEN : CHECK_NONE;
}

static void read_member(const struct block *block, int rule, struct object *object, struct span key, struct span value)
{
    const char *text = block->pass->text, *kind = builtin_rules[rule].kind;
    object->member_indent = object->member_indent ? object->member_indent : block->indent;
    if (block->indent > object->member_indent) {
        /* A key in PEM is left to its own rule, and a certificate alone. */
        object->is_in_scalar &= text[block->line.start] != '-' && !is_public_member(text, block->line, block->line);
        if (object->is_in_scalar)
            add_if_secret(block->pass, rule, block->line, kind, CHECK_ENCODED);
        return;
    }
    bool is_public = is_public_member(text, key, value);
    object->is_in_scalar = !is_public && value.start < value.end && strchr("|>", text[value.start]);
    if (!is_public)
        add_if_secret(block->pass, rule, value, kind, object->check);
}

void block_read_kubernetes(struct pass *pass, int rule, size_t at)
{
    struct block block;
    if (!block_open(&block, pass, at, pass->rule_done[rule]))
        return;
    struct object object = {0};
    size_t indent = block.indent;
    do {
        struct span key, value;
        split_member(pass->text, block.line, &key, &value);
        bool is_kind = block.indent == indent && span_is(pass->text, key, "kind");
        if (block.indent < indent || span_is(pass->text, key, "---") ||
            (is_kind && !span_is(pass->text, value, "Secret")))
            return;
        if (block.indent == indent)
            object = (struct object){object.is_secret || is_kind, section_check(pass->text, key, object.is_secret)};
        else if (object.check != CHECK_NONE)
            read_member(&block, rule, &object, key, value);
        pass->rule_done[rule] = block.line.end;
    } while (block_next(&block));
}

static bool is_sensitive_output(struct block block, int rule)
{
    const char *text = block.pass->text;
    size_t indent = block.indent;
    do {
        struct span key, value;
        split_member(text, block.line, &key, &value);
        if (block.indent == indent && span_is(text, key, "sensitive"))
            return span_is(text, value, "true");
        if (block.indent == indent && !span_is(text, key, "value") && !span_is(text, key, "type") &&
            !span_is(text, key, "]") && !span_is(text, key, "}"))
            return false;
        block.pass->rule_done[rule] = block.line.end;
    } while (block_next(&block) && block.indent >= indent);
    return false;
}

void block_read_terraform(struct pass *pass, int rule, size_t at)
{
    struct block block;
    if (!block_open(&block, pass, at, pass->rule_done[rule]) || !is_sensitive_output(block, rule))
        return;
    bool is_in_value = false;
    size_t indent = block.indent;
    do {
        struct span key, value, whole = unquoted(pass->text, block.line);
        split_member(pass->text, block.line, &key, &value);
        bool is_member = memmem(pass->text + whole.start, block.line.end - whole.start, "\": ", 3);
        if (block.indent == indent)
            is_in_value = span_is(pass->text, key, "value");
        else if (is_in_value)
            add_if_secret(pass, rule, is_member ? value : whole, builtin_rules[rule].kind, CHECK_WORD);
        pass->rule_done[rule] = MAX(pass->rule_done[rule], block.line.end);
    } while (block_next(&block) && block.indent >= indent);
}

size_t block_undecided_start(const char *text, size_t length)
{
    static const char opening[] = "\"value\": ";
    const char *end = text + length;
    for (const char *at = end - MIN(length, LIMIT_MATCH_BYTES);
         (at = memmem(at, (size_t)(end - at), opening, strlen(opening))) && (at += strlen(opening)) < end;) {
        if (*at != '[' && *at != '{')
            continue;
        struct pass pass = {.text = text, .length = length};
        struct block block;
        if (block_open(&block, &pass, (size_t)(at - text), 0) && block.line.end == (size_t)(at - text) + 1 &&
            !is_sensitive_output(block, 0) && pass.open_block &&
            block.line.start + strlen(opening) == (size_t)(at - text))
            return block.first;
        at = MAX(at, text + pass.rule_done[0]);
    }
    return length;
}
