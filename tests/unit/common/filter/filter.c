#include "tests/unit/unit.h"

#include "base/bounds.h"
#include "base/text.h"
#include "filter/scanner.h"
#include "tests/support/llm_properties.h"
#include "tests/support/manifests.h"
#include "tests/unit/common/filter/cases.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

static uint64_t seed = 1;

static size_t choose(size_t count)
{
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (size_t)(seed >> 33) % count;
}

static void append_random(struct buffer *text, const char *alphabet, long count)
{
    for (; count > 0; count--)
        buffer_append(text, &alphabet[choose(strlen(alphabet))], 1);
}

static void append_word(struct buffer *text)
{
    for (int syllable = 0; syllable < 4; syllable++) {
        append_random(text, "bdlmnrt", 1);
        append_random(text, "aeio", 1);
    }
}

/* Appends the form, with its fields filled in as cases.h says. */
static void expand(const char *form, struct buffer *text)
{
    static const char *const alphabets[] = {
        ['U'] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", ['H'] = "0123456789abcdef", ['X'] = "0123456789ABCDEF"};
    for (const char *field; (field = strstr(form, "‹"));) {
        buffer_append(text, form, (size_t)(field - form));
        char *rest;
        long count = strtol(field + strlen("‹"), &rest, 10);
        if (*rest == 'P') {
            append_random(text, "MST", 1);
            append_word(text);
            buffer_printf(text, "%zu!", 1990 + choose(40));
        } else if (*rest == 'W') {
            append_word(text);
        } else if (strchr("UHX", *rest)) {
            append_random(text, alphabets[(int)*rest], count);
        } else {
            append_random(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789abcdefghijklmnopqrstuvwxyz", count);
        }
        form = strstr(rest, "›") + strlen("›");
    }
    buffer_append_text(text, form);
}

/* The filtered text, with each placeholder shortened to its [kind]. */
static char *without_tags(const char *text)
{
    AUTO_BUFFER shown = {0};
    size_t length;
    for (const char *found; (found = placeholder_find(text, strlen(text), &length)); text = found + length) {
        size_t kind = strlen("[filtered:");
        buffer_printf(&shown, "%.*s[%.*s]", (int)(found - text), text, (int)(length - kind - 10), found + kind);
    }
    buffer_append_text(&shown, text);
    return buffer_take(&shown);
}

static char *filtered(struct filter *filter, const char *text)
{
    AUTO_BUFFER result = {0};
    filter_replace(filter, text, strlen(text), &result);
    return without_tags(buffer_text(&result));
}

TEST(every_builtin_pattern_compiles)
{
    assert_true(builtin_rule_count >= 80);
    for (size_t i = 0; i < builtin_rule_count; i++)
        assert_non_null(builtin_code(shared_filter(), i));
}

/* Prints each difference, so that one run shows all the rows that fail. */
static bool differs(const char *text, const char *result, const char *expected)
{
    if (!text_equal(result, expected))
        print_error("%s\nbecame\n%s\n\n", text, result);
    return !text_equal(result, expected);
}

static size_t count_wrong(const char *const rows[][2], size_t count)
{
    size_t wrong = 0;
    for (size_t row = 0; row < count; row++) {
        AUTO_BUFFER text = {0};
        expand(rows[row][0], &text);
        AUTO_FREE char *result = filtered(shared_filter(), text.data);
        wrong += differs(text.data, result, rows[row][1]);
        check_filter(text.data, text.length, 1);
    }
    return wrong;
}

TEST(replaces_only_the_secret)
{
    assert_int_equal(count_wrong(secrets, COUNT(secrets)) + count_wrong(known_late, COUNT(known_late)), 0);
}

TEST(leaves_ordinary_text)
{
    size_t wrong = 0;
    for (size_t row = 0; row < COUNT(ordinary); row++) {
        AUTO_BUFFER text = {0};
        expand(ordinary[row], &text);
        AUTO_BUFFER result = {0};
        filter_replace(shared_filter(), text.data, text.length, &result);
        wrong += differs(text.data, result.data, text.data);
    }
    assert_int_equal(wrong, 0);
}

static char *filtered_with_pause(const struct buffer *text, size_t cut)
{
    AUTO_BUFFER result = {0};
    struct filter_stream *stream = filter_stream_new(shared_filter());
    filter_stream_push(stream, text->data, cut, &result);
    filter_stream_pause(stream, &result);
    filter_stream_push(stream, text->data + cut, text->length - cut, &result);
    filter_stream_finish(stream, &result);
    filter_stream_free(stream);
    return without_tags(result.data);
}

TEST(a_pause_at_any_offset_lets_no_secret_out)
{
    size_t wrong = 0;
    for (size_t row = 0; row < COUNT(secrets); row++) {
        AUTO_BUFFER text = {0};
        expand(secrets[row][0], &text);
        for (size_t cut = 0, before = wrong; cut <= text.length && wrong == before; cut++) {
            AUTO_FREE char *shown = filtered_with_pause(&text, cut);
            wrong += differs(text.data, shown, secrets[row][1]);
        }
    }
    assert_int_equal(wrong, 0);
}

static char *visible_result(const struct buffer *text)
{
    AUTO_BUFFER result = {0};
    AUTO_BUFFER visible = {0};
    filter_replace(shared_filter(), text->data, text->length, &result);
    return buffer_take(escapes_remove(result.data, result.length, &visible) ? &visible : &result);
}

/* A key's tag covers what stands between its lines; and the text is also read as it is, where an escape ends a word. */
static bool is_changed_by_colour(const char *const row[2])
{
    return strchr(row[0], '\033') || strstr(row[1], "private-key]\n") || strstr(row[0], "AKIAAKIA") ||
           strstr(row[0], "x-oauth-basic") || strstr(row[0], "_eyJ");
}

TEST(colour_at_any_offset_changes_no_placeholder)
{
    size_t wrong = 0;
    for (size_t row = 0; row < COUNT(secrets); row++) {
        AUTO_BUFFER text = {0};
        expand(secrets[row][0], &text);
        if (is_changed_by_colour(secrets[row]))
            continue;
        AUTO_FREE char *expected = visible_result(&text);
        for (size_t at = 0, before = wrong; at <= text.length && wrong == before; at++) {
            if ((text.data[at] & 0xc0) == 0x80)
                continue;
            AUTO_BUFFER coloured = {0};
            buffer_printf(&coloured, "%.*s" RED "%s", (int)at, text.data, text.data + at);
            AUTO_FREE char *result = visible_result(&coloured);
            wrong += differs(coloured.data, result, expected);
        }
    }
    assert_int_equal(wrong, 0);
}

TEST(a_stream_remembers_a_long_block)
{
    static const char *const blocks[][2] = {
        {"apiVersion: v1\nkind: Secret\ndata:\n", "  item: ‹32›\n"},
        {"user,password\n", "ann,‹P›\n"},
        {"\033[1mapi_token\033[m: |\n", "  ‹32›\n"},
    };
    enum { ROWS = 300 };
    for (size_t i = 0; i < COUNT(blocks); i++) {
        AUTO_BUFFER text = {0};
        expand(blocks[i][0], &text);
        for (int row = 0; row < ROWS; row++)
            expand(blocks[i][1], &text);
        AUTO_FREE struct finding *findings = NULL;
        assert_int_equal(filter_find(shared_filter(), text.data, text.length, &findings), ROWS);
        check_filter(text.data, text.length, 97);
    }
}

TEST(a_secret_that_another_uncovers_is_found_in_a_long_text)
{
    AUTO_BUFFER text = {0};
    expand("AKIA‹16U›-", &text);
    for (int gap = 0; gap < 2; gap++) {
        /* Each second key starts a word only once the first is a placeholder. */
        expand(" GOCSPX-‹28›AKIA‹16U› ", &text);
        for (size_t end = text.length + 200 * KIB; text.length < end;)
            buffer_append_text(&text, "plain words\n");
    }
    expand("AKIA‹16U›ghp_‹36›", &text);
    AUTO_FREE struct finding *findings = NULL;
    assert_int_equal(filter_find(shared_filter(), text.data, text.length, &findings), 7);
}

TEST(a_member_gets_the_placeholder_that_it_would_in_a_file)
{
    static const struct {
        const char *name, *value;
        size_t count;
    } members[] = {
        {"password", "‹P›", 1},  {"api_key", "‹32›", 1}, {"Authorization", "Basic ‹30›", 1},
        {"note", "ghp_‹36›", 1}, {"note", "‹P›", 0},     {"password", "${DB_PASSWORD}", 0},
        {"token_id", "‹32›", 0}, {"password", "", 0},
    };
    for (size_t i = 0; i < COUNT(members); i++) {
        AUTO_BUFFER value = {0};
        expand(members[i].value, &value);
        AUTO_FREE struct finding *found = NULL;
        const char *name = members[i].name;
        size_t count =
            filter_find_member(shared_filter(), name, strlen(name), buffer_text(&value), value.length, &found);
        assert_int_equal(count, members[i].count);
        if (count == 0)
            continue;
        AUTO_BUFFER placeholder = {0};
        AUTO_BUFFER in_file = {0};
        AUTO_FREE char *file = text_format("{\"%s\":\"%s\"}", name, value.data);
        filter_placeholder(shared_filter(), value.data, found, &placeholder);
        filter_replace(shared_filter(), file, strlen(file), &in_file);
        assert_non_null(strstr(in_file.data, placeholder.data));
    }
}

TEST(a_logged_value_holds_back_no_prompt)
{
    static const char *const texts[] = {"api | \"value\": [\napi | ready\nContinue? ",
                                        "\"value\": [\nready\nContinue? "};
    for (size_t row = 0; row < COUNT(texts); row++) {
        AUTO_BUFFER shown = {0};
        struct filter_stream *stream = filter_stream_new(shared_filter());
        filter_stream_push(stream, texts[row], strlen(texts[row]), &shown);
        filter_stream_pause(stream, &shown);
        filter_stream_free(stream);
        assert_string_equal(buffer_text(&shown), texts[row]);
    }
}

TEST(only_a_format_is_more_than_a_guess)
{
    static const char *const formats =
        " github-token github-app-token gitlab-token gitlab-runner-token jwt private-key "
        "putty-private-key aws-access-key-id anthropic-api-key google-api-key corp "
        "openai-api-key databricks-token password-hash ";
    for (size_t row = 0; row < COUNT(secrets); row++) {
        AUTO_BUFFER text = {0};
        expand(secrets[row][0], &text);
        AUTO_FREE struct finding *found = NULL;
        assert_true(filter_find(shared_filter(), text.data, text.length, &found) > 0);
        AUTO_FREE char *word = text_format(" %s ", found->kind);
        assert_string_equal(filter_kind_is_by_context(found->kind) ? "a guess" : found->kind,
                            strstr(formats, word) ? found->kind : "a guess");
    }
}

TEST(a_pause_shows_a_prompt)
{
    static const char *const prompts[] = {"Password:",
                                          "Continue? [y/N] ",
                                          "....",
                                          "ready",
                                          "hello",
                                          "50%\r",
                                          ">>> ",
                                          "Enter your token",
                                          "building step 12",
                                          "Password for ann: ",
                                          "Enter token name:",
                                          "mysql> ",
                                          "12:30"};
    for (size_t row = 0; row < COUNT(prompts); row++) {
        AUTO_BUFFER result = {0};
        struct filter_stream *stream = filter_stream_new(shared_filter());
        filter_stream_push(stream, prompts[row], strlen(prompts[row]), &result);
        filter_stream_pause(stream, &result);
        assert_string_equal(buffer_text(&result), prompts[row]);
        filter_stream_free(stream);
    }
}

TEST(a_line_without_end_is_not_held_whole)
{
    AUTO_BUFFER text = {0};
    AUTO_BUFFER result = {0};
    while (text.length < MIB)
        expand("‹90› some words, token=‹40› and ghp_‹36› ", &text);
    struct filter_stream *stream = filter_stream_new(shared_filter());
    filter_stream_push(stream, text.data, text.length, &result);
    size_t early = result.length;
    filter_stream_finish(stream, &result);
    filter_stream_free(stream);
    assert_true(result.length - early < 128 * KIB);
    check_filter(text.data, text.length, 4099);
}

TEST(a_tag_depends_on_the_value_and_the_key_alone)
{
    struct error error;
    struct filter *other = filter_new(NULL, (const unsigned char[32]){2}, &error);
    AUTO_BUFFER line = {0};
    expand("MIIE‹60›", &line);
    const char *forms[] = {BEGIN "\n%s\n%s\n", "     1\t" BEGIN "\n     2\t%s\n     3\t%s\n",
                           "9→" BEGIN "\n9→%s\n10→%s"};
    char tags[4][64];
    for (size_t i = 0; i < COUNT(tags); i++) {
        AUTO_FREE char *text = text_format(forms[i % COUNT(forms)], line.data, line.data);
        AUTO_BUFFER result = {0};
        size_t length;
        assert_int_equal(filter_replace(i < COUNT(forms) ? shared_filter() : other, text, strlen(text), &result), 1);
        const char *found = placeholder_find(result.data, result.length, &length);
        snprintf(tags[i], sizeof tags[i], "%.*s", (int)length, found);
    }
    assert_string_equal(tags[0], tags[1]);
    assert_string_equal(tags[0], tags[2]);
    assert_string_not_equal(tags[0], tags[3]);
    filter_free(other);
}

TEST(a_manifest_pattern_sees_one_line_and_fails_closed)
{
    AUTO_MANIFEST *manifest = manifest_with("{'filter': {'rules': [{'name': 'pin', 'pattern': 'pin\\\\s+\\\\K\\\\d+'},"
                                            "{'name': 'slow', 'pattern': '(a|aa)+$'}], 'allow': ['0000']}}");
    struct error error;
    struct filter *filter = filter_new(manifest, (const unsigned char[32]){0}, &error);
    AUTO_FREE char *pins = filtered(filter, "pin 1234, pin 0000, pin\n5678");
    assert_string_equal(pins, "pin [pin], pin 0000, pin\n5678");
    AUTO_FREE char *costly = filtered(filter, "x\naaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!\ny");
    assert_string_equal(costly, "x\n[slow]\ny");
    filter_free(filter);
}

static void add_piece(struct buffer *text)
{
    static const char *const glue[] = {"\n", "\n",   " ",      "\"",         "\\n", "=", "-",
                                       "é",  "\r\n", "‹64›\n", "[filtered:", "@",   RED};
    size_t kind = choose(8), start = text->length;
    expand(kind < 3   ? secrets[choose(COUNT(secrets))][0]
           : kind < 4 ? ordinary[choose(COUNT(ordinary))]
                      : glue[choose(COUNT(glue))],
           text);
    if (choose(5) == 0)
        text->length = start + choose(text->length - start);
    if (choose(9) != 0)
        return;
    char encoded[1024];
    sodium_bin2base64(encoded, sizeof encoded, (unsigned char *)text->data + start, text->length - start,
                      sodium_base64_VARIANT_ORIGINAL);
    text->length = start;
    for (size_t at = 0; at < strlen(encoded); at += 76)
        buffer_printf(text, "%.76s\n", encoded + at);
}

TEST(properties_hold_for_mixed_text)
{
    for (int round = 0; round < 2000; round++) {
        AUTO_BUFFER text = {0};
        for (size_t pieces = 1 + choose(30); pieces > 0; pieces--)
            add_piece(&text);
        for (size_t damage = choose(12); damage > 0 && text.length; damage--)
            text.data[choose(text.length)] = "\n\n\r\t -=\\\"A9]\x80\xc3\033,:"[choose(17)];
        check_filter(buffer_text(&text), text.length, 1 + choose(90));
    }
}

TEST(the_shortest_base64_is_found_at_every_offset)
{
    for (int before = 0; before < 70; before++) {
        for (int after = 0; after < 40; after++) {
            /* "is corp_12345678 ?" */
            AUTO_FREE char *text = text_format("%*saXMgY29ycF8xMjM0NTY3OCA/%*s", before, "", after, "");
            AUTO_FREE struct finding *found = NULL;
            assert_int_equal(filter_find(shared_filter(), text, strlen(text), &found), 1);
            assert_int_equal(found->start, before + 4);
        }
    }
}

static bool add_numbered(struct filter *filter, int number)
{
    AUTO_FREE char *text = text_format("renewed value %03d", number);
    AUTO_SECRET *value = secret_copy(text, strlen(text));
    return filter_add_exact(filter, "model-key", value);
}

TEST(exact_values_are_bounded_and_one_in_use_stays)
{
    struct error error;
    struct filter *filter = filter_new(NULL, (unsigned char[32]){0}, &error);
    for (int number = 1; number <= LIMIT_EXACT_VALUES; number++) {
        assert_true(add_numbered(filter, number));
        assert_int_equal(add_numbered(filter, 0), number == 1);
    }
    static const char text[] = "renewed value 000, renewed value 001, renewed value 002, renewed value 064";
    AUTO_BUFFER filtered = {0};
    assert_int_equal(filter_replace(filter, text, strlen(text), &filtered), 3);
    assert_non_null(strstr(filtered.data, "renewed value 001"));
    filter_free(filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_builtin_pattern_compiles),
        cmocka_unit_test(replaces_only_the_secret),
        cmocka_unit_test(leaves_ordinary_text),
        cmocka_unit_test(a_pause_at_any_offset_lets_no_secret_out),
        cmocka_unit_test(colour_at_any_offset_changes_no_placeholder),
        cmocka_unit_test(a_stream_remembers_a_long_block),
        cmocka_unit_test(a_secret_that_another_uncovers_is_found_in_a_long_text),
        cmocka_unit_test(a_member_gets_the_placeholder_that_it_would_in_a_file),
        cmocka_unit_test(a_logged_value_holds_back_no_prompt),
        cmocka_unit_test(only_a_format_is_more_than_a_guess),
        cmocka_unit_test(a_pause_shows_a_prompt),
        cmocka_unit_test(a_line_without_end_is_not_held_whole),
        cmocka_unit_test(a_tag_depends_on_the_value_and_the_key_alone),
        cmocka_unit_test(a_manifest_pattern_sees_one_line_and_fails_closed),
        cmocka_unit_test(exact_values_are_bounded_and_one_in_use_stays),
        cmocka_unit_test(the_shortest_base64_is_found_at_every_offset),
        cmocka_unit_test(properties_hold_for_mixed_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
