/* The sealed format against values that sgit's own code made. */
#include "tests/unit/unit.h"

#include "base/embed.h"
#include "base/text.h"
#include "kms/vault.h"
#include "manifest/sections.h"
#include "sealed/base64.h"
#include "sealed/letter.h"

#include <string.h>

EMBEDDED(sealed_vectors_json);

static json_t *vectors;
static struct error error;

static void load_keyset(const char *name, struct keyset *keyset)
{
    const json_t *vector = json_object_get(vectors, name);
    assert_true(keyset_parse(member_text(vector, "k1"), keyset, &error));
    assert_string_equal(keyset->fingerprint, member_text(vector, "fingerprint"));
    const char *private = member_text(vector, "encryption_key_pkcs8");
    if (!private)
        return;
    AUTO_BUFFER der = {0};
    assert_true(base64_decode(private, BASE64, &der));
    EVP_PKEY_free(keyset->encryption);
    keyset->encryption = d2i_AutoPrivateKey(NULL, &(const unsigned char *){(void *)der.data}, (long)der.length);
}

static json_t *open_code(const char *code, const char *when, const char **rule)
{
    AUTO_KEYSET sender = {0};
    AUTO_KEYSET recipient = {0};
    load_keyset("sender", &sender);
    load_keyset("recipient", &recipient);
    int64_t now;
    assert_true(letter_time(when, &now));
    AUTO_ENVELOPE envelope = {0};
    if (!envelope_parse(code, strlen(code), &envelope, &error))
        return NULL;
    struct refusal refusal = {0};
    json_t *letter = letter_open(&envelope, &recipient, &sender, 1, now, &refusal);
    *rule = refusal.rule;
    return letter;
}

TEST(sgits_message_opens_until_it_expires)
{
    const char *rule = NULL;
    AUTO(json_t) *letter = open_code(member_text(vectors, "m1"), "2125-12-31T23:59:59Z", &rule);
    AUTO(json_t) *expected = json_copy(json_object_get(vectors, "opens_to"));
    json_object_del(expected, "sig");
    assert_true(json_equal(letter, expected));
    assert_null(open_code(member_text(vectors, "m1"), "2126-01-01T00:00:00Z", &rule));
    assert_string_equal(rule, "expired");
}

TEST(no_changed_character_is_accepted)
{
    AUTO_FREE char *code = text_copy(member_text(vectors, "m1"));
    const char *rule;
    for (size_t at = 0; at < strlen(code); at += 13) {
        char kept = code[at];
        code[at] = kept == 'a' ? 'b' : 'a';
        assert_row(!open_code(code, "2030-01-01", &rule), at);
        code[at] = kept;
    }
    AUTO(json_t) *unchanged = open_code(code, "2030-01-01", &rule);
    assert_non_null(unchanged);
}

TEST(derived_keys_are_sgits)
{
    const json_t *rows = json_object_get(vectors, "derivations");
    assert_int_equal(json_array_size(rows), 2);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        struct vault_key key;
        assert_true(vault_parse(member_text(row, "vault_key"), strlen(member_text(row, "vault_key")), &key));
        AUTO_SECRET *derived = vault_derive(&key);
        AUTO_FREE char *expected = text_format("%s%s", member_text(row, "read_key"), member_text(row, "write_key"));
        assert_string_equal((const char *)secret_bytes(derived), expected);
    }
}

TEST(vault_keys)
{
    static const struct {
        const char *text, *passphrase;
    } rows[] = {
        {"p:ab12", "p"},
        {"sgit_private_vault_p:q:ab12", "p:q"},
        {"p:abcdefghijklmnopqrstuvwx", "p"},
        {"p:abcdefghijklmnopqrstuvwxy"},
        {"p:ab1"},
        {"p:AB12"},
        {":ab12"},
        {"sgit_private_vault_:ab12"},
        {"ab12"},
        {""},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct vault_key key;
        bool parsed = vault_parse(rows[i].text, strlen(rows[i].text), &key);
        AUTO_FREE char *passphrase = parsed ? text_slice(key.passphrase, key.passphrase_length) : NULL;
        assert_row(rows[i].passphrase ? text_equal(passphrase, rows[i].passphrase) : !parsed, i);
    }
}

TEST(times)
{
    static const struct {
        const char *text;
        int64_t time; /* 0 if it is refused */
    } rows[] = {
        {"2026-12-25T00:00:00.000Z", 1798156800},
        {"2026-12-25", 1798156800},
        {"2026-12-25T00:00", 1798156800},
        {"2026-12-25T05:30:01.123456+05:30", 1798156801},
        {"2026-12-24T16:00:00-0800", 1798156800},
        {"2026-12-25T01:00:00+01", 1798156800},
        {"2126-01-01", 4922899200},
        {"2026-02-30T00:00:00Z"},
        {"2026-00-10"},
        {"2026-12-00"},
        {"2026-12-25T24:00:00Z"},
        {"2026-12-25T00:00:00Zx"},
        {"2026-12-25T00:00:00."},
        {"2026-12-25T00:00:00+"},
        {"1798156800"},
        {""},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        int64_t time = 0;
        assert_row(letter_time(rows[i].text, &time) == (rows[i].time != 0) && time == rows[i].time, i);
    }
}

static bool section_is_valid(const char *key, json_t *value)
{
    AUTO(json_t) *section = json_pack("{s:{s:i, s:s, s:{}, s:s}, s:o}", "policy", "pbp", 1, "id", "kms", "files",
                                      "network", "none", key, value);
    AUTO_LIST problems = {0};
    return schema_check(&shape_kms, section, &problems);
}

TEST(the_manifest_takes_whole_k1_lines_and_real_vault_ids)
{
    const char *line = member_text(json_object_get(vectors, "sender"), "k1");
    assert_true(section_is_valid("senders", json_pack("[s]", line)));
    assert_false(section_is_valid("senders", json_pack("[s#]", line, 800)));
    assert_false(section_is_valid("senders", json_pack("[s+]", line, " ")));
    assert_false(section_is_valid("senders", json_pack("[s]", "sha256:661d1dab2e16f19b")));
    assert_true(section_is_valid("vaults", json_pack("{s:{}}", "ab12")));
    assert_false(section_is_valid("vaults", json_pack("{s:{}}", "AB12")));
    assert_false(section_is_valid("vaults", json_pack("{s:{}}", "ab1")));
}

int main(void)
{
    letter_initialise();
    vectors = json_loadb(embedded_sealed_vectors_json, embedded_sealed_vectors_json_size, 0, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sgits_message_opens_until_it_expires),
        cmocka_unit_test(no_changed_character_is_accepted),
        cmocka_unit_test(derived_keys_are_sgits),
        cmocka_unit_test(vault_keys),
        cmocka_unit_test(times),
        cmocka_unit_test(the_manifest_takes_whole_k1_lines_and_real_vault_ids),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    json_decref(vectors);
    return failed;
}
