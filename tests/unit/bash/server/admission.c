#include "bash/server/admission.h"
#include "base/text.h"
#include "bash/bounds.h"
#include "shell/frame.h"
#include "tests/support/manifests.h"

#include <setjmp.h>
#include <string.h>

#undef fail
#include <cmocka.h>

#define ENDING " < /dev/null && pwd -P >| /tmp/claude-12ab-cwd"

static void test_command_text(void **state)
{
    (void)state;
    static const struct {
        const char *program, *arguments, *text;
    } rows[] = {
        {NULL, "bash|-c|echo a", "echo a"},
        {NULL, "sh|-c|-l|echo a", "echo a"},
        {NULL, "bash|-lc|echo a", "echo a"},
        {NULL, "bash|-c|$1|zero|hidden word", "bash -c '$1' zero 'hidden word'"},
        {NULL, "bash|--rcfile|x|-ic|true", "bash --rcfile x -ic true"},
        {NULL, "bash|-l|script", "bash -l script"},
        {NULL, "bash", "bash"},
        {"git", "git|-c|a b", "git -c 'a b'"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_INVOCATION invocation = {.program = rows[i].program ? text_copy(rows[i].program) : NULL};
        list_split(&invocation.arguments, rows[i].arguments, '|');
        AUTO_FREE char *text = command_text(&invocation);
        assert_string_equal(text, rows[i].text);
    }
}

static void test_only_a_plain_wrapper_is_unwrapped(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"a && eval 'ls -l'" ENDING, "ls -l"},
        {"a && eval ls && pwd -P >| /tmp/claude-1-cwd", "ls"},
        {"a && eval 'it'\"'\"'s'\\!" ENDING, "it's!"},
        {"a && eval 'b && eval c'" ENDING, "b && eval c"},
        {"a && eval \"$(other)\"" ENDING, NULL},
        {"a && eval 'ls';other" ENDING, NULL},
        {"a && eval 'ls' other" ENDING, NULL},
        {"a && eval 'ls'" ENDING ";other-cwd", NULL},
        {"a && eval 'ls", NULL},
        {"ls", NULL},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        size_t preamble_length = 0;
        AUTO_FREE char *command = command_unwrap(rows[i][0], &preamble_length);
        assert_string_equal(command ? command : "(none)", rows[i][1] ? rows[i][1] : "(none)");
        assert_int_equal(preamble_length, rows[i][1] ? 1 : 0);
    }
}

static const char *decide(size_t running, const char *profile, const char *program, const char *argument)
{
    AUTO_MANIFEST *manifest = manifest_with("{'app': {'forward': ['git']}}");
    struct profile profiles[] = {{manifest_profile(manifest, "develop")}, {manifest_profile(manifest, "admin")}};
    struct service service = {.manifest = manifest, .profiles = profiles, .profile_count = 2, .job_count = running};
    AUTO_INVOCATION invocation = {.profile = profile ? text_copy(profile) : NULL,
                                  .program = program ? text_copy(program) : NULL};
    list_add(&invocation.arguments, "name");
    list_add(&invocation.arguments, argument);
    struct refusal refusal;
    return admission_decide(&service, &invocation, &refusal) ? "allowed" : refusal.rule;
}

static void test_verdicts(void **state)
{
    (void)state;
    AUTO_FREE char *long_text = text_format("%*s", (int)LIMIT_APPROVAL_TEXT, "");
    assert_string_equal(decide(LIMIT_COMMANDS - 1, "develop", "git", "status"), "allowed");
    assert_string_equal(decide(LIMIT_COMMANDS, "develop", "git", "status"), "limit.commands");
    assert_string_equal(decide(0, "develop", "/usr/bin/git", "status"), "app.forward");
    assert_string_equal(decide(0, "Develop", NULL, "x"), "bash.profiles");
    assert_string_equal(decide(0, NULL, NULL, "x"), "bash.default_profile");
    assert_string_equal(decide(0, "develop", "git", "a[filtered:kind:0123abcd]"), "filter.placeholder");
    assert_string_equal(decide(0, "develop", NULL, "grep '[filtered:' log"), "allowed");
    assert_string_equal(decide(0, "develop", NULL, long_text), "allowed");
    assert_string_equal(decide(0, "admin", NULL, long_text), "approve");
}

static void test_frame_heads(void **state)
{
    (void)state;
    static const struct {
        size_t length;
        int type;
        bool from_client, is_valid;
    } rows[] = {
        {LIMIT_INVOCATION_BYTES, FRAME_START, true, true},
        {LIMIT_INVOCATION_BYTES + 1, FRAME_START, true, false},
        {LIMIT_FRAME_BYTES, FRAME_INPUT, true, true},
        {LIMIT_FRAME_BYTES + 1, FRAME_INPUT, true, false},
        {3, FRAME_SIGNAL, true, false},
        {4, FRAME_EXIT, false, true},
        {4, FRAME_EXIT, true, false},
        {9, FRAME_START, false, false},
        {0, 0, true, false},
        {0, 255, false, false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        unsigned char head[FRAME_HEAD_BYTES];
        struct frame frame;
        frame_put_head(head, rows[i].type, rows[i].length);
        assert_int_equal(frame_get_head(head, rows[i].from_client, &frame), rows[i].is_valid);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_command_text), cmocka_unit_test(test_verdicts),
                                       cmocka_unit_test(test_only_a_plain_wrapper_is_unwrapped),
                                       cmocka_unit_test(test_frame_heads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
