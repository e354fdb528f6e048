#include "tests/unit/unit.h"

#include "base/memory.h"
#include "json/document.h"
#include "json/outline.h"

#include <string.h>

/* The text gets memory of exactly its length, so that a sanitizer sees a read beyond it. */
static bool agrees_with_jansson(const struct buffer *spelling)
{
    AUTO_FREE char *text = memcpy(allocate(spelling->length), spelling->data, spelling->length);
    AUTO(json_t) *expected = json_loadb(text, spelling->length, JSON_DECODE_ANY, NULL);
    AUTO_OUTLINE outline = {0};
    struct error error;
    if (!outline_parse(&outline, text, spelling->length, &error))
        return !expected;
    AUTO_BUFFER scratch = {0};
    size_t length;
    const char *value = outline_string(&outline, outline.nodes, &scratch, &length);
    return expected && length == json_string_length(expected) && !memcmp(value, json_string_value(expected), length) &&
           outline.nodes->has_escapes == (memchr(text, '\\', spelling->length) != NULL);
}

static void append_letters(struct buffer *text, size_t count)
{
    while (count--)
        buffer_append_text(text, count % 2 ? "n" : "a");
}

/* Strings are read in blocks of 16 and 64 bytes, and their ends byte by byte. */
TEST(any_two_pieces_are_read_alike_at_every_offset)
{
    static const char *const pieces[] = {"",     "\\n", "\\t", "\\\"", "\\\\", "\\/",     "\\r",
                                         "\\\n", "\n",  "\"",  "\\",   "\\x",  "\\u00e9", "n\\ud83d\\ude00",
                                         "é",    "\\u0"};
    static const size_t tails[] = {0, 1, 15, 60, 130};
    for (size_t row = 0; row < COUNT(pieces) * COUNT(pieces) * COUNT(tails); row++) {
        for (size_t offset = 0; offset < 70; offset++) {
            AUTO_BUFFER text = {0};
            buffer_append_text(&text, "\"");
            append_letters(&text, offset);
            buffer_append_text(&text, pieces[row % COUNT(pieces)]);
            buffer_append_text(&text, pieces[row / COUNT(pieces) % COUNT(pieces)]);
            append_letters(&text, tails[row / COUNT(pieces) / COUNT(pieces)]);
            buffer_append_text(&text, "\"");
            assert_row(agrees_with_jansson(&text), row);
        }
    }
}

TEST(a_run_of_backslashes_escapes_the_quote_if_it_is_odd)
{
    AUTO_BUFFER text = {0};
    buffer_append_text(&text, "\"\"");
    for (size_t count = 1; count < 300; count++) {
        text.length--;
        buffer_append_text(&text, "\\\"");
        assert_row(agrees_with_jansson(&text), count);
    }
}

TEST(an_escape_in_the_next_string_is_not_this_ones)
{
    static const char text[] = "[\"a\",\"\\n\",\"a long enough end\"]";
    AUTO_OUTLINE outline = {0};
    struct error error;
    assert_true(outline_parse(&outline, text, strlen(text), &error));
    assert_true(!outline.nodes[1].has_escapes && outline.nodes[2].has_escapes && !outline.nodes[3].has_escapes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_two_pieces_are_read_alike_at_every_offset),
        cmocka_unit_test(a_run_of_backslashes_escapes_the_quote_if_it_is_odd),
        cmocka_unit_test(an_escape_in_the_next_string_is_not_this_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
