#include "tests/unit/unit.h"

#include "base/text.h"
#include "keys/unwrap.h"
#include "kms/verdict.h"
#include "tests/support/manifests.h"

#include <string.h>

#define HASH "sha256:0000000000000000000000000000000000000000000000000000000000000000"
enum { NOW = 1800000000 };

static const char section_text[] =
    "{\"secrets\": {\"model\": {\"for\": [\"llm\"]}, \"nobody\": {}, \"later\": {\"for\": [\"llm\"]},"
    "               \"once\": {\"for\": [\"net\"], \"max_uses\": 1}, \"never\": {\"for\": [\"net\"], \"max_uses\": 0}},"
    " \"vaults\": {\"both\": {\"ops\": [\"read\", \"write\"], \"approve\": [\"write\"]},"
    "              \"shut\": {\"approve\": [\"read\"]}}}";

TEST(unwrap_verdicts)
{
    static const struct {
        const char *name, *op;
        enum role_id caller;
        int skew;
        enum nonce_state nonce;
        const char *rule; /* NULL if it is allowed */
        bool needs_approval;
        int keep_seconds;
    } rows[] = {
        {"model", NULL, ROLE_LLM, 0, NONCE_NEW, .keep_seconds = 30},
        {"model", NULL, ROLE_LLM, 60, NONCE_NEW, .keep_seconds = 30},
        {"model", NULL, ROLE_LLM, -60, NONCE_NEW, .keep_seconds = 30},
        {"model", NULL, ROLE_LLM, 61, NONCE_NEW, "time"},
        {"model", NULL, ROLE_LLM, -61, NONCE_NEW, "time"},
        {"model", NULL, ROLE_LLM, 0, NONCE_USED, "nonce"},
        {"model", NULL, ROLE_LLM, 0, NONCE_NO_ROOM, "nonce"},
        {"model", NULL, ROLE_NET, 0, NONCE_NEW, "kms.secrets.for"},
        {"model", NULL, ROLE_NONE, 0, NONCE_NEW, "kms.secrets.for"},
        {"model", "read", ROLE_NET, 0, NONCE_NEW, "kms.vaults"},
        {"nobody", NULL, ROLE_LLM, 0, NONCE_NEW, "kms.secrets.for"},
        {"later", NULL, ROLE_LLM, 0, NONCE_NEW, "kms.missing"},
        {"later", NULL, ROLE_NET, 0, NONCE_NEW, "kms.secrets.for"},
        {"unlisted", NULL, ROLE_LLM, 0, NONCE_NEW, "kms.secrets"},
        {"once", NULL, ROLE_NET, 0, NONCE_NEW},
        {"never", NULL, ROLE_NET, 0, NONCE_NEW, "kms.max_uses"},
        {"both", "read", ROLE_NET, 0, NONCE_NEW, .keep_seconds = 30},
        {"both", "write", ROLE_NET, 0, NONCE_NEW, .needs_approval = true},
        {"both", "write", ROLE_LLM, 0, NONCE_NEW, "kms.vaults"},
        {"both", NULL, ROLE_NET, 0, NONCE_NEW, "kms.secrets"},
        {"shut", "read", ROLE_NET, 0, NONCE_NEW, "kms.vaults.ops"},
    };
    AUTO_MANIFEST *manifest = manifest_with("{'components': {'kms': %s}}", section_text);
    CLEANUP(store_close) struct store store;
    store_open(&store, &manifest->kms);
    for (size_t i = 0; i < store.count; i++)
        if (!text_equal(store.slots[i].name, "later"))
            pages_set(&store.slots[i].value, "v", 1);
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO(json_t) *request = json_pack("{s:s, s:s*, s:s, s:i}", rows[i].op ? "vault" : "secret", rows[i].name, "op",
                                          rows[i].op, "manifest", HASH, "time", NOW + rows[i].skew);
        struct question question = {request, rows[i].caller, HASH,
                                    NOW,     rows[i].nonce,  store_find(&store, rows[i].name)};
        struct verdict verdict = verdict_unwrap(&question);
        assert_row(rows[i].rule ? !verdict.allowed && text_equal(verdict.refusal.rule, rows[i].rule) : verdict.allowed,
                   i);
        assert_row(verdict.needs_approval == rows[i].needs_approval, i);
        assert_row(verdict.keep_seconds == rows[i].keep_seconds, i);
    }
}

/* Whenever in a generation it was first seen, and however busy kms is. */
TEST(a_nonce_is_remembered_while_its_timestamp_can_pass)
{
    for (int first = 0; first < 300; first += 7) {
        CLEANUP(nonces_free) struct nonces nonces = {0};
        for (int second = 0; second <= first + 2 * UNWRAP_WINDOW_SECONDS; second++) {
            AUTO_FREE char *other = text_format("%d", second);
            assert_int_equal(nonces_use(&nonces, other, NOW + second), NONCE_NEW);
            if (second >= first)
                assert_int_equal(nonces_use(&nonces, "n", NOW + second), second == first ? NONCE_NEW : NONCE_USED);
        }
    }
}

TEST(nonces_are_bounded_and_room_comes_back)
{
    CLEANUP(nonces_free) struct nonces nonces = {0};
    for (int i = 0; i < LIMIT_NONCES; i++) {
        AUTO_FREE char *nonce = text_format("%d", i);
        assert_int_equal(nonces_use(&nonces, nonce, NOW), NONCE_NEW);
    }
    assert_int_equal(nonces_use(&nonces, "one more", NOW), NONCE_NO_ROOM);
    assert_int_equal(nonces_use(&nonces, "one more", NOW + 121), NONCE_NEW);
}

TEST(a_reply_opens_only_for_its_own_request)
{
    AUTO_SECRET *key = NULL;
    AUTO_SECRET *other_key = NULL;
    AUTO(json_t) *request = unwrap_request(&(struct key_name){"model"}, HASH, &key);
    AUTO(json_t) *other = unwrap_request(&(struct key_name){"model"}, HASH, &other_key);
    AUTO_LIST problems = {0};
    assert_true(schema_check(&shape_unwrap, request, &problems));
    AUTO(json_t) *reply = unwrap_reply(request, "value", 5, 0);
    AUTO_SECRET *value = unwrap_open(request, key, reply);
    assert_string_equal((const char *)secret_bytes(value), "value");
    assert_null(unwrap_open(other, other_key, reply));
    assert_null(unwrap_open(request, key, NULL));
    json_object_set_new(request, "secret", json_string("another"));
    assert_null(unwrap_open(request, key, reply));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unwrap_verdicts),
        cmocka_unit_test(a_nonce_is_remembered_while_its_timestamp_can_pass),
        cmocka_unit_test(nonces_are_bounded_and_room_comes_back),
        cmocka_unit_test(a_reply_opens_only_for_its_own_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
