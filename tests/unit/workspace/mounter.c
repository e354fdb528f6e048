/* The mounter takes no order beyond those that a watcher needs. */
#include "workspace/mounter.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void count_finding(void *count, json_t *finding)
{
    ++*(int *)count;
    json_decref(finding);
}

static void test_only_files_that_redirect_git_are_moved(void **state)
{
    (void)state;
    static const struct {
        const char *order, *file;
        bool is_staged, is_moved;
    } rows[] = {
        {".git/commondir", "work/.git/commondir", .is_moved = true},
        {".git/commondir", "work/.git/commondir", .is_staged = true},
        {".git/config", "work/.git/config"},
        {"commondir", "work/commondir"},
        {"../.git/commondir", ".git/commondir"},
        {"link/.git/commondir", ".git/commondir"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        char top[] = "/tmp/mounter-XXXXXX";
        struct error error;
        assert_non_null(mkdtemp(top));
        AUTO_FREE char *workspace = path_join(top, "work");
        AUTO_FREE char *link = path_join(workspace, "link");
        AUTO_FREE char *file = path_join(top, rows[i].file);
        AUTO_FREE char *folder = path_parent(file);
        assert_true(folder_make(workspace, 0700, &error) && folder_make(folder, 0700, &error));
        assert_true(file_replace(file, "x", 1, 0600, &error) && symlink("..", link) == 0);
        struct mounts mounts = {.session = &(struct session_info){.is_staged = rows[i].is_staged},
                                .areas = {{workspace}}};
        int findings = 0;
        struct mounter mounter = {&mounts, count_finding, &findings};
        mounter_open(&mounter);
        bool obeyed =
            mounter_obey(&mounter, ORDER_FORBID, rows[i].order, &error) && mounter_clear_forbidden(&mounter, &error);
        assert_int_equal(obeyed && findings, rows[i].is_moved);
        assert_int_equal(access(file, F_OK) < 0, rows[i].is_moved);
        mounter_close(&mounter);
        assert_true(tree_remove(AT_FDCWD, top));
    }
}

static void test_the_first_look_is_final(void **state)
{
    (void)state;
    AUTO_SESSION_INFO session = {0};
    struct mounts mounts = {.session = &session};
    struct mounter mounter = {&mounts};
    struct error error;
    mounter_open(&mounter);
    json_object_set_new(mounter.first, "first", json_integer(MARK_HIDDEN));
    json_object_set_new(mounter.later, "later", json_integer(MARK_HIDDEN));
    mounts.covers.shown[AREA_WORKSPACE] = -1;
    assert_true(mounter_obey(&mounter, ORDER_ADD_EXEMPT, "tracked", &error));
    assert_true(mounter_obey(&mounter, ORDER_SETTLED, "1", &error));
    assert_false(mounter_obey(&mounter, ORDER_ADD_EXEMPT, "first", &error));
    assert_int_equal(session.mounts.additions.exempt.count, 1);
    assert_true(mounter_obey(&mounter, ORDER_LIFT, "first", &error) && json_object_get(mounter.first, "first"));
    assert_false(mounter_obey(&mounter, ORDER_FORBID, ".git/commondir", &error));
    assert_true(mounter_obey(&mounter, ORDER_LIFT, "later", &error) && !json_object_get(mounter.later, "later"));
    assert_false(mounter_obey(&mounter, ORDER_COVER_HIDDEN, "/etc/passwd", &error));
    assert_false(mounter_obey(&mounter, (enum order)'?', "first", &error));
    mounter_close(&mounter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_only_files_that_redirect_git_are_moved),
                                       cmocka_unit_test(test_the_first_look_is_final)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
