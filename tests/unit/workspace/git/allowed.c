#include "workspace/git/allowed.h"
#include "base/cleanup.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define OBJECT "0123456789abcdef0123456789abcdef01234567"

static void test_settings(void **state)
{
    (void)state;
    static const struct {
        const char *key, *value;
        bool is_inert;
    } rows[] = {
        {"remote.origin.url", "https://example.test/a/b.git", true},
        {"remote.origin.url", "git@example.test:a/b.git", true},
        {"remote.origin.url", "ssh://git@example.test:22/b.git", true},
        {"remote.origin.url", "ext::sh -c id"},
        {"remote.origin.url", "helper://example.test/a"},
        {"remote.origin.url", "./a:b"},
        {"remote.origin.url", "/srv/b.git"},
        {"remote.origin.url", "ssh://-oProxyCommand=id/b"},
        {"remote.origin.url", "-oProxyCommand=id:b"},
        {"remote.origin.uploadpack", "id"},
        {"remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*", true},
        {"remote.origin.fetch", "+refs/heads/*:refs/heads/*"},
        {"branch.a.b.remote", "origin", true},
        {"branch.main.remote", "../elsewhere"},
        {"submodule.a.update", "rebase", true},
        {"submodule.a.update", "!id"},
        {"core.hookspath", "x"},
        {"core.fsmonitor", "true"},
        {"core.bare", "true"},
        {"include.path", "x"},
        {"user.name", "Ada", true},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        if (git_setting_is_inert(rows[i].key, rows[i].value, false) != rows[i].is_inert)
            fail_msg("%s = %s", rows[i].key, rows[i].value);
}

static void test_files(void **state)
{
    (void)state;
    static const struct {
        const char *name, *content;
        bool is_inert;
    } rows[] = {
        {"HEAD", "ref: refs/heads/main\n", true},
        {"HEAD", "ref: refs/../../file\n"},
        {"refs/heads/a", OBJECT "\n", true},
        {"refs/replace/" OBJECT, OBJECT "\n"},
        {"packed-refs", OBJECT " refs/heads/a\n", true},
        {"packed-refs", OBJECT " refs/replace/a\n"},
        {"rebase-merge/git-rebase-todo", "pick " OBJECT " exec\n# exec id\n", true},
        {"rebase-merge/git-rebase-todo", "pick " OBJECT "\n  x id\n"},
        {"rebase-merge/strategy", "ort\n", true},
        {"rebase-merge/strategy", "mine\n"},
        {"sequencer/opts", "[options]\n\tstrategy = mine\n"},
        {"rebase-apply/apply-opt", " '--directory=..'\n"},
        {"worktrees/a/commondir", "../..\n", true},
        {"worktrees/a/commondir", "../../..\n"},
        {"commondir", "../..\n"},
        {"objects/info/alternates", "/srv\n"},
        {"hooks/pre-commit", ""},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        if (git_content_is_inert(rows[i].name, rows[i].content, strlen(rows[i].content)) != rows[i].is_inert)
            fail_msg("row %zu: %s", i, rows[i].name);
    assert_int_equal(git_file_need("COMMIT_EDITMSG", S_IFREG | 0644), GIT_NEEDS_CONTENT);
    assert_int_equal(git_file_need("COMMIT_EDITMSG", S_IFLNK | 0644), GIT_NEEDS_TO_GO);
    assert_int_equal(git_file_need("logs/refs/heads/a/hooks/pre-commit", S_IFREG | 0755), GIT_NEEDS_TO_GO);
    assert_int_equal(git_file_need("objects/refs/heads/main", S_IFREG | 0644), GIT_NEEDS_TO_GO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_settings), cmocka_unit_test(test_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
