/* Each step of an edit, on real files: the state that it leads to, and what is on disk then. */
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "filter/filter.h"
#include "fs/edits.h"
#include "role/audit.h"
#include "tests/support/manifests.h"
#include "tls/identity.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static struct gate gate;
static struct edits edits;
static struct refusal refusal;
static char *folder, *secret;

static void put(const char *name, const char *text)
{
    AUTO_FREE char *path = path_join(folder, name);
    assert_true(file_replace(path, text, strlen(text), 0644, &refusal.error));
}

/* With NULL, that there is no such file. */
static void assert_on_disk(const char *name, const char *expected)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_BUFFER text = {0};
    struct error error;
    assert_int_equal(file_read(path, 4096, &text, &error), expected != NULL);
    assert_string_equal(buffer_text(&text), expected ? expected : "");
}

static int set_up(void **state)
{
    (void)state;
    folder = text_format("%s/edit-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    assert_non_null(mkdtemp(folder));
    secret = text_format("key = %s%s%s\n", "gh", "p_", "k3J9x2Lq8Zt5Vb7Nm1Rc4Wd6Yf0Hs2Pa9Ue3");
    AUTO_MANIFEST *manifest = manifest_with("{'components': {'fs': {}}}");
    gate = (struct gate){open(folder, O_PATH | O_CLOEXEC), folder,
                         .filter = filter_new(manifest, (unsigned char[FILTER_KEY_BYTES]){0}, &refusal.error)};
    path_rules_load(manifest, &gate.rules);
    edits = (struct edits){&gate};
    put("file", "old");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    edits_free(&edits);
    filter_free(gate.filter);
    path_rules_free(&gate.rules);
    close(gate.root);
    bool is_removed = tree_remove(AT_FDCWD, folder);
    free(folder);
    free(secret);
    return !is_removed;
}

static struct edit *opened(const char *name, int flags)
{
    bool is_new = flags & O_CREAT && gate_make(&gate, name, S_IFREG | 0644, NULL, &refusal);
    struct edit *edit = edit_open(&edits, name, O_WRONLY | flags, is_new, &refusal);
    assert_non_null(edit);
    return edit;
}

static bool wrote(struct edit *edit, const char *text, bool appends)
{
    return edit_write(&edits, edit, text, strlen(text), 0, appends, &refusal);
}

static void test_a_rewrite_lands_only_when_it_is_committed(void **state)
{
    (void)state;
    struct edit *edit = opened("file", O_TRUNC);
    assert_int_equal(edit->state, EDIT_EMPTIED);
    assert_false(edit_needs_flush(edit));
    assert_true(wrote(edit, "new", false));
    assert_int_equal(edit->state, EDIT_WRITTEN);
    assert_true(edit_needs_flush(edit));
    assert_on_disk("file", "old");
    assert_true(edit_commit(&edits, edit, false, &refusal));
    assert_int_equal(edit->state, EDIT_CLEAN);
    assert_on_disk("file", "new");
    assert_true(edit_close(&edits, edit, &refusal));
    assert_null(edits.first);
}

static void test_an_emptied_file_lands_on_its_last_close(void **state)
{
    (void)state;
    struct edit *edit = opened("file", O_TRUNC);
    assert_ptr_equal(opened("file", 0), edit);
    assert_true(edit_close(&edits, edit, &refusal));
    assert_on_disk("file", "old");
    assert_true(edit_close(&edits, edit, &refusal));
    assert_on_disk("file", "");
}

static void test_a_shortened_file_counts_as_written(void **state)
{
    (void)state;
    struct edit *edit = opened("file", 0);
    assert_int_equal(edit->state, EDIT_CLEAN);
    assert_true(edit_truncate(&edits, edit, 2, &refusal));
    assert_int_equal(edit->state, EDIT_WRITTEN);
    assert_true(edit_close(&edits, edit, &refusal));
    assert_on_disk("file", "ol");
}

static void test_only_a_harmless_append_goes_straight_to_the_file(void **state)
{
    (void)state;
    struct edit *edit = opened("file", O_APPEND);
    assert_true(wrote(edit, "er\n", true));
    assert_int_equal(edit->state, EDIT_CLEAN);
    assert_on_disk("file", "older\n");
    assert_false(wrote(edit, secret, true));
    assert_int_equal(edit->state, EDIT_FAILED);
    assert_on_disk("file", "older\n");
}

static void test_a_refusal_is_final_and_puts_the_old_content_back(void **state)
{
    (void)state;
    struct edit *edit = opened("file", O_TRUNC);
    assert_true(wrote(edit, "first half", false) && edit_commit(&edits, edit, false, &refusal));
    assert_on_disk("file", "first half");
    assert_false(wrote(edit, secret, false));
    assert_non_null(refusal.rule);
    assert_on_disk("file", "old");
    assert_false(wrote(edit, "harmless", false) || edit_truncate(&edits, edit, 0, &refusal) ||
                 edit_commit(&edits, edit, false, &refusal));
    assert_null(refusal.rule);
    assert_true(edit_needs_flush(edit) && edit_close(&edits, edit, &refusal));
    assert_on_disk("file", "old");
}

static void test_a_refused_new_file_is_removed(void **state)
{
    (void)state;
    struct edit *edit = opened("fresh", O_CREAT);
    assert_on_disk("fresh", "");
    assert_false(wrote(edit, secret, false));
    assert_on_disk("fresh", NULL);
}

static void hold_a_copy(const char *text)
{
    put("file", secret);
    struct edit *edit = opened("file.tmp", O_CREAT);
    assert_true(wrote(edit, text, false) && edit_close(&edits, edit, &refusal));
    assert_int_equal(edit_find(&edits, "file.tmp")->state, EDIT_HELD);
    assert_on_disk("file.tmp", "");
}

static void test_a_held_copy_lands_only_on_its_original(void **state)
{
    (void)state;
    AUTO_FREE char *changed = text_format("%smore\n", secret);
    hold_a_copy(changed);
    assert_false(edits_rename(&edits, "file.tmp", "elsewhere", 0, &refusal));
    assert_on_disk("elsewhere", NULL);
    assert_true(edits_rename(&edits, "file.tmp", "file", 0, &refusal));
    assert_on_disk("file", changed);
    assert_on_disk("file.tmp", NULL);
    assert_null(edits.first);
}

static void test_a_held_copy_that_is_never_renamed_is_dropped(void **state)
{
    (void)state;
    hold_a_copy(secret);
    edits_free(&edits);
    edits = (struct edits){&gate};
    assert_on_disk("file.tmp", NULL);
}

static void test_a_draft_follows_a_rename_and_dies_with_its_name(void **state)
{
    (void)state;
    struct edit *edit = opened("file", O_TRUNC);
    assert_true(wrote(edit, "one", false) && edits_rename(&edits, "file", "moved", 0, &refusal));
    assert_on_disk("moved", "one");
    assert_true(wrote(edit, "two", false) && edit_commit(&edits, edit, false, &refusal));
    assert_on_disk("moved", "two");
    assert_true(wrote(edit, "six", false) && edits_remove(&edits, "moved", &refusal));
    assert_true(edit_close(&edits, edit, &refusal));
    assert_on_disk("moved", NULL);
    assert_on_disk("file", NULL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    audit_start(ROLE_FS, true);
    const struct CMUnitTest tests[] = {
        TEST(test_a_rewrite_lands_only_when_it_is_committed),
        TEST(test_an_emptied_file_lands_on_its_last_close),
        TEST(test_a_shortened_file_counts_as_written),
        TEST(test_only_a_harmless_append_goes_straight_to_the_file),
        TEST(test_a_refusal_is_final_and_puts_the_old_content_back),
        TEST(test_a_refused_new_file_is_removed),
        TEST(test_a_held_copy_lands_only_on_its_original),
        TEST(test_a_held_copy_that_is_never_renamed_is_dropped),
        TEST(test_a_draft_follows_a_rename_and_dies_with_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
