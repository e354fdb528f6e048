#include "tests/unit/unit.h"

#include "base/text.h"
#include "filter/learn.h"

#include <sodium.h>
#include <string.h>

#define WORDS "plum gravel otter"

static struct filter *filter;
static struct value_table *table;

static void begin(void)
{
    static const unsigned char key[32];
    struct error error;
    filter_free(filter);
    filter = filter_new(NULL, key, &error);
    table = value_table_map(value_table_new(key, &error), true, &error);
}

static void learn(const char *file)
{
    begin();
    assert_true(values_learn(filter, file, table));
    filter_use_table(filter, table);
}

/* Whether exactly the value is found, in text that gives no other sign of a secret. */
static bool knows(const char *value)
{
    AUTO_FREE char *text = text_format("so (%s) it is", value);
    AUTO_FREE struct finding *found = NULL;
    return filter_find(filter, text, strlen(text), &found) == 1 && found->is_known && found->start == strlen("so (") &&
           found->end - found->start == strlen(value);
}

TEST(what_a_file_assigns)
{
    static const char *const rows[][2] = {
        {"DB_PASSWORD=swordfish", "swordfish"},
        {"DB_PASSWORD=otter7\n", "otter7"},
        {"\xef\xbb\xbf"
         "export SMTP_PASS=\"" WORDS "\" # mail\r\n",
         WORDS},
        {"PASSPHRASE=" WORDS "  \r\n", WORDS},
        {"# JWT_SECRET='the old one of mine'\n", "the old one of mine"},
        {"PASSWORD=left#right9\n", "left#right9"},
        {"PASSWORD=leftmost#right\n", "leftmost"},
        {"PASSWORD=\"a\\\"b\\\\c\\$def\"\n", "a\"b\\c$def"},
        {"PASSWORD=pa$$-gravel\n", "pa$-gravel"},
        {"PASSWORD=k7./Zq!x${9w\n", "k7./Zq!x${9w"},
        {"PASSWORD=größe-straße\n", "größe-straße"},
        {"NAME=\"open\nPASSWORD=\"swordfish\"\n", "swordfish"},
        {"A=1 API_TOKEN=purple-monkey-lamp\n", "purple-monkey-lamp"},
        {"PIN_PASSWORD=48151623\n", "48151623"},
        {"DATABASE_URL=postgres://app:otter%40gravel@db:5432/main\n", "otter@gravel"},
        {"{\"port\":1,\"db\":{\"token\":null,\"password\":\"swordfish\"}}", "swordfish"},
        {"db:\n  password: " WORDS "\n", WORDS},
        {"[client]\npassword = swordfish\n", "swordfish"},
        {"machine a.test login me password swordfish\n", "swordfish"},
        {"db.test:5432:main:me:swordfish\n", "swordfish"},
        {"\\:\\:1:5432:main:me:" WORDS "\n", WORDS},
        {"machine a.test\n# work\nlogin me\npassword swordfish\n", "swordfish"},
        {"swordfish\n", "swordfish"},
        {"DB_PASSWORD_EU=swordfish\n", "swordfish"},
        {"DSN=\"host=db password=swordfish dbname=x\"\n", "swordfish"},
        {"URL=jdbc:postgresql://db/x?user=a&password=swordfish&ssl=true\n", "swordfish"},
        {"BASIC_AUTH=admin:swordfish\n", "swordfish"},
        {"db: {user: a, password: swordfish}\n", "swordfish"},
        {"password: &shared swordfish\n", "swordfish"},
        {"password:\n  swordfish\n", "swordfish"},
        {"- name: DB_PASSWORD\n  value: swordfish\n", "swordfish"},
        {"<add key=\"DbPassword\" value=\"swordfish\"/>\n", "swordfish"},
        {"define('DB_PASSWORD', 'swordfish');\n", "swordfish"},
        {"DB_PASSWORD ?= swordfish\n", "swordfish"},
        {"DB_PASSWORD=“swordfish”\n", "swordfish"},
        {"DB_PASSWORD=\"swordfish\n", "swordfish"},
        {"ADMIN_TOKEN=swordfish\n", "swordfish"},
        {"API_KEY_PROD=swordfish\n", "swordfish"},
        {"<?php define( 'DB_PASSWORD', 'swordfish' );\n", "swordfish"},
        {"API_KEY=hunter2031\n", "hunter2031"},
        {"DB_PASSWORD=Example#2031\n", "Example#2031"},
        {"DB_PASSWORD=Well...2031\n", "Well...2031"},
        {"DB_PASSWORD=otter:2031\n", "otter:2031"},
        {"DB_PASSWORD=gr\xf6\xdf"
         "e-otter\n",
         "gr\xf6\xdf"
         "e-otter"},
        {"SALT=q7Zk2Xw9Vj4Bf6Hm3Ty8\n", "q7Zk2Xw9Vj4Bf6Hm3Ty8"},
        {"SIGNING_KEY=\"q7Zk2Xw9Vj4Bf6Hm3Ty8\nGc5Rq7Zk2Xw9Vj4Bf6Hm\"\n", "Gc5Rq7Zk2Xw9Vj4Bf6Hm"},
    };
    for (size_t row = 0; row < COUNT(rows); row++) {
        learn("");
        assert_row(!knows(rows[row][1]), row);
        learn(rows[row][0]);
        assert_row(knows(rows[row][1]), row);
    }
}

TEST(ordinary_values_stay)
{
    learn("PORT=543210\nDEBUG=enabled\nDB_HOST=db.internal.test\nNODE_ENV=development\nAPI_URL=https://api.test/v1\n"
          "POSTGRES_PASSWORD=postgres\nDB_USER=shop_dev\nDB_PASSWORD=shop_dev\nPASSWORD_FILE=/run/secrets/db\n"
          "SECRET=${OTHER_SECRET}\nADMIN_PASSWORD=changeme\nAUTH=kerberos\nTOKEN_TTL=3600000\nCACHE_KEY=shop-main\n"
          "SESSION_COOKIE=connect.sid\nSHORT_PASSWORD=ab1\nEMPTY_PASSWORD=\nNEXT=something\nAPI_KEY=your-key-here\n"
          "MASKED_PASSWORD=********\npassword = read_password()\nAWS_REGION=eu-central-1\nSECRET_ENABLED=false\n"
          "PASSWORD_HASHER=argon2id\nDB_AUTH=scram-sha-256\n# Password: minimum 8 characters\nPG_PASSWORD=django\n"
          "OPENAI_API_KEY=ollama\nLOCAL_API_KEY=not-needed\nCI_TOKEN=disabled\nREDIS_AUTH=cache:6379\n"
          "X_API_KEY=anything\nSSH_PRIVATE_KEY=id_ed25519\nA_PASSWORD=Your_Secret_Here1\n# secret: generate\n"
          "DATABASE_URL=postgres://shopfront:shopfront@localhost/shopfront\n");
    assert_int_equal(filter_known_count(filter), 0);
}

TEST(every_spelling)
{
    learn("PASSWORD='é/ott\"er+ &7'\nOTHER_PASSWORD=otter7\nTHIRD_PASSWORD=otter\xf0\x9f\xa6\xa6\n");
    static const char *const rows[] = {
        "%C3%A9%2Fott%22er%2B%20%267",   "%c3%a9/ott%22er%2b+%267", "%25C3%25A9%252Fott%2522er%252B%2520%25267",
        "\\u00e9\\/ott\\\"er+ \\u00267", "é/ott\\\\\\\"er+ &7",     "otter\\ud83e\\udda6",
        "w6kvb3R0ImVyKyAmNw==",          "w6kvb3R0ImVyKyAmNw",      "b3R0ZXI3",
        "ot\033[1;31mte\033[mr7"};
    for (size_t row = 0; row < COUNT(rows); row++)
        assert_row(knows(rows[row]), row);
    /* Of "me:otter7", "a:otter7!" and "abc:otter7". */
    static const char *const within[] = {"bWU6b3R0ZXI3", "YTpvdHRlcjch", "YWJjOm90dGVyNw=="};
    for (size_t row = 0; row < COUNT(within); row++) {
        AUTO_BUFFER filtered = {0};
        assert_row(filter_replace(filter, within[row], strlen(within[row]), &filtered) == 1, row);
    }
}

TEST(as_shells_and_json_quote_it)
{
    learn("PASSWORD=\"plum's $otter\"\nOTHER_PASSWORD='gravel\\rock'\n");
    static const char *const rows[] = {"plum's \\$otter", "plum\\'s\\ \\$otter", "plum'\\''s $otter",
                                       "plum'\"'\"'s $otter", "gravel\\\\rock"};
    for (size_t row = 0; row < COUNT(rows); row++)
        assert_row(knows(rows[row]), row);
}

TEST(at_any_offset_and_in_any_pieces)
{
    for (size_t shortest = SHORTEST_KNOWN; shortest <= SHORTEST_KNOWN + 3; shortest++) {
        AUTO_FREE char *value = text_slice("gra vel-otter", shortest);
        begin();
        assert_true(value_table_add(table, value, shortest));
        filter_use_table(filter, table);
        for (int before = 0; before < 12; before++) {
            AUTO_FREE char *text = text_format("%.*s%s", before, "............", value);
            AUTO_BUFFER filtered = {0};
            struct filter_stream *stream = filter_stream_new(filter);
            filter_stream_push(stream, text, (size_t)before + SHORTEST_KNOWN - (shortest == SHORTEST_KNOWN), &filtered);
            if (shortest > SHORTEST_KNOWN)
                filter_stream_pause(stream, &filtered);
            const char *rest = text + before + SHORTEST_KNOWN - (shortest == SHORTEST_KNOWN);
            filter_stream_push(stream, rest, strlen(rest), &filtered);
            filter_stream_finish(stream, &filtered);
            filter_stream_free(stream);
            assert_true(text_starts(buffer_text(&filtered) + before, "[filtered:known-value:"));
            assert_true(text_ends(buffer_text(&filtered), "]"));
        }
    }
}

/* The search goes by stretches and batches, and looks at every third place. */
TEST(at_every_place_of_a_long_text)
{
    static const char *const values[] = {"otter7", "return#", "plum gravel%20otter"};
    learn("PASSWORD=otter7\nA_PASSWORD='return#'\nB_PASSWORD='" WORDS "'");
    static char text[66000];
    for (size_t row = 0; row < COUNT(values); row++)
        for (size_t at = 65536 - 90, length = strlen(values[row]); at < 65536 + 90; at++) {
            memset(text, '\n', sizeof text);
            memcpy(text + at, values[row], length);
            AUTO_FREE struct finding *found = NULL;
            assert_row(filter_find(filter, text, at % 2 ? sizeof text : at + length, &found) == 1, row);
            assert_row(found->start == at && found->end == at + length, row);
        }
}

TEST(escapes_in_a_long_line)
{
    learn("PASSWORD='" WORDS "'");
    AUTO_BUFFER line = {0};
    for (int i = 0; i < 20000; i++)
        buffer_append_text(&line, "plum%20gravel%20otter%2C");
    AUTO_FREE struct finding *found = NULL;
    assert_int_equal(filter_find(filter, line.data, line.length, &found), 20000);
}

TEST(a_rule_keeps_its_placeholder)
{
    static const char line[] = "url = postgres://app:otter77@db/main";
    AUTO_BUFFER before = {0};
    AUTO_BUFFER after = {0};
    learn("");
    assert_int_equal(filter_replace(filter, line, strlen(line), &before), 1);
    learn(line);
    filter_replace(filter, line, strlen(line), &after);
    assert_string_equal(buffer_text(&before), buffer_text(&after));
    AUTO_FREE struct finding *found = NULL;
    assert_true(filter_find(filter, line, strlen(line), &found) == 1 && found->is_known);
}

TEST(a_full_table_says_so)
{
    AUTO_BUFFER file = {0};
    for (int i = 0; i < LIMIT_KNOWN_VALUES; i++)
        buffer_printf(&file, "PASSWORD=otter-%d-x\n", i);
    learn(file.data);
    assert_true(knows("otter-0-x") && knows("otter-4095-x") && !knows("otter-4096-x"));
    assert_true(values_learn(filter, "PASSWORD=otter-7-x", table));
    assert_false(values_learn(filter, "PASSWORD=one-more", table));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_file_assigns),
        cmocka_unit_test(ordinary_values_stay),
        cmocka_unit_test(every_spelling),
        cmocka_unit_test(as_shells_and_json_quote_it),
        cmocka_unit_test(at_any_offset_and_in_any_pieces),
        cmocka_unit_test(at_every_place_of_a_long_text),
        cmocka_unit_test(escapes_in_a_long_line),
        cmocka_unit_test(a_rule_keeps_its_placeholder),
        cmocka_unit_test(a_full_table_says_so),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
