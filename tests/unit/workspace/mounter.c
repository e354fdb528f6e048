/* The mounter takes no order beyond those that the watcher and the syncer need. */
#include "workspace/mounter.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static bool obeys(struct mounter *mounter, char letter, const char *text, const char *more)
{
    struct error error;
    return mounter_obey(mounter, &(struct order_message){letter, {text, more, ""}}, &error);
}

static void test_the_syncer_mounts_only_private_folders_and_only_in_the_areas(void **state)
{
    (void)state;
    static const struct {
        const char *path, *more;
        char letter;
        bool is_served;
    } rows[] = {
        {"/work/.git", "sessions/a/git/0", ORDER_PRIVATE, true},
        {"/work/.git", "blobs", ORDER_PRIVATE},
        {"/work/.git", "sessions/a/git/../../../held", ORDER_PRIVATE},
        {"/etc", "sessions/a/git/0", ORDER_PRIVATE},
        {"/work/../etc", "sessions/a/git/0", ORDER_PRIVATE},
        {"/work/file", "", ORDER_FREEZE, true},
        {"/worker/file", "", ORDER_FREEZE},
        {"/work/.git", "../1", ORDER_BORROW},
        {"/work/file", "", ORDER_LIFT},
    };
    struct mounts mounts = {.areas = {{"/work"}}, .covers = {.plain = {-1, -1}, .pins = {-1, -1}}};
    struct mounter mounter = {&mounts};
    for (size_t i = 0; i < COUNT(rows); i++) {
        int answer = mounter_serve(&mounter, &(struct order_message){rows[i].letter, {rows[i].path, rows[i].more, ""}});
        assert_int_equal(answer, rows[i].is_served ? 0 : -EINVAL);
    }
}

static void test_the_first_look_is_final(void **state)
{
    (void)state;
    AUTO_SESSION_INFO session = {0};
    struct mounts mounts = {.session = &session};
    struct mounter mounter = {&mounts};
    mounter_open(&mounter);
    json_object_set_new(mounter.first, "first", json_string("h"));
    json_object_set_new(mounter.later, "later", json_string("h"));
    assert_true(obeys(&mounter, ORDER_ADD, "target", "y"));
    assert_true(obeys(&mounter, ORDER_SETTLED, "1", ""));
    assert_false(obeys(&mounter, ORDER_ADD, "first", "y"));
    assert_int_equal(session.mounts.additions.yielding.count, 1);
    assert_true(obeys(&mounter, ORDER_LIFT, "first", "") && json_object_get(mounter.first, "first"));
    assert_true(obeys(&mounter, ORDER_LIFT, "later", "") && !json_object_get(mounter.later, "later"));
    assert_false(obeys(&mounter, ORDER_COVER_HIDDEN, "/etc/passwd", ""));
    assert_false(obeys(&mounter, ORDER_PRIVATE, "first", ""));
    mounter_close(&mounter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_syncer_mounts_only_private_folders_and_only_in_the_areas),
        cmocka_unit_test(test_the_first_look_is_final)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
