#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "base/options.h"
#include "base/path.h"
#include "base/text.h"
#include "io/socket.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

struct pair {
    const char *left, *right;
    bool holds;
};

static void check_pairs(bool (*relation)(const char *, const char *), const struct pair *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_row(relation(rows[i].left, rows[i].right) == rows[i].holds, i);
}

TEST(a_path_is_within_whole_segments_only)
{
    static const struct pair rows[] = {
        {"/a", "/a", true}, {"/a/b", "/a", true}, {"/a", "/", true}, {"/ab", "/a"}, {"/a", "/a/b"}, {"a", "/"},
    };
    check_pairs(path_within, rows, COUNT(rows));
}

TEST(normal_paths_have_one_spelling)
{
    static const char *const normal[] = {"/", "/a", "/a/.b", "/a/..b/c.."};
    static const char *const others[] = {"", "a", "//", "/a/", "/a//b", "/.", "/..", "/a/./b", "/a/../b"};
    for (size_t i = 0; i < COUNT(normal); i++)
        assert_row(path_is_normal(normal[i]), i);
    for (size_t i = 0; i < COUNT(others); i++)
        assert_row(!path_is_normal(others[i]), i);
}

TEST(one_star_stays_in_its_segment)
{
    static const struct pair rows[] = {
        {"*.pem", "a.pem", true},
        {"*.pem", "keys/a.pem"},
        {"**/.env", ".env", true},
        {"**/.env", "a/b/.env", true},
        {"**/.env", "a/my.env"},
        {".git/hooks", ".git/hooks/pre-commit", true},
        {".git/hooks", ".git/hooks2"},
        {"/repos/*/x", "/repos/me/x", true},
        {"/repos/*/x", "/repos/me/you/x"},
        {"/repos/me/**", "/repos/me/a/b", true},
        {"/repos/me/**", "/repos/men/a"},
        {"*a*a*a*a*a*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"},
    };
    check_pairs(glob_path, rows, COUNT(rows));
}

TEST(a_name_glob_matches_the_whole_name)
{
    static const struct pair rows[] = {
        {"claude-*", "claude-a/b", true}, {"*", "", true}, {"claude-*", "xclaude-a"}, {"Bash", "Bash/x"}, {"a", "A"},
    };
    check_pairs(glob_name, rows, COUNT(rows));
}

TEST(printable_text_cannot_steer_a_terminal)
{
    static const char *const rows[][2] = {
        {"plain \xc3\xa9", "plain \xc3\xa9"}, {"a\r\n\x1b[2J", "a\\r\\n\\x1b[2J"}, {"\xc2\x9b", "\\u009b"},
        {"\xe2\x80\x8f", "\\u200f"},          {"\xc0\xaf", "\\xc0\\xaf"},          {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"\xe2\x80", "\\xe2\\x80"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_FREE char *shown = text_printable(rows[i][0], strlen(rows[i][0]));
        assert_string_equal(shown, rows[i][1]);
    }
}

TEST(shell_words_are_quoted_when_they_must_be)
{
    static const char *const rows[][2] = {
        {"a/b.c", "a/b.c"}, {"", "''"}, {"$(a) *", "'$(a) *'"}, {"it's", "'it'\\''s'"}, {"~", "'~'"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_FREE char *word = text_shell_word(rows[i][0]);
        assert_string_equal(word, rows[i][1]);
    }
}

TEST(numbers_are_plain_digits_within_the_maximum)
{
    static const char *const refused[] = {"", "-1", "+1", " 1", "1 ", "0x1", "1.0", "256", "18446744073709551617"};
    uint64_t number;
    assert_true(text_to_number("255", 255, &number) && number == 255);
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_row(!text_to_number(refused[i], 255, &number), i);
}

TEST(a_full_buffer_drops_whole_appends_and_remembers)
{
    AUTO_BUFFER buffer = {.limit = 4};
    assert_true(buffer_append_text(&buffer, "abc"));
    assert_false(buffer_printf(&buffer, "%d", 12));
    assert_false(buffer_append_text(&buffer, "d"));
    assert_true(buffer.overflowed);
    assert_string_equal(buffer_text(&buffer), "abc");
}

TEST(addresses_name_their_kind)
{
    static const struct {
        const char *text, *name;
        uint16_t port;
    } rows[] = {
        {"unix:/a:b", "/a:b"},
        {"tcp:kms:7400", "kms", 7400},
        {"tcp:[::1]:1", "::1", 1},
        {"unix:"},
        {"tcp::1"},
        {"tcp:kms"},
        {"tcp:kms:65536"},
        {"tcp:kms:http"},
        {"kms:1"},
        {""},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct endpoint endpoint;
        struct error error;
        assert_row(endpoint_parse(rows[i].text, &endpoint, &error) == (rows[i].name != NULL), i);
        assert_row(!rows[i].name || (text_equal(endpoint.name, rows[i].name) && endpoint.port == rows[i].port), i);
    }
}

TEST(options_are_read_or_refused)
{
    static const char *const rows[][2] = {
        {"--name a", "a:0:"},
        {"--name=a=b --on x", "a=b:1:x"},
        {"--name a -- --on", "a:0:--on"},
        {"--on", NULL},
        {"--name", NULL},
        {"--name a --name b", NULL},
        {"--other a", NULL},
        {"--name a --on=1", NULL},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_LIST words = {0};
        AUTO_LIST operands = {0};
        list_add(&words, "program");
        list_split(&words, rows[i][0], ' ');
        const char *name = NULL;
        bool on = false;
        const struct flag flags[] = {{"name", &name, .required = true}, {"on", .present = &on}, {0}};
        struct error error;
        bool parsed = options_parse((int)words.count, words.items, flags, &operands, false, &error);
        AUTO_FREE char *rest = list_join(&operands, " ");
        AUTO_FREE char *seen = parsed ? text_format("%s:%d:%s", name, on, rest) : NULL;
        assert_row(rows[i][1] ? text_equal(seen, rows[i][1]) : !parsed, i);
    }
}

TEST(a_discarded_descriptor_is_released)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct pollfd reader = {ends[0], POLLIN};
    assert_int_equal(poll(&reader, 1, 0), 0);
    socket_discard(ends[1]);
    /* The end of any socket starts a collection, and one that was already under way may have missed it. */
    for (int tries = 0; tries < 100 && poll(&reader, 1, 100) == 0; tries++)
        close(socket(AF_UNIX, SOCK_STREAM, 0));
    assert_true(reader.revents & POLLHUP);
    close(ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_is_within_whole_segments_only),
        cmocka_unit_test(normal_paths_have_one_spelling),
        cmocka_unit_test(one_star_stays_in_its_segment),
        cmocka_unit_test(a_name_glob_matches_the_whole_name),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
        cmocka_unit_test(shell_words_are_quoted_when_they_must_be),
        cmocka_unit_test(numbers_are_plain_digits_within_the_maximum),
        cmocka_unit_test(a_full_buffer_drops_whole_appends_and_remembers),
        cmocka_unit_test(addresses_name_their_kind),
        cmocka_unit_test(options_are_read_or_refused),
        cmocka_unit_test(a_discarded_descriptor_is_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
