#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "base/text.h"
#include "net/effect.h"

#include <string.h>

#define NONE "0000000000000000000000000000000000000000"
#define OLD "1111111111111111111111111111111111111111"
#define NEW "2222222222222222222222222222222222222222"

/* '|' parts the packets, an empty one is a flush, and '~' stands for a NUL. */
static void pack_lines(const char *lines, struct buffer *body)
{
    AUTO_FREE char *copy = text_copy(lines);
    for (char *rest = copy, *line; (line = strsep(&rest, "|"));)
        buffer_printf(body, "%04zx%s", *line ? strlen(line) + 4 : 0, line);
    for (size_t i = 0; i < body->length; i++)
        if (body->data[i] == '~')
            body->data[i] = '\0';
}

TEST(a_push_is_read_whole_or_not_at_all)
{
    static const struct {
        const char *packets, *lines;
    } cases[] = {
        {"", ""},
        {NONE " " NEW " refs/heads/a~ report-status|" OLD " " NONE " refs/tags/b\n|",
         "create refs/heads/a at 222222222222;DELETE refs/tags/b (was 111111111111)"},
        {"shallow " OLD "|" OLD " " NEW " refs/heads/a~ push-options||merge_request.create|",
         "move refs/heads/a from 111111111111 to 222222222222;with the option merge_request.create"},
        {"push-cert~ report-status|"},
        {OLD " " NEW " refs/heads/a\nb|"},
        {OLD " " NEW "2 refs/heads/a|"},
        {OLD " " NEW " |"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUFFER body = {0};
        AUTO_LIST lines = {0};
        pack_lines(cases[i].packets, &body);
        assert_row(effect_read_push(body.data, body.length, &lines) == (cases[i].lines ? PUSH_READ : PUSH_UNREADABLE),
                   i);
        AUTO_FREE char *joined = list_join(&lines, ";");
        assert_string_equal(joined, cases[i].lines ? cases[i].lines : "");
        for (size_t length = 0; cases[i].lines && length < body.length; length++)
            assert_row(effect_read_push(body.data, length, &lines) == PUSH_INCOMPLETE, i);
    }
}

TEST(only_a_read_and_a_real_fetch_change_nothing)
{
    static const struct {
        const char *method, *target, *type;
        bool may_change;
    } cases[] = {
        {"GET", "/a", "text/plain"},
        {"POST", "/a.git/git-upload-pack", "application/x-git-upload-pack-request"},
        {"PUT", "/a.git/git-upload-pack", "application/x-git-upload-pack-request", true},
        {"POST", "/files/git-upload-pack", "application/json", true},
        {"POST", "/issues?a=/git-upload-pack", "application/x-git-upload-pack-request", true},
        {"POST", "/issues;/git-upload-pack", "application/x-git-upload-pack-request", true},
        {"PURGE", "/a", "text/plain", true},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_HEADERS headers = {0};
        headers_add(&headers, "Content-Type", cases[i].type);
        assert_row(effect_may_change(cases[i].method, cases[i].target, &headers) == cases[i].may_change, i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_push_is_read_whole_or_not_at_all),
                                       cmocka_unit_test(only_a_read_and_a_real_fetch_change_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
