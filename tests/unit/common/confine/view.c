#include "tests/unit/unit.h"

#include "base/text.h"
#include "confine/view.h"

static bool keeps_link_beside(enum view_kind kind, const char *path)
{
    CLEANUP(view_free) struct view view = {0};
    view_add(&view, VIEW_LINK, "/work", "/home/me/project", 0);
    view_add(&view, kind, path, path, RIGHT_READ);
    view_settle(&view);
    return view.count && view.entries[0].kind == VIEW_LINK && text_equal(view.entries[0].path, "/work");
}

TEST(a_link_gives_way_to_what_must_be_shown_beneath_its_name)
{
    assert_false(keeps_link_beside(VIEW_PRIVATE, "/work/tools/agent"));
    assert_false(keeps_link_beside(VIEW_GRANT, "/work/tools"));
    assert_true(keeps_link_beside(VIEW_PRIVATE, "/workshop/agent"));
    assert_true(keeps_link_beside(VIEW_READONLY, "/work/tools/sharness-ai"));
    assert_true(keeps_link_beside(VIEW_HIDDEN, "/work/state"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_link_gives_way_to_what_must_be_shown_beneath_its_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
