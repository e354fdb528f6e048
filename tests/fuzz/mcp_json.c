/* The shell client's JSON reader and writer, against jansson. */
#include "base/text.h"
#include "bash/client/json.h"
#include "json/document.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool property)
{
    if (!property)
        abort();
}

static void compare(json_t *expected, struct slice value)
{
    AUTO_FREE char *text = slice_text(value);
    require(value.start && (json_is_string(expected) ? text_equal(text, json_string_value(expected)) : !text));
    const char *key;
    json_t *member;
    json_object_foreach (expected, key, member)
        compare(member, slice_member(value, key));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER text = {0};
    AUTO_BUFFER quoted = {0};
    buffer_append(&text, data, size);
    struct slice value = slice_parse(buffer_text(&text));
    free(slice_text(slice_member(value, "method")));
    size_t brackets = 0;
    for (size_t i = 0; i < size; i++)
        brackets += data[i] == '[' || data[i] == '{';
    AUTO(json_t) *expected = json_loads(buffer_text(&text), JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if (expected && brackets < 64)
        compare(expected, value);

    buffer_append_quoted(&quoted, buffer_text(&text), text.length);
    AUTO(json_t) *written = json_loads(quoted.data, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    AUTO(json_t) *valid = json_bytes(buffer_text(&text), text.length);
    require(json_equal(written, valid));
    return 0;
}
