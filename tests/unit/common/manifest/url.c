#include "tests/unit/unit.h"

#include "base/text.h"
#include "manifest/url.h"

#include <string.h>

TEST(a_url_is_normalised_and_its_target_is_kept)
{
    static const char *const cases[][3] = {
        {"https://API.test./A%2f?b", "https://api.test", "/A%2f?b"},
        {"HTTP://a_b.test:80", "http://a_b.test", ""},
        {"https://a.test:80?x@b.test", "https://a.test:80", "?x@b.test"},
        {"https://1.2.3.xn--p1ai#@b.test", "https://1.2.3.xn--p1ai", "#@b.test"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct url url;
        assert_null(url_parse(cases[i][0], &url));
        AUTO_FREE char *origin = url_origin(&url);
        assert_string_equal(origin, cases[i][1]);
        assert_string_equal(url.target, cases[i][2]);
    }
}

static const char *problem_of(const char *authority)
{
    struct url url;
    return url_parse_authority(authority, strlen(authority), &url);
}

TEST(addresses_and_malformed_names_are_refused)
{
    static const char *const addresses[] = {"1.2.3.4",   "1.2.3.4.", "1.2.3.4:80", "1.2", "16909060",
                                            "0X1020304", "01.0x2",   "0x",         "a.1", "[::1]",
                                            "[::1]:80",  "::1",      "[v1.a]"};
    static const char *const malformed[] = {
        "",          ".",         "a..test", ".a.test", "a.test..", "a\x01.test", "a b",          "é.test", "%61.test",
        "a.test\\b", "me@a.test", "*.test",  "a.test:", "a.test:0", "a.test:+1",  "a.test:65536", "a,DNS"};
    for (size_t i = 0; i < COUNT(addresses); i++)
        assert_ptr_equal(problem_of(addresses[i]), url_is_address);
    for (size_t i = 0; i < COUNT(malformed); i++)
        assert_row(problem_of(malformed[i]), i);
    char host[HOST_SIZE];
    assert_non_null(url_parse_host("a.test\0.b", 9, host));
    for (int extra = 0; extra < 2; extra++) {
        AUTO_FREE char *label = text_format("%0*d.test", 63 + extra, 0);
        AUTO_FREE char *name = text_format("%063d.%063d.%063d.%0*d.test", 0, 0, 0, 56 + extra, 0);
        assert_int_equal(problem_of(label) != NULL, extra);
        assert_int_equal(problem_of(name) != NULL, extra);
    }
}

TEST(a_path_has_two_readings_or_is_refused)
{
    static const char *const cases[][3] = {
        {"/", "/", "/"},
        {"/%61/b/", "/a/b/", "/a/b"},
        {"/@s%2fn", "/@s%2Fn", "/@s/n"},
        {"//a;x=1\\b%252fc", "//a;x=1\\b%252fc", "/a/b/c"},
        {"/a%3f/b", "/a?/b", "/a"},
        {"/100%25/.git/a..b", "/100%25/.git/a..b", "/100%/.git/a..b"},
    };
    static const char *const refused[] = {"/..",       "/a/./b",     "/%2E%2e/", "/.%252e",     "/..;/",
                                          "/a\\..\\b", "/..%20",     "/a%0a",    "/%",          "/%u002e",
                                          "/%c0%ae",   "/%ef%bc%8e", "/a%3f/..", "/%2525252525"};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_READINGS readings = {0};
        assert_null(path_readings_make(cases[i][0], &readings));
        assert_string_equal(readings.literal, cases[i][1]);
        assert_string_equal(readings.loose, cases[i][2]);
    }
    for (size_t i = 0; i < COUNT(refused); i++) {
        AUTO_READINGS readings = {0};
        assert_row(path_readings_make(refused[i], &readings), i);
    }
}

TEST(a_location_stays_or_leaves)
{
    static const char *const stays[] = {"", "/x", "x", "?a=http://b.test", "/x:y", "//a.test/x", "https://A.test:8/"};
    static const char *const leaves[] = {"//b.test",     " //b.test",           "/\\b.test",
                                         "/\t/b.test",   "https:b.test",        "https://a.test@b.test/",
                                         "ftp://a.test", "http://a.test.b.test"};
    for (size_t i = 0; i < COUNT(stays); i++)
        assert_false(url_leaves_host(stays[i], "a.test"));
    for (size_t i = 0; i < COUNT(leaves); i++)
        assert_true(url_leaves_host(leaves[i], "a.test"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_normalised_and_its_target_is_kept),
        cmocka_unit_test(addresses_and_malformed_names_are_refused),
        cmocka_unit_test(a_path_has_two_readings_or_is_refused),
        cmocka_unit_test(a_location_stays_or_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
