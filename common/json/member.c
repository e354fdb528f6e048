/* The small accessors and constructors of document.h. */
#include "json/document.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool member_flag(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

json_int_t member_integer(const json_t *object, const char *key, json_int_t absent)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : absent;
}

bool member_matches(const json_t *object, const char *key, bool (*match)(const char *, const char *),
                    const char *subject)
{
    const json_t *list = json_object_get(object, key);
    for (size_t i = 0; subject && i < json_array_size(list); i++) {
        const char *pattern = json_string_value(json_array_get(list, i));
        if (pattern && match(pattern, subject))
            return true;
    }
    return false;
}

bool member_has(const json_t *object, const char *key, const char *text)
{
    return member_matches(object, key, text_equal, text);
}

void member_list(const json_t *object, const char *key, struct list *texts)
{
    const json_t *list = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        if (text)
            list_add(texts, text);
    }
}

json_t *json_bytes(const char *data, size_t length)
{
    json_t *string = json_stringn(length ? data : "", length);
    if (string)
        return string;
    AUTO_FREE char *valid = text_valid(data, length, &length);
    return must(json_stringn(valid, length));
}

json_t *json_text(const char *text)
{
    return text ? json_bytes(text, strlen(text)) : json_null();
}

json_t *json_list(const struct list *texts)
{
    json_t *array = must(json_array());
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(array, json_text(texts->items[i]));
    return array;
}

void json_print(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);
    putchar('\n');
}
