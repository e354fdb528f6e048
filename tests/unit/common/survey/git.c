#include "survey/git.h"

#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static void test_config_as_people_write_it(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"[core]\n\thooksPath = a/b\n", "a/b"},
        {"\xef\xbb\xbf[CORE]\r\nHOOKSPATH=a b  \r\n", "a b"},
        {"[core] hooksPath = one\nhooksPath = two ; why", "two"},
        {"[core]\nbare\nhooksPath = \" a#\\\"\" b\\\nc", " a#\" bc"},
        {"[core]\n# hooksPath = a\n", NULL},
        {"[core \"x\"]\nhooksPath = a\n", NULL},
        {"[core]\nother = \"\\\nhooksPath = a\"\n", NULL},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_LIST settings = {0};
        git_config_parse(rows[i][0], strlen(rows[i][0]), &settings);
        const char *value = git_config_get(&settings, "core.hookspath");
        if (rows[i][1] ? !text_equal(value, rows[i][1]) : value != NULL)
            fail_msg("row %zu", i);
    }
}

static void test_guests_get_the_name_and_no_credential(void **state)
{
    (void)state;
    const char *text = "[user]\nname = A \\\"B\\\\\nemail = \"x\\n[core]\"\n[http]\nextraHeader = private\n"
                       "[includeIf \"gitdir:~/a]/\"]\npath = other";
    AUTO_LIST person = {0};
    AUTO_LIST guest = {0};
    git_config_parse(text, strlen(text), &person);
    assert_string_equal(git_config_include(person.items[3]), "other");
    AUTO_FREE char *given = git_config_for_guests(&person, false, false);
    git_config_parse(given, strlen(given), &guest);
    assert_string_equal(git_config_get(&guest, "user.name"), "A \"B\\");
    assert_null(git_config_get(&guest, "user.email"));
    assert_null(strstr(given, "private"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_config_as_people_write_it),
                                       cmocka_unit_test(test_guests_get_the_name_and_no_credential)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
