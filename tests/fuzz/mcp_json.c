/* The JSON walker and the string writer, as the MCP server uses them, against jansson. */
#include "base/text.h"
#include "json/document.h"
#include "json/outline.h"
#include "json/quote.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool property)
{
    if (!property)
        abort();
}

static void compare(json_t *expected, struct outline *outline, const struct node *value)
{
    AUTO_FREE char *text = outline_text(outline, value);
    require(value && (json_is_string(expected) ? text_equal(text, json_string_value(expected)) : !text));
    AUTO_FREE char *spelling = outline_spelling(outline, value);
    AUTO(json_t) *spelled = json_loads(spelling, JSON_DECODE_ANY, NULL);
    require(json_equal(spelled, expected));
    const char *key;
    json_t *member;
    json_object_foreach (expected, key, member) {
        size_t ascii = 0;
        while (key[ascii] && (unsigned char)key[ascii] < 0x80)
            ascii++;
        if (!key[ascii])
            compare(member, outline, outline_member(outline, value, key));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER text = {0};
    AUTO_BUFFER quoted = {0};
    buffer_append(&text, data, size);
    AUTO_OUTLINE outline = {0};
    struct error error;
    const struct node *root =
        outline_parse(&outline, buffer_text(&text), strlen(buffer_text(&text)), &error) ? outline.nodes : NULL;
    free(outline_text(&outline, outline_member(&outline, root, "method")));
    size_t brackets = 0;
    for (size_t i = 0; i < size; i++)
        brackets += data[i] == '[' || data[i] == '{';
    AUTO(json_t) *expected = json_loads(buffer_text(&text), JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    if (expected && brackets < 64)
        compare(expected, &outline, root);

    AUTO_FREE char *repaired = text_valid(buffer_text(&text), text.length, &size);
    quote_json(&quoted, repaired, size);
    AUTO(json_t) *written = json_loads(quoted.data, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    AUTO(json_t) *valid = json_bytes(buffer_text(&text), text.length);
    require(json_equal(written, valid));
    return 0;
}
