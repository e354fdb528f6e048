/* A name, what joins it to a value in some syntax, and the value. The syntaxes are in rules/contexts.txt. */
#include "filter/scanner.h"
#include "filter/value.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_PARAMETER = 32, LIMIT_NESTING = 3 };

/* The pattern's marks, which say what may follow. */
enum syntax {
    SYNTAX_OPERATOR = 'o',  /* a literal, or a bare word that may be code */
    SYNTAX_SETTING = 's',   /* a literal, or a bare word that is data */
    SYNTAX_LITERAL = 'l',   /* only a literal */
    SYNTAX_ELEMENT = 'e',   /* data up to the next tag */
    SYNTAX_DIRECTIVE = 'd', /* a word that ends the line, which is data if the name starts it */
    SYNTAX_SENTENCE = 't',  /* a word of prose that has the look of a password */
    SYNTAX_NEAR = 'n',      /* a word that merely stands beside the name */
    SYNTAX_BLOCK = 'b',     /* indented lines */
};

struct assignment {
    struct pass *pass;
    size_t keyword, name_start, name_end;
    enum syntax syntax;
    size_t start, end; /* of the value */
    bool is_quoted, is_unclosed;
    bool has_line;    /* it is a line of a configuration file, or a variable, and not part of a list */
    bool is_env_line; /* it is both, so brackets and "&" are part of the value */
};

/* Unrolled for a constant set, which strchr is not. */
static inline bool is_one_of(char character, const char *set)
{
    bool found = false;
#pragma GCC unroll 16
    for (size_t i = 0; i < strlen(set); i++)
        found |= character == set[i];
    return found;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '-' || character == '.';
}

/* The text's end reads as a line's. */
static char byte_at(const struct pass *pass, size_t at)
{
    return at < pass->length ? pass->text[at] : '\n';
}

static bool find_name(struct assignment *found)
{
    const struct pass *pass = found->pass;
    size_t at = found->keyword, start = at, end = at + 1;
    while (end - start <= LONGEST_NAME && is_name_character(byte_at(pass, end)))
        end++;
    while (end - start <= LONGEST_NAME && start > 0 && is_name_character(pass->text[start - 1]))
        start--;
    /* The letter of an escaped line break is not part of it. */
    if (start > 0 && start < at && pass->text[start - 1] == '\\' && is_one_of(pass->text[start], "nrt"))
        start++;
    found->name_start = start;
    found->name_end = end;
    return end - start <= LONGEST_NAME;
}

/* With the word before it, as in "Public key" and "API key", and any between it and the value. */
static struct name read_name(const struct assignment *found)
{
    const char *text = found->pass->text;
    size_t start = found->name_start, end = found->name_end;
    if (found->syntax == SYNTAX_NEAR && text[end] == ' ')
        end = found->start;
    struct name alone = name_read(text + start, end - start);
    if (!alone.kind || alone.check == CHECK_CHOSEN || start < 2 || text[start - 1] != ' ' || text[start] == '-')
        return alone;
    for (start--; start > 0 && end - start < LONGEST_NAME && isalpha((unsigned char)text[start - 1]);)
        start--;
    struct name both = name_read(text + start, end - start);
    return !both.kind || both.check != CHECK_OPAQUE ? both : alone;
}

/* Half of the names in source code end like this, which no syntax does unless the name is a value or a flag. */
static bool leads_nowhere(const struct assignment *found)
{
    const struct pass *pass = found->pass;
    if (pass->text[found->name_start] == '-' ||
        (found->name_start >= 2 && memcmp(pass->text + found->name_start - 2, ": ", 2) == 0))
        return false;
    char next = byte_at(pass, found->name_end), after = byte_at(pass, found->name_end + 1);
    return is_one_of(next, "/;)\r\n") || (next == ',' && is_one_of(after, " \r\n")) ||
           (next == '(' && !is_one_of(after, "\"'`\\ "));
}

static bool find_syntax(struct assignment *found, int rule)
{
    struct pass *pass = found->pass;
    if (leads_nowhere(found))
        return false;
    size_t start = found->name_start, end = MIN(pass->length, start + LIMIT_LEAD_IN);
    struct finding lead_in;
    if (pass_match(pass, builtin_code(pass->filter, (size_t)rule), start, start, end, &lead_in) != MATCH)
        return false;
    found->syntax = *pcre2_get_mark(pass->filter->tools.match);
    found->start = lead_in.end;
    if (found->syntax == SYNTAX_DIRECTIVE && !block_starts_line(pass, start))
        found->syntax = SYNTAX_NEAR;
    return true;
}

/* A string literal, perhaps with a prefix, and perhaps escaped because it lies in another. */
static bool read_literal(struct assignment *found)
{
    const struct pass *pass = found->pass;
    size_t at = found->start + is_one_of(byte_at(pass, found->start), "bfruLN@"), escapes = 0;
    while (escapes < 3 && byte_at(pass, at + escapes) == '\\')
        escapes++;
    char quote = byte_at(pass, at + escapes);
    if (!is_one_of(quote, "\"'`"))
        return false;
    at += escapes + 1;
    at += byte_at(pass, at) == quote && byte_at(pass, at + 1) == quote ? 2 : 0;
    found->is_quoted = true;
    found->start = found->end = at;
    for (; at - found->start < LIMIT_VALUE_BYTES && !is_one_of(byte_at(pass, at), "\r\n"); at++) {
        if (pass->text[at] == quote) {
            found->end = at - MIN(escapes, at - found->start);
            return true;
        }
        at += escapes == 0 && pass->text[at] == '\\' && is_one_of(byte_at(pass, at + 1), "\\\"'");
    }
    /* At the end of the text it is cut short, or is still being written. */
    found->end = at;
    found->is_unclosed = at < pass->length;
    return true;
}

/* Whether "name=" follows, as in a query or a connection string. */
static bool starts_parameter(const struct pass *pass, size_t at)
{
    size_t end = at;
    while (end - at < LONGEST_PARAMETER &&
           (is_name_character(byte_at(pass, end)) || is_one_of(byte_at(pass, end), " ;[]")))
        end++;
    return end > at && byte_at(pass, end) == '=';
}

/* A line of an env file or of a list of variables, whose value is all the rest of the word. */
static bool is_variable(const struct assignment *found)
{
    const char *text = found->pass->text;
    for (size_t at = found->name_start; at < found->name_end; at++)
        if (islower((unsigned char)text[at]))
            return false;
    return text[found->name_end] == '=' && found->start == found->name_end + 1 + found->is_quoted;
}

static bool starts_line(const struct assignment *found)
{
    size_t start = found->name_start, size = strlen("export ");
    bool is_exported = start >= size && memcmp(found->pass->text + start - size, "export ", size) == 0;
    return is_exported || block_starts_line(found->pass, start);
}

static bool ends_word(const struct assignment *found, size_t at)
{
    const struct pass *pass = found->pass;
    char here = byte_at(pass, at);
    if ((unsigned char)here <= ' ' || is_one_of(here, "\"'`"))
        return true;
    if (here == '\\')
        return is_one_of(byte_at(pass, at + 1), "nrt\\\"' \r\n");
    if (here == '<')
        return found->syntax == SYNTAX_ELEMENT || byte_at(pass, at + 1) == '/';
    if (is_one_of(here, ",;") && !found->has_line)
        return true;
    return (here == ';' || (is_one_of(here, "&,") && !found->is_env_line)) && starts_parameter(pass, at + 1);
}

/* The punctuation of the sentence or the code around it is not part of it. */
static void read_word(struct assignment *found)
{
    const char *text = found->pass->text;
    size_t end = found->start;
    int depth = 0;
    bool is_first = starts_line(found);
    found->has_line = found->syntax == SYNTAX_ELEMENT || is_variable(found) || is_first;
    found->is_env_line = is_first && is_variable(found);
    for (; end - found->start < LIMIT_VALUE_BYTES && !ends_word(found, end); end++)
        depth += is_one_of(text[end], "([{") - is_one_of(text[end], ")]}");
    for (; end > found->start; end--) {
        bool closes = depth < 0 && is_one_of(text[end - 1], ")]}");
        bool ends_sentence = closes || is_one_of(text[end - 1], ".:");
        if (!is_one_of(text[end - 1], ",;") && (found->is_env_line || !ends_sentence))
            break;
        depth += closes;
    }
    found->end = end;
}

static bool ends_line(const struct pass *pass, size_t at)
{
    size_t end = at;
    while (end - at < LONGEST_PARAMETER && byte_at(pass, end) == ' ')
        end++;
    return is_one_of(byte_at(pass, end), "\r\n") || (end > at && byte_at(pass, end) == '#');
}

/* A list of files has a hash beside each. */
static bool is_in_path(const struct assignment *found)
{
    const char *text = found->pass->text;
    return memchr(text + found->keyword, '.', found->name_end - found->keyword) ||
           (found->name_start > 0 && text[found->name_start - 1] == '/');
}

/* Without quotes, a plain word may be a variable or prose. */
static enum check check_for_bare_password(const struct assignment *found, enum check chosen)
{
    const struct pass *pass = found->pass;
    char next = byte_at(pass, found->end), link = pass->text[found->name_end];
    bool is_last = ends_line(pass, found->end);
    if (found->syntax != SYNTAX_OPERATOR) {
        bool may_be_prose = link == ' ' && next == ' ' && isalpha((unsigned char)byte_at(pass, found->end + 1));
        return may_be_prose ? CHECK_CHOSEN : CHECK_WORD;
    }
    if (is_one_of(next, ",)"))
        return CHECK_RANDOM;
    if (is_variable(found))
        return CHECK_WORD;
    bool is_member = memchr(pass->text + found->name_start, '.', found->name_end - found->name_start);
    bool is_parameter = link == '=' && found->start == found->name_end + 1 && !is_member;
    if (is_last && found->has_line && (link != ' ' || isdigit((unsigned char)pass->text[found->start])))
        return chosen;
    return is_last || is_parameter ? CHECK_CHOSEN : CHECK_RANDOM;
}

/* What the value must pass, given where it stands. */
static enum check check_for(const struct assignment *found, const struct name *name)
{
    enum check least = name->check, chosen = name->is_plain ? CHECK_SPELT : CHECK_CHOSEN;
    if (found->syntax == SYNTAX_NEAR)
        return CHECK_OPAQUE;
    if (least != CHECK_CHOSEN || found->syntax == SYNTAX_LITERAL || found->syntax == SYNTAX_DIRECTIVE ||
        found->syntax == SYNTAX_SENTENCE)
        return least;
    if (found->is_quoted)
        return found->syntax == SYNTAX_SETTING || is_variable(found) ? CHECK_WORD : chosen;
    return check_for_bare_password(found, chosen);
}

static bool has_figure(const struct assignment *found)
{
    for (size_t at = found->start; at < found->end; at++)
        if (isdigit((unsigned char)found->pass->text[at]))
            return true;
    return false;
}

/* False if there is none, or it is code. */
static bool read_value(struct assignment *found)
{
    const struct pass *pass = found->pass;
    if ((found->syntax == SYNTAX_NEAR || found->syntax == SYNTAX_DIRECTIVE) && is_in_path(found))
        return false;
    if (!read_literal(found))
        read_word(found);
    size_t length = found->end - found->start;
    if (length < SHORTEST_PASSWORD || found->is_quoted)
        return length >= SHORTEST_PASSWORD && !found->is_unclosed;
    char next = byte_at(pass, found->end);
    if (found->syntax == SYNTAX_ELEMENT && next != '<' && !ends_line(pass, found->end))
        return false;
    if (found->is_env_line && ends_line(pass, found->end) && has_figure(found))
        return true;
    return found->syntax != SYNTAX_LITERAL && !value_is_expression(pass->text + found->start, length, next);
}

/* The separator of a table, if the name may be one of its headings; else 0. */
static char table_separator(const struct assignment *found)
{
    const struct pass *pass = found->pass;
    size_t after = found->name_end + (byte_at(pass, found->name_end) == '"'), next = after;
    while (next - after < LONGEST_NAME && byte_at(pass, next) == ' ')
        next++;
    char here = byte_at(pass, next);
    if (here == '|' || (next == after && is_one_of(here, ",\t") && byte_at(pass, next + 1) != ' '))
        return here;
    if (!is_one_of(here, "\r\n"))
        return 0;
    size_t before = found->name_start;
    while (before > 0 && found->name_start - before < LONGEST_PARAMETER &&
           (isalpha((unsigned char)pass->text[before - 1]) || is_one_of(pass->text[before - 1], " \"")))
        before--;
    return before > 0 && is_one_of(pass->text[before - 1], ",\t|") ? pass->text[before - 1] : 0;
}

static bool add_value(struct assignment *found, int rule)
{
    if (!read_value(found))
        return false;
    struct name name = read_name(found);
    if (!name.kind ||
        !value_is_assigned(check_for(found, &name), found->pass->text + found->start, found->end - found->start))
        return false;
    pass_add(found->pass, (struct finding){found->start, found->end, name.kind}, rule);
    return true;
}

/*
 * A diff shows a name once, and both its values on lines that differ in their marks. Moves on to the new one. The old
 * one, whatever it is, begins at `old`.
 */
static bool find_new_value(struct assignment *found, size_t old)
{
    const struct pass *pass = found->pass;
    const char *text = pass->text, *end = text + MIN(pass->length, found->name_start + LIMIT_LEAD_IN);
    const char *before = old > found->name_end ? memrchr(text + found->name_end, '\n', old - found->name_end) : NULL;
    if (!before || before + 1 == text + old || before[1] != '-' || text + old >= end)
        return false;
    const char *lead = before + 2, *after = memchr(text + old, '\n', (size_t)(end - text) - old);
    /* Git's remark on a missing line break. */
    if (after && after + 1 < end && after[1] == '\\')
        after = memchr(after + 1, '\n', (size_t)(end - after) - 1);
    if (!after || after + 1 == end || after[1] != '+')
        return false;
    for (after += 2; after < end && *after == ' ';)
        after++;
    while (lead < text + old && *lead == ' ')
        lead++;
    size_t length = (size_t)(text + old - lead);
    if (length > (size_t)(end - after) || memcmp(lead, after, length) != 0)
        return false;
    found->start = (size_t)(after - text) + length;
    found->is_quoted = found->is_unclosed = false;
    return true;
}

/* A value that is no secret may hold other names, as a URL does. Only so many are read, to keep the cost linear. */
static size_t after_plain_value(const struct assignment *found)
{
    struct pass *pass = found->pass;
    if (found->end <= found->start)
        return found->name_end;
    pass->plain_depth = found->keyword < pass->plain_end ? pass->plain_depth + 1 : 0;
    pass->plain_end = found->end;
    return pass->plain_depth < LIMIT_NESTING ? found->name_end : found->end;
}

size_t assignment_read(struct pass *pass, int rule, size_t at)
{
    struct assignment found = {pass, at};
    if (!find_name(&found))
        return found.name_end;
    char separator = table_separator(&found);
    if (separator)
        block_read_table(pass, rule, at, separator);
    if (!find_syntax(&found, rule))
        return found.name_end;
    if (found.syntax != SYNTAX_BLOCK) {
        size_t old = found.start, done = add_value(&found, rule) ? found.end : after_plain_value(&found);
        return find_new_value(&found, old) && add_value(&found, rule) ? found.end : done;
    }
    struct name name = read_name(&found);
    if (name.kind)
        block_read_scalar(pass, rule, at, &name);
    return found.name_end;
}
