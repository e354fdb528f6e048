#include "filter/learn.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/name.h"
#include "filter/unescape.h"
#include "filter/value.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
#define BLANKS " \t\r"
#define DIGITS "0123456789"
#define FIELD_ENDS " ;&,}\"'"
#define QUOTES "\"'`"
enum { LONGEST_LISTED = 128 }; /* a value that may as well be several settings */

/* Two sets of values. */
struct lesson {
    json_t *secrets;
    json_t *ordinary; /* what the file gives to other names, such as a database's or a user's */
};

static void note(json_t *set, const char *value, size_t length)
{
    if (length <= LIMIT_KNOWN_BYTES)
        json_object_setn_new_nocheck(set, value, length, json_null());
}

/* Of a value with several lines, such as a private key, each generated one counts on its own. */
static void note_lines(struct lesson *lesson, const char *value, size_t length)
{
    for (size_t at = 0, end; at < length; at = end + 1) {
        while (at < length && strchr(BLANKS, value[at]))
            at++;
        for (end = at; end < length && !strchr("\r\n", value[end]);)
            end++;
        if (end > at && value_is_secret(CHECK_OPAQUE, value + at, end - at))
            note(lesson->secrets, value + at, end - at);
    }
}

static void note_secret(struct lesson *lesson, enum check check, const char *value, size_t length)
{
    if (memchr(value, '\n', length))
        note_lines(lesson, value, length);
    else if (value_is_worth_knowing(check, value, length))
        note(lesson->secrets, value, length);
}

/* Programs differ over what a file's escapes mean, so each reading counts. */
static void note_readings(struct lesson *lesson, enum check check, const char *value, size_t length)
{
    if (!length || (!memchr(value, '\n', length) && !value_is_worth_knowing(check, value, length)))
        return;
    AUTO_FREE char *plain = allocate(length);
    size_t size = unescape(value, length, 0, plain, NULL);
    note_secret(lesson, check, value, length);
    note_secret(lesson, check, plain, size);
    size = 0;
    for (size_t at = 0; at < length; at++) {
        at += at + 1 < length && (value[at] == '\\' || (value[at] == '$' && value[at + 1] == '$'));
        plain[size++] = value[at];
    }
    note_secret(lesson, check, plain, size);
}

static size_t trimmed(const char *value, size_t length)
{
    while (length && strchr(BLANKS, value[length - 1]))
        length--;
    return length;
}

/* NULL if it is never closed. */
static const char *closing_quote(const char *opening)
{
    const char *at = opening + 1;
    for (; *at && *at != *opening && (size_t)(at - opening) < (size_t)4 * LIMIT_KNOWN_BYTES; at++)
        at += *at == '\\' && at[1] && (*opening == '"' || (at[1] == *opening && !isspace((unsigned char)at[2])));
    return *at == *opening ? at : NULL;
}

/* Without what a slip leaves around it: a quote that is not closed, curly ones, a no-break space. */
static const char *without_slips(const char *value, size_t *length)
{
    static const char *const slips[] = {"\"", "'", "“", "”", "‘", "’", "\xc2\xa0"};
    for (size_t i = 0; i < COUNT(slips); i++) {
        size_t size = strlen(slips[i]);
        if (*length > size && memcmp(value, slips[i], size) == 0)
            value += size, *length -= size;
        if (*length > size && memcmp(value + *length - size, slips[i], size) == 0)
            *length -= size;
    }
    return value;
}

/* With the password of "user:password", and the key of "base64:key". "host:port" is no secret. */
static void note_value(struct lesson *lesson, enum check check, const char *value, size_t length)
{
    size_t head = strspn(value, NAME_LETTERS) + 1, tail = length > head ? length - head : 0;
    bool is_pair = tail && ((value[head - 1] == ':' && value[head] != '/') || text_starts(value, "neo4j/"));
    if (is_pair && tail <= strlen("65535") && strspn(value + head, DIGITS) >= tail)
        return;
    note_readings(lesson, check, value, length);
    size_t meant_length = length;
    const char *meant = without_slips(value, &meant_length);
    if (meant_length < length)
        note_readings(lesson, check, meant, meant_length);
    if (is_pair)
        note_readings(lesson, check == CHECK_OPAQUE ? check : CHECK_CHOSEN, value + head, tail);
}

struct assignment {
    struct name name;
    const char *value;
    bool may_be_code, may_be_prose;
};

/*
 * Unquoted, it runs to a comment or the line's end. Some programs end it at any '#', a shell at a space, and a list
 * of settings at the next one. Returns where to read on.
 */
static const char *read_bare(struct lesson *lesson, const struct assignment *found)
{
    const char *value = found->value;
    enum check check = found->name.check;
    size_t length = 0, first = strcspn(value, "#\n" BLANKS), field = strcspn(value, FIELD_ENDS "\n");
    while (length <= LIMIT_KNOWN_BYTES && value[length] && value[length] != '\n' &&
           !(length && strchr("#;", value[length]) && strchr(BLANKS, value[length - 1])))
        length++;
    length = trimmed(value, length);
    size_t rest = length > field ? length - field : 0;
    bool is_listed = rest && (strspn(value + field, FIELD_ENDS) >= rest || strcspn(value + field, "=:\n") < rest);
    if (found->may_be_prose && memchr(value, ' ', length) && !is_listed)
        length = 0;
    if (length && (!is_listed || length <= LONGEST_LISTED) &&
        !(found->may_be_code && value_is_expression(value, length, '\n')))
        note_value(lesson, check, value, length);
    if (is_listed && field && !(found->may_be_code && value_is_expression(value, field, value[field])))
        note_value(lesson, check, value, field);
    if (first && first < length && (value[first] == '#' || value_is_secret(CHECK_CHOSEN, value, first)))
        note_readings(lesson, check, value, first);
    return value + (is_listed ? field : MAX(length, first));
}

/* Returns where to read on. A quote that a slip left open must not take the next lines with it. */
static const char *read_quoted(struct lesson *lesson, struct name name, const char *value, const char *closing)
{
    size_t length = (size_t)(closing - value);
    if (!name.kind) {
        note(lesson->ordinary, value, length);
        return value; /* it may be a list of settings */
    }
    note_value(lesson, name.check, value, length);
    if (memchr(value, '\n', length))
        return strchr(value, '\n');
    return name.check == CHECK_OPAQUE ? value : closing + 1; /* key="DbPassword" */
}

/* A hidden file holds little else than secrets, so a name needs to say less there. */
static struct name read_name(const char *text, size_t length)
{
    static const char *const signs[] = {"secret", "salt", "pepper"};
    struct name name = name_read(text, length);
    if (name.is_plain)
        name.check = CHECK_CHOSEN;
    /* ADMIN_TOKEN and API_KEY hold nothing else, while DB_AUTH may name a method. */
    AUTO_FREE char *copy = length > LONGEST_NAME ? NULL : text_slice(text, length);
    if (name.kind && name.check == CHECK_RANDOM && copy && (strcasestr(copy, "token") || strcasestr(copy, "key")) &&
        !strcasestr(copy, "ssh"))
        name.check = CHECK_SPELT;
    for (size_t i = 0; copy && !name.kind && i < COUNT(signs); i++)
        if (strcasestr(copy, signs[i]))
            return (struct name){signs[i], CHECK_OPAQUE};
    return name;
}

/* Past YAML's anchor and tag; to the next line, if the value stands there alone. */
static const char *find_yaml_value(const char *at)
{
    for (size_t word; (*at == '&' || text_starts(at, "!!")) && at[word = strcspn(at, "\n" BLANKS)] == ' ';)
        at += word + strspn(at + word, BLANKS);
    if (*at != '\n' || !at[1] || !strchr(" \t", at[1]))
        return at;
    const char *next = at + 1 + strspn(at + 1, BLANKS);
    next += text_starts(next, "- ") ? 2 : 0;
    return next[strcspn(next, ":#\n")] == ':' || *next == '#' ? at : next;
}

/* Sets where the value of the name from `start` to `end` begins. False if nothing is assigned to it. */
static bool find_value(const char *text, const char *start, const char *end, struct assignment *found)
{
    bool is_member = *end && strchr(QUOTES, *end);
    const char *sign = end + is_member + strspn(end + is_member, BLANKS);
    bool is_argument =
        is_member && *sign == ',' && start - text >= 3 && (start[-2] == '(' || text_starts(start - 3, "( "));
    sign += (*sign == ':' || *sign == '?') && sign[1] == '=';
    if (*sign != '=' && *sign != ':' && !is_argument)
        return false;
    const char *at = sign + 1 + strspn(sign + 1, BLANKS);
    at = *sign == ':' && found->name.kind ? find_yaml_value(at) : at;
    found->value = at + ((*at == '$' || *at == '[') && at[1] && strchr(QUOTES, at[1]));
    found->may_be_code = *sign != ':' && at > end + 1;
    found->may_be_prose &= *sign == ':';
    return true;
}

/* NAME=value, name = value, name: value and "name": "value", in comments too; a "value" just after a secret's name. */
static void read_assignments(struct lesson *lesson, const char *text)
{
    struct name last = {0};
    bool is_comment = false;
    for (const char *at = text, *start; *(start = at + strcspn(at, NAME_LETTERS));) {
        for (; at < start; at++)
            is_comment = *at != '\n' && (is_comment || *at == '#');
        const char *end = at = start + strspn(start, NAME_LETTERS);
        bool is_value = end - start == strlen("value") && strncasecmp(start, "value", strlen("value")) == 0;
        struct assignment found = {is_value ? last : read_name(start, (size_t)(end - start)),
                                   .may_be_prose = is_comment};
        last = found.name;
        if (!find_value(text, start, end, &found))
            continue;
        last = (struct name){0};
        at = found.value;
        const char *closing = *at && strchr(QUOTES, *at) ? closing_quote(at) : NULL;
        bool is_close = at == end + 1; /* as in an env file; after a colon, as in .pgpass */
        if (closing)
            at = read_quoted(lesson, found.name, at + 1, closing);
        else if (found.name.kind && ((is_close && *end == '=') || !strchr("{[", *at)))
            at = read_bare(lesson, &found);
        else if (!found.name.kind && !(is_close && *end == ':') && strchr("\n" BLANKS, at[strspn(at, NAME_LETTERS)]))
            note(lesson->ordinary, at, strspn(at, NAME_LETTERS));
    }
}

/* A URL's user, host and path are ordinary values, as DB_USER's is. */
static void read_urls(struct lesson *lesson, const char *text)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        for (const char *end = at + strcspn(at, "?\n" QUOTES BLANKS); at < end; at += at < end) {
            size_t length = strspn(at, NAME_LETTERS);
            bool is_user = at[length] == ':' && at[-1] == '/';
            if (is_user || (at + length == end && at[-1] == '/'))
                note(lesson->ordinary, at, length);
            at += length;
        }
    }
}

/* host:port:database:user:password, where a backslash escapes a colon. */
static void read_pgpass_line(struct lesson *lesson, const char *line, size_t length)
{
    size_t at = 0, colons = 0;
    for (; at < length && colons < 4; at++) {
        if (line[at] == ' ' || (colons == 1 && !strchr(DIGITS "*:", line[at])))
            return;
        colons += line[at] == ':';
        at += line[at] == '\\';
    }
    if (at < length)
        note_readings(lesson, CHECK_CHOSEN, line + at, length - at);
}

/* What has a line of its own in .pgpass and .netrc. */
static void read_lines(struct lesson *lesson, const char *text)
{
    for (const char *line = text; *(line += strspn(line, "\n" BLANKS));) {
        size_t length = trimmed(line, strcspn(line, "\n")), word = strlen("password ");
        read_pgpass_line(lesson, line, length);
        if (length > word && text_starts(line, "password ") && word + strcspn(line + word, "=\n" BLANKS) == length) {
            size_t size = length - word;
            const char *password = without_slips(line + word, &size);
            note_readings(lesson, CHECK_CHOSEN, password, size);
        }
        line += length;
    }
}

static void read_findings(struct lesson *lesson, struct filter *filter, const char *text)
{
    AUTO_FREE struct finding *findings = NULL;
    size_t count = filter_find(filter, text, strlen(text), &findings);
    for (size_t i = 0; i < count; i++)
        note_readings(lesson, CHECK_CHOSEN, text + findings[i].start, findings[i].end - findings[i].start);
}

/* A file of one line that names nothing, as a mounted secret is. Base64 may end with '='. */
static void read_lone_value(struct lesson *lesson, const char *text)
{
    size_t length = trimmed(text, strcspn(text, "\n")), sign = strcspn(text, "=:#");
    bool is_padded = length % 4 == 0 && sign + strspn(text + sign, "=") == length;
    if ((sign >= length || is_padded) && !text[length + strspn(text + length, "\n" BLANKS)])
        note_readings(lesson, sign < length || memchr(text, ' ', length) ? CHECK_OPAQUE : CHECK_CHOSEN, text, length);
}

/* Spellings that unescaping does not undo: a form's space, a quote within a shell's quotes, a doubled backslash. */
static bool add(struct value_table *table, const char *value)
{
    static const char *const spellings[][UCHAR_MAX + 1] = {
        {[' '] = "+"}, {['\''] = "'\\''"}, {['\''] = "'\"'\"'"}, {['\\'] = "\\\\"}, {['\\'] = "\\\\", ['"'] = "\\\""}};
    bool has_room = value_table_add(table, value, strlen(value));
    for (size_t i = 0; i < COUNT(spellings); i++) {
        AUTO_WIPED spelt = {0};
        for (const char *at = value; *at; at++) {
            const char *other = spellings[i][(unsigned char)*at];
            buffer_append(&spelt, other ? other : at, other ? strlen(other) : 1);
        }
        has_room &= value_table_add(table, buffer_text(&spelt), spelt.length);
    }
    return has_room;
}

bool values_learn(struct filter *filter, const char *text, struct value_table *table)
{
    AUTO(json_t) *secrets = must(json_object());
    AUTO(json_t) *ordinary = must(json_object());
    struct lesson lesson = {secrets, ordinary};
    text += text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    read_assignments(&lesson, text);
    read_urls(&lesson, text);
    read_lines(&lesson, text);
    read_findings(&lesson, filter, text);
    read_lone_value(&lesson, text);
    const char *value;
    json_t *unused;
    json_object_foreach (secrets, value, unused)
        if ((!json_object_get(ordinary, value) || value_is_assigned(CHECK_RANDOM, value, strlen(value))) &&
            !add(table, value))
            return false;
    return true;
}
