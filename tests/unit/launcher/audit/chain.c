#include "base/text.h"
#include "launcher/audit/summary.h"
#include "launcher/audit/verify.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

enum { LINES = 8 };

static struct audit_public_key public;
static struct buffer whole;
static struct list lines;

/* Lines 1, 4, 5 and 8 are signed. */
static void write_session(struct chain *chain, const struct secret *key)
{
    char name[AUDIT_KEY_TEXT_SIZE];
    audit_key_format(&public, name);
    AUTO_FREE char *start =
        text_format("{\"role\":\"launcher\",\"event\":\"start\",\"format\":1,\"key\":\"%s\"}", name);
    chain->count = 0;
    for (int number = 1; number <= LINES; number++) {
        AUTO_FREE char *command =
            text_format("{\"role\":\"bash\",\"event\":\"command\",\"command\":\"echo %d\"}", number);
        chain_add(chain, number == 1 ? start : number == LINES ? "{\"role\":\"launcher\",\"event\":\"end\"}" : command);
        if (number == 1 || number == 4 || number == 5 || number == LINES)
            chain_sign(chain, key);
    }
}

static struct secret *new_key(struct audit_public_key *its_public)
{
    struct secret *key = secret_new(crypto_sign_SECRETKEYBYTES);
    crypto_sign_keypair(its_public->bytes, secret_bytes(key));
    return key;
}

static int make_log(void **state)
{
    struct chain chain = {0};
    *state = new_key(&public);
    write_session(&chain, *state);
    whole = chain.lines;
    list_split(&lines, whole.data, '\n');
    return 0;
}

static int free_log(void **state)
{
    secret_free(*state);
    buffer_free(&whole);
    list_free(&lines);
    return 0;
}

static struct log_verdict judge(char *text, size_t length)
{
    struct log_verdict verdict;
    FILE *input = fmemopen(text, length, "r");
    assert_true(log_verify_stream(input, &public, NULL, NULL, &verdict));
    fclose(input);
    return verdict;
}

/* `order` holds line numbers as digits. */
static struct log_verdict judge_lines(const char *order)
{
    AUTO_BUFFER text = {0};
    for (; *order; order++)
        buffer_printf(&text, "%s\n", lines.items[*order - '1']);
    return judge(text.data, text.length);
}

static void test_each_fault_is_named(void **state)
{
    (void)state;
    static const struct {
        const char *order, *words;
        enum log_state state;
        size_t line, unsigned_lines;
    } cases[] = {
        {"12345678", "finished", LOG_FINISHED},
        {"12345", "cut short", LOG_CUT_SHORT},
        {"1234567", "2 of them have no signature", LOG_CUT_SHORT, 0, 2},
        {"1245678", "1 removed", LOG_DAMAGED, 3},
        {"2345678", "1 removed", LOG_DAMAGED, 1},
        {"123458", "2 removed", LOG_DAMAGED, 6},
        {"13245678", "reordered", LOG_DAMAGED, 2},
        {"21345678", "reordered", LOG_DAMAGED, 1},
        {"12345687", "reordered", LOG_DAMAGED, 7},
        {"123345678", "repeated", LOG_DAMAGED, 4},
        {"123456785", "follows the end", LOG_DAMAGED, 9},
        {"1234567812345678", "earlier session", LOG_DAMAGED, 9},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct log_verdict verdict = judge_lines(cases[i].order);
        if (verdict.state != cases[i].state || verdict.fault_line != cases[i].line ||
            verdict.unsigned_lines != cases[i].unsigned_lines || !strstr(verdict.message, cases[i].words))
            fail_msg("%s: %s", cases[i].order, verdict.message);
    }
}

static void test_no_changed_byte_goes_unseen(void **state)
{
    (void)state;
    for (size_t at = 0; at + 1 < whole.length; at++) {
        int flipped = at % 2 ? 0x01 : 0x20; /* the second turns hex digits to upper case */
        whole.data[at] = (char)(whole.data[at] ^ flipped);
        assert_int_equal(judge(whole.data, whole.length).state, LOG_DAMAGED);
        whole.data[at] = (char)(whole.data[at] ^ flipped);
    }
}

static void test_every_cut_is_a_cut(void **state)
{
    (void)state;
    for (size_t length = strlen(lines.items[0]); length + 1 < whole.length; length += 3)
        assert_int_equal(judge(whole.data, length).state, LOG_CUT_SHORT);
}

static void test_a_chain_rebuilt_without_the_key_is_refused(void **state)
{
    struct audit_public_key other_public;
    AUTO_SECRET *other = new_key(&other_public);
    const struct secret *signers[] = {*state, other};
    for (size_t i = 0; i < COUNT(signers); i++) {
        struct chain chain = {0};
        write_session(&chain, signers[i]);
        write_session(&chain, signers[i]);
        assert_int_equal(judge(chain.lines.data, chain.lines.length).state, i ? LOG_DAMAGED : LOG_FINISHED);
        buffer_free(&chain.lines);
    }
}

static void test_an_end_must_be_signed(void **state)
{
    (void)state;
    size_t kept = whole.length - strlen(strstr(lines.items[LINES - 1], ",\"sig\"")) - 1;
    AUTO_FREE char *text = text_format("%.*s}\n", (int)kept, whole.data);
    assert_int_equal(judge(text, strlen(text)).fault_line, LINES);
}

static void test_the_summary_is_bounded_and_counts_history_once(void **state)
{
    (void)state;
    AUTO(json_t) *summary = summary_new();
    for (int i = 0; i < 5 * LIMIT_SUMMARY_ROWS; i++) {
        AUTO(json_t) *refusal = json_pack("{s:s, s:s, s:o}", "role", "net", "verdict", "refuse", "message",
                                          json_sprintf("\x1b[2J host %d", i));
        AUTO(json_t) *call = json_pack("{s:s, s:s, s:i}", "role", "llm", "event", "model", "filtered", i % 4);
        summary_add(summary, refusal);
        summary_add(summary, call);
    }
    AUTO_BUFFER text = {0};
    summary_write(summary, NULL, &text);
    assert_int_equal(json_object_size(json_object_get(summary, "refusals")), LIMIT_SUMMARY_ROWS);
    assert_non_null(strstr(text.data, "and 988 more"));
    assert_non_null(strstr(text.data, "3 filtered"));
    assert_null(strchr(text.data, '\x1b'));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_fault_is_named),
        cmocka_unit_test(test_no_changed_byte_goes_unseen),
        cmocka_unit_test(test_every_cut_is_a_cut),
        cmocka_unit_test(test_a_chain_rebuilt_without_the_key_is_refused),
        cmocka_unit_test(test_an_end_must_be_signed),
        cmocka_unit_test(test_the_summary_is_bounded_and_counts_history_once),
    };
    return cmocka_run_group_tests(tests, make_log, free_log);
}
