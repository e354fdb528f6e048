#include "base/path.h"
#include "base/text.h"
#include "files/gate.h"
#include "fs/target.h"
#include "tests/support/manifests.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static void load(const char *section, struct path_rules *rules)
{
    AUTO_MANIFEST *manifest = manifest_with("{'components': {'fs': %s}}", section);
    path_rules_load(manifest, rules);
}

static void test_the_defaults(void **state)
{
    (void)state;
    static const struct {
        const char *path;
        mode_t type;
        enum path_class class;
    } rows[] = {
        {"", S_IFDIR, PATH_OPEN},
        {".env", S_IFREG, PATH_HIDDEN},
        {"a/b/.env.test.local", S_IFREG, PATH_HIDDEN},
        {".env/inside", S_IFREG, PATH_HIDDEN},
        {".env.example", S_IFREG, PATH_OPEN},
        {"my.env", S_IFREG, PATH_OPEN},
        {"tracked/.env", S_IFREG, PATH_OPEN},
        {"venv/.env", S_IFDIR, PATH_OPEN},
        {"venv/.env/bin/python", S_IFREG, PATH_OPEN},
        {"venv/.env/notes", S_IFREG, PATH_HIDDEN},
        {"venv/.env", S_IFREG, PATH_HIDDEN},
        {"tracked/.env/inside", S_IFREG, PATH_HIDDEN},
        {"a/node_modules/b/.env", S_IFREG, PATH_OPEN},
        {"a/node_modules/b/.envrc", S_IFREG, PATH_OPEN},
        {"my_node_modules/.env", S_IFREG, PATH_HIDDEN},
        {"a/mise.toml", S_IFREG, PATH_PROTECTED},
        {".claude", S_IFDIR, PATH_OPEN},
        {".claude", S_IFLNK, PATH_PROTECTED},
        {".claude/.claude", S_IFLNK, PATH_OPEN},
        {"src/link", S_IFLNK, PATH_OPEN},
    };
    AUTO_PATH_RULES rules;
    AUTO(json_t) *lists = json_deep_copy(path_defaults());
    json_object_del(lists, "dependencies");
    AUTO_FREE char *defaults = json_dumps(lists, 0);
    load(defaults, &rules);
    list_add(&rules.lists.exempt, "tracked/.env");
    for (size_t i = 0; i < COUNT(rows); i++)
        if (path_judge(&rules, rows[i].path, rows[i].type).class != rows[i].class)
            fail_msg("row %zu: %s", i, rows[i].path);
}

static void fill(char *text, size_t size, const char *alphabet, unsigned *seed)
{
    size_t length = 1 + (size_t)rand_r(seed) % (size - 1);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[(size_t)rand_r(seed) % strlen(alphabet)];
    text[length] = '\0';
}

static void test_the_shortcut_agrees_with_the_glob(void **state)
{
    (void)state;
    unsigned seed = 1, matched = 0;
    for (int round = 0; round < 50000; round++) {
        char glob[8], path[10];
        fill(glob, sizeof glob, "ab/**", &seed);
        fill(path, sizeof path, "aab/", &seed);
        const struct path_rules rules = {.lists.hide = {(char *[]){glob, NULL}, 1}};
        matched += glob_path(glob, path);
        if ((path_judge(&rules, path, S_IFREG).class == PATH_HIDDEN) != glob_path(glob, path))
            fail_msg("%s on %s", glob, path);
    }
    assert_true(matched > 1000);
}

static void test_absent_keys_and_limits(void **state)
{
    (void)state;
    struct gate gate = {0};
    struct refusal refusal;
    load("{\"max_file_mb\": 9007199254740991, \"protect\": [\"a/**\", \"b/\"]}", &gate.rules);
    assert_int_equal(path_judge(&gate.rules, "a", S_IFDIR).class, PATH_PROTECTED);
    assert_int_equal(path_judge(&gate.rules, "b", S_IFDIR).class, PATH_PROTECTED);
    assert_true(gate_allows_size(&gate, "f", INT64_MAX, &refusal) && gate_allows_another(&gate, "f", &refusal));
    assert_int_equal(gate_mode(&gate, 0, 04755), 0644);
    assert_int_equal(gate_mode(&gate, 0700, 04755), 0755);
    gate.rules.max_file_mb = 0;
    assert_true(gate_allows_size(&gate, "f", 0, &refusal));
    assert_false(gate_allows_size(&gate, "f", 1, &refusal));
    path_rules_free(&gate.rules);
}

static void test_following_a_link(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {"a/b", "../c", "a/c"}, {"a", "..", ""},  {"a", "../../w/x//./y", "x/y"}, {"", "/w/x", "x"},
        {"", "/work/x", NULL},  {"", "..", NULL}, {"a", "../../../../etc", NULL}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_FREE char *path = path_follow("/w", rows[i][0], rows[i][1]);
        assert_true(rows[i][2] ? text_equal(path, rows[i][2]) : !path);
    }
}

static void test_route_paths(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"a%20b+c/", "a b+c"}, {"%252e%252e", "%2e%2e"}, {"/w/a", "a"},  {"/work", ""},
        {"%2e%2E/a", NULL},    {"a%2f%2fb", NULL},       {"/etc", NULL}, {"/", NULL},
        {"a%0", NULL},         {"a%00", NULL},           {"%+1", NULL}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_FREE char *decoded = target_decode(rows[i][0], strlen(rows[i][0]));
        AUTO_FREE char *path = decoded ? target_relative("/w", decoded) : NULL;
        if (rows[i][1] ? !text_equal(path, rows[i][1]) || !beneath_is_valid(path) : path && beneath_is_valid(path))
            fail_msg("%s", rows[i][0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_defaults),
                                       cmocka_unit_test(test_the_shortcut_agrees_with_the_glob),
                                       cmocka_unit_test(test_absent_keys_and_limits),
                                       cmocka_unit_test(test_following_a_link), cmocka_unit_test(test_route_paths)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
