#include "json/document.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "json/quote.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

/* What people do to JSON files, told from the place where jansson stopped. NULL if it is something else. */
static const char *usual_mistake(const char *text, size_t length, const json_error_t *problem)
{
    size_t at = (size_t)problem->position <= length ? (size_t)problem->position : length;
    switch (json_error_code(problem)) {
    case json_error_duplicate_key:
        return "duplicate key: each thing must be said once";
    case json_error_invalid_utf8:
        return "the text is not UTF-8: save the file as UTF-8";
    case json_error_numeric_overflow:
        return "a number is too large: integers must stay within 2^53-1";
    case json_error_premature_end_of_input:
        return "the text ends before the JSON is complete";
    default:
        break;
    }
    if (text_starts(problem->text, "invalid Unicode"))
        return "a string holds a lone surrogate, which has no UTF-8 form";
    if (at == 0 || text_starts(problem->text, "invalid escape"))
        return NULL;
    if (text[at - 1] == '/' || text[at - 1] == '#')
        return "JSON has no comments: remove it, or use \"notes\"";
    if (text[at - 1] == '`')
        return "a Markdown fence is not JSON: remove the ``` lines";
    if (text_starts(problem->text, "invalid token") && isalpha((unsigned char)text[at - 1]))
        return "the only bare words in JSON are true, false and null: put other text in double quotes";
    if (text[at - 1] == '\'' || (at >= 3 && memcmp(text + at - 3, "\xe2\x80", 2) == 0))
        return "JSON strings take straight double quotes";
    if (at >= 2 && memcmp(text + at - 2, "\xc2\xa0", 2) == 0)
        return "a non-breaking space stands outside a string: use an ordinary one";
    size_t before = at - 1;
    while (before > 0 && strchr(" \t\r\n", text[before - 1]))
        before--;
    if (strchr("]}", text[at - 1]) && before > 0 && text[before - 1] == ',')
        return "JSON allows no trailing comma: remove the one before this bracket";
    return NULL;
}

json_t *document_parse(const char *text, size_t length, struct error *error)
{
    if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
        text += 3;
        length -= 3;
    }
    if (length == 0) {
        error_set(error, "is empty");
        return NULL;
    }
    /* JSON in UTF-16 always has NUL bytes. jansson would skip one that follows a number or a literal. */
    if (memchr(text, '\0', length)) {
        error_set(error, "the text is UTF-16 or binary: save the file as UTF-8");
        return NULL;
    }
    json_error_t problem;
    json_t *value = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (value)
        return value;
    const char *cause = usual_mistake(text, length, &problem);
    char *quotation = strstr(problem.text, " near ");
    if (quotation)
        *quotation = '\0';
    error_set(error, "line %d, column %d: %s", problem.line, problem.column, cause ? cause : problem.text);
    return NULL;
}

json_t *document_load(const char *path, bool *unreadable, struct error *error)
{
    AUTO_BUFFER text = {0};
    bool was_read = file_read(path, LIMIT_DOCUMENT_BYTES, &text, error);
    if (unreadable)
        *unreadable = !was_read && errno != EFBIG;
    json_t *value = was_read ? document_parse(text.data, text.length, error) : NULL;
    if (was_read && !value)
        error_prefix(error, "%s", path);
    return value;
}

/* On failure the error starts with the rest of the JSON path, and each level puts its own step in front. */
static bool write_value(const json_t *value, unsigned depth, struct buffer *out, struct error *error);

static bool write_object(const json_t *object, unsigned depth, struct buffer *out, struct error *error)
{
    AUTO_LIST keys = {0};
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)object, key, member)
        list_add(&keys, key);
    list_sort(&keys);
    buffer_append_text(out, "{");
    for (size_t i = 0; i < keys.count; i++) {
        buffer_append_text(out, i ? "," : "");
        quote_json(out, keys.items[i], strlen(keys.items[i]));
        buffer_append_text(out, ":");
        if (!write_value(json_object_get(object, keys.items[i]), depth + 1, out, error))
            return fail(error, ".%s%s", keys.items[i], error->text);
    }
    buffer_append_text(out, "}");
    return true;
}

static bool write_array(const json_t *array, unsigned depth, struct buffer *out, struct error *error)
{
    buffer_append_text(out, "[");
    for (size_t i = 0; i < json_array_size(array); i++) {
        buffer_append_text(out, i ? "," : "");
        if (!write_value(json_array_get(array, i), depth + 1, out, error))
            return fail(error, "[%zu]%s", i, error->text);
    }
    buffer_append_text(out, "]");
    return true;
}

static bool write_value(const json_t *value, unsigned depth, struct buffer *out, struct error *error)
{
    if (depth > LIMIT_DOCUMENT_DEPTH)
        return fail(error, ": is nested deeper than %d levels", LIMIT_DOCUMENT_DEPTH);
    if (json_is_object(value))
        return write_object(value, depth, out, error);
    if (json_is_array(value))
        return write_array(value, depth, out, error);
    if (json_is_real(value))
        return fail(error, ": a number must be written without a fraction or an exponent");
    if (json_integer_value(value) > LARGEST_INTEGER || json_integer_value(value) < -LARGEST_INTEGER)
        return fail(error, ": integers must stay within 2^53-1, or JavaScript would hash them differently");
    if (json_is_string(value))
        quote_json(out, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        buffer_printf(out, "%lld", json_integer_value(value));
    else
        buffer_append_text(out, json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null");
    return true;
}

bool document_canonical(const json_t *value, struct buffer *canonical, struct error *error)
{
    if (!write_value(value, 0, canonical, error))
        return fail(error, "$%s", error->text);
    return !canonical->overflowed || fail(error, "the canonical form is too large");
}

bool document_hash(const json_t *value, char hash[HASH_SIZE], struct error *error)
{
    AUTO_BUFFER canonical = {0};
    if (!document_canonical(value, &canonical, error))
        return false;
    hash_bytes(canonical.data, canonical.length, hash);
    return true;
}

void hash_bytes(const void *data, size_t length, char hash[HASH_SIZE])
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, data, length);
    int prefix = snprintf(hash, HASH_SIZE, "sha256:");
    sodium_bin2hex(hash + prefix, HASH_SIZE - (size_t)prefix, digest, sizeof digest);
}

bool hash_is_wellformed(const char *text)
{
    return strlen(text) == HASH_SIZE - 1 && text_starts(text, "sha256:") && strspn(text + 7, "0123456789abcdef") == 64;
}
