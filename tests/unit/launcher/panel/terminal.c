#include "tests/unit/unit.h"

#include "base/text.h"
#include "launcher/panel/cards.h"
#include "launcher/panel/keys.h"
#include "launcher/panel/modes.h"

#include <string.h>

TEST(each_input_is_one_token_and_no_part_of_it_is)
{
    static const struct {
        const char *input;
        struct key key;
    } cases[] = {
        {"s", {INPUT_PRESS, 's'}},
        {"\x1d", {INPUT_PRESS, ']', true}},
        {"\r", {INPUT_PRESS, '\r'}},
        {"\x1b[93;5u", {INPUT_PRESS, ']', true}},
        {"\x1b[93;69:1u", {INPUT_PRESS, ']', true}},
        {"\x1b[93;5:2u", {INPUT_REPEAT, ']', true}},
        {"\x1b[93;5:3u", {INPUT_RELEASE, ']', true}},
        {"\x1b[93;7u", {INPUT_PRESS, 0}},
        {"\x1b[27;5;93~", {INPUT_PRESS, ']', true}},
        {"\x1b[27;2;81~", {INPUT_PRESS, 'Q'}},
        {"\x1b[113:81;2u", {INPUT_PRESS, 'Q'}},
        {"\x1b[27u", {INPUT_PRESS, KEY_ESCAPE}},
        {"\x1b[4294967411u", {INPUT_PRESS, 0}},
        {"\x1bOB", {INPUT_PRESS, KEY_DOWN}},
        {"\x1b[6~", {INPUT_PRESS, KEY_PAGE_DOWN}},
        {"\x1bs", {INPUT_OTHER}},
        {"\x1b[<0;115;3M", {INPUT_OTHER}},
        {"\x1b[Msss", {INPUT_OTHER}},
        {"\x1b[200~", {INPUT_PASTE_START}},
        {"\x1b[?115u", {INPUT_REPLY}},
        {"\x1b[24;80R", {INPUT_REPLY}},
        {"\x1b]10;s\x1d\a", {INPUT_REPLY}},
        {"\x1bP>|s\a\x1b\\", {INPUT_REPLY}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct key key;
        AUTO_FREE char *followed = text_format("%sx", cases[i].input);
        for (size_t length = 0; length < strlen(cases[i].input); length++)
            assert_row(!key_read(followed, length, &key), i);
        assert_row(key_read(followed, strlen(followed), &key) == strlen(cases[i].input), i);
        assert_row(key.kind == cases[i].key.kind && key.code == cases[i].key.code, i);
        assert_row(key.has_control == cases[i].key.has_control, i);
    }
}

TEST(the_output_is_followed_in_any_pieces)
{
    static const struct {
        const char *output;
        bool is_at_rest, uses_second_screen;
        const char *restored;
    } cases[] = {
        {"plain \xe2\x9c\xb3", true, false, "\x1b[?25h"},
        {"\xe2\x9c", false, false, "\xe2\x9c"},
        {"\x1b[?25;7l\x1b[3", false, false, "\x1b[?7l\x1b[?25l"},
        {"\x1b[?1049h\x1b[2;9r", true, true, "\x1b[2;9r"},
        {"\x1b[?1049h\x1b[?1049l", true, false, "\x1b[?1049l"},
        {"\x1b[?47h\x1b"
         "c",
         true, false, ""},
        {"\x1b]0;[?1049h\x1b", false, false, "\x1b]0;[?1049h\x1b"},
        {"\x1b]0;cut\x1b[?1049h", true, true, ""},
        {"\x1b(B\x1bP\x18", true, false, ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        for (size_t cut = 0, length = strlen(cases[i].output); cut <= length; cut++) {
            struct modes modes = {0};
            AUTO_BUFFER restored = {0};
            modes_follow(&modes, cases[i].output, cut);
            modes_follow(&modes, cases[i].output + cut, length - cut);
            modes_return_to_app(&modes, &restored);
            assert_row(modes_are_at_rest(&modes) == cases[i].is_at_rest, i);
            assert_row(modes_use_second_screen(&modes) == cases[i].uses_second_screen, i);
            assert_row(strstr(restored.data, cases[i].restored) != NULL, i);
        }
}

TEST(a_cards_text_is_all_shown_behind_its_margin_at_any_width)
{
    static const char text[] =
        "one\ntwo \x1b[2J \xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e\xe6\x97\xa5\xe6\x9c\xac\r the rule  | x\n";
    AUTO(json_t) *card = card_of_notice("title", text);
    AUTO_FREE char *expected = text_printable(text, strlen(text));
    for (size_t width = 0; width < 90; width++) {
        AUTO(json_t) *lines = card_lines(card, width);
        AUTO_BUFFER shown = {0};
        for (size_t i = 0; i < json_array_size(lines); i++) {
            const char *line = member_text(json_array_get(lines, i), "text");
            assert_true(text_starts(line, "           | "));
            buffer_append_text(&shown, strchr(line, '|') + 2);
        }
        assert_string_equal(shown.data, expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_input_is_one_token_and_no_part_of_it_is),
                                       cmocka_unit_test(the_output_is_followed_in_any_pieces),
                                       cmocka_unit_test(a_cards_text_is_all_shown_behind_its_margin_at_any_width)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
