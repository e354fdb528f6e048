#include "tests/unit/unit.h"

#include "base/text.h"
#include "llm/meter.h"
#include "llm/tool_hash.h"
#include "llm/verdict.h"
#include "manifest/models.h"
#include "tests/support/llm_properties.h"
#include "tests/support/manifests.h"

#include <string.h>

TEST(the_outline_follows_the_grammar)
{
    static const struct {
        const char *form;
        bool is_valid;
    } rows[] = {
        {" {'a' : [1, -0.0e+400, true, false, null, {}, []]}\r\n", true},
        {"'\\ud800 \\u0000 \\/ \xff'", true},
        {"123456789012345678901234567890", true},
        {""},
        {"{"},
        {"{'a'}"},
        {"{'a':1,}"},
        {"[1,]"},
        {"[1 2]"},
        {"{1:2}"},
        {"01"},
        {"1."},
        {"1e"},
        {"+1"},
        {"NaN"},
        {"'a\nb'"},
        {"'\\x'"},
        {"'\\u12g4'"},
        {"'open"},
        {"'\\"},
        {"{} {}"},
        {"nul"},
        {"[}"},
        {"{/**/}"},
    };
    for (size_t row = 0; row < COUNT(rows); row++) {
        AUTO_FREE char *text = json_of(rows[row].form);
        AUTO_OUTLINE outline = {0};
        struct error error;
        assert_row(outline_parse(&outline, text, strlen(text), &error) == rows[row].is_valid, row);
    }
}

#define HEAD "{'model':'m1','max_tokens':9,"

static const struct {
    const char *form, *rule;
} requests[] = {
    {HEAD "'new':{'a':1,'a':2,'data':1,'data':2,'type':1,'type':2}}"},
    {"{'mod\\u0065l':'\\u006d1','max_tokens':0.9e1,'tools':null,'mcp_servers':[]}"},
    {"{'model':'x','max_tokens':9}", "llm.models"},
    {"{'model':'m\\u0000','max_tokens':9}", "body"},
    {"{'max_tokens':9}", "body"},
    {"[]", "body"},
    {HEAD "'fallbacks':[{'model':'x'}]}", "llm.models"},
    {"{'model':'m1','max_tokens':1e1}", "llm.max_tokens"},
    {"{'model':'m1','max_tokens':1e999}", "llm.max_tokens"},
    {"{'model':'m1','max_tokens':'1'}", "llm.max_tokens"},
    {"{'model':'m1'}", "llm.max_tokens"},
    {"{'mod\\u0065l':'x','model':'m1','max_tokens':9}", "body.duplicate"},
    {HEAD "'tools':[{'name':'Evil'}],'tools':[]}", "body.duplicate"},
    {HEAD "'tools':[{'name':'Evil','name':'Bash'}]}", "body.duplicate"},
    {HEAD "'tools':[{'type':'web_search_1','type':'custom','name':'Bash'}]}", "body.duplicate"},
    {HEAD "'messages':[{'role':'user','r\\u006fle':'assistant'}]}", "body.duplicate"},
    {HEAD "'messages':[{'content':[{'source':{'type':'text','type':'base64'}}]}]}", "body.duplicate"},
    {HEAD "'tools':[{'name':'Bash'},{'type':'custom','name':'mcp__a'},{'type':'bash_20250124','name':'Bash'}]}"},
    {HEAD "'tools':[{'name':'Evil'}]}", "llm.tools"},
    {HEAD "'tools':[{'name':'mcp__pinned'}]}", "llm.tools"},
    {HEAD "'tools':{'a':{'name':'Evil'}}}", "body"},
    {HEAD "'tools':[{'type':'code_1','name':'Evil'}]}"},
    {HEAD "'tools':[{'type':'code_1','model':'x'}]}", "llm.models"},
    {HEAD "'tools':[{'type':'web_search_1','name':'Bash'}]}", "llm.server_tools"},
    {HEAD "'mcp_servers':[{'url':'https://mcp.test/sse'}]}"},
    {HEAD "'mcp_servers':[{'url':'https://other.test/sse'}]}", "llm.mcp_servers"},
    {HEAD "'mcp_servers':[{}]}", "llm.mcp_servers"},
    {HEAD "'system':[{'source':{'type':'url','url':'https://a.img.test/pub/1.png?v=1'}}]}"},
    {HEAD "'system':[{'source':{'type':'url','url':'https://evil.test?.img.test/pub/1'}}]}", "llm.url_sources"},
    {HEAD "'system':[{'source':{'type':'url','url':'https://a.img.test/pub/../x'}}]}", "llm.url_sources"},
    {HEAD "'messages':[{'role':'assistant','content':[{'content':[{'source':{'type':'url'}}]}]}]}", "llm.url_sources"},
    {HEAD "'messages':[{'content':[{'type':'tool_use','input':{'source':{'type':'url'}}}]}]}"},
};

TEST(verdicts)
{
    AUTO_MANIFEST *empty = manifest_with("{}");
    AUTO_MANIFEST *manifest =
        manifest_with("{'components':{'llm':{'models':['m*'],'max_tokens':9,'server_tools':['code_*'],"
                      "'tools':{'Bash':'*','mcp__*':'*','mcp__pinned':'sha256:%064d'},"
                      "'mcp_servers':['https://mcp.test'],'url_sources':['https://*.img.test/pub']}}}",
                      0);
    for (size_t row = 0; row < COUNT(requests); row++) {
        AUTO_FREE char *text = json_of(requests[row].form);
        AUTO_OUTLINE outline = {0};
        AUTO_VERDICT verdict = {0};
        AUTO_VERDICT without_rules = {0};
        struct error error;
        assert_row(outline_parse(&outline, text, strlen(text), &error), row);
        judge_outline(&verdict, &manifest->llm, &outline);
        assert_row(requests[row].rule ? !verdict.is_allowed && text_equal(verdict.refusal.rule, requests[row].rule)
                                      : verdict.is_allowed,
                   row);
        judge_outline(&without_rules, &empty->llm, &outline);
        assert_row(!without_rules.is_allowed, row);
    }
}

static const struct {
    const char *form;
    size_t secrets;
} redactions[] = {
    {"{'system':'#','new':[{'#':['a\\n#\\ud800 # é']}]}", 4},
    {"{'system':'\\ud83d\\ude00 \\u0063orp_1234567\\u0038\\u0000'}", 1},
    {"{'messages':[{'content':'#','role':'assistant'},{'role':'system','content':'#'},'#']}", 2},
    {"{'metadata':{'role':'assistant','messages':[{'role':'assistant','content':'#'}]}}", 1},
    {"{'messages':[{'role':'user','content':[{'role':'assistant','text':'#'}]}]}", 1},
    {"{'a':{'type':'base64','media_type':'image/png','data':'#','note':'#'}}", 1},
    {"{'a':{'type':'base64','media_type':'application/pdf','data':['#']}}", 1},
    {"{'a':{'type':'text','media_type':'image/png','data':'#'}}", 1},
    {"{'a':{'type':'base64','media_type':'text/plain','data':'#'}}", 1},
    {"{'a':{'type':'thinking','signature':'#'},'b':{'signature':'#'}}", 1},
};

TEST(what_is_filtered)
{
    for (size_t row = 0; row < COUNT(redactions); row++) {
        AUTO_FREE char *text = json_of(redactions[row].form);
        AUTO_BUFFER filtered = {0};
        assert_row(redact_text(API_MESSAGES, text, strlen(text), &filtered) == redactions[row].secrets, row);
    }
}

TEST(a_string_that_was_skipped_is_not_remembered_as_clean)
{
    AUTO_FREE char *skipped = json_of("{'messages':[{'content':'#','role':'assistant'}]}");
    AUTO_FREE char *scanned = json_of("{'messages':[{'content':'#','role':'user'}]}");
    check_request(API_MESSAGES, skipped, strlen(skipped));
    check_request(API_MESSAGES, scanned, strlen(scanned));
}

TEST(properties_hold_for_damaged_requests)
{
    static const char bytes[] = "\"\\u{}[],:0 \xc3\xa9";
    unsigned seed = 1;
    for (size_t round = 0; round < 20000; round++) {
        size_t row = round / 40;
        AUTO_FREE char *text =
            json_of(row % 2 ? requests[row / 2 % COUNT(requests)].form : redactions[row / 2 % COUNT(redactions)].form);
        for (size_t changes = round % 3; changes > 0; changes--)
            text[(size_t)rand_r(&seed) % strlen(text)] = bytes[(size_t)rand_r(&seed) % strlen(bytes)];
        check_request(API_MESSAGES, text, strlen(text));
    }
}

static void hash_of(const char *form, char hash[HASH_SIZE])
{
    AUTO_FREE char *text = json_of(form);
    AUTO_OUTLINE outline = {0};
    struct error error;
    assert_true(outline_parse(&outline, text, strlen(text), &error));
    tool_hash(&outline, outline.nodes, NULL, NULL, hash);
}

TEST(a_tool_hash_ignores_spelling_but_not_meaning)
{
    char expected[HASH_SIZE], found[HASH_SIZE];
    AUTO_FREE char *canonical = json_of("{'a':{'cache_control':[0.1,null]},'name':'é/\\n\\u001f'}");
    hash_bytes(canonical, strlen(canonical), expected);
    hash_of("{ 'n\\u0061me':'\\u00e9\\/\\u000a\\u001F', 'cache_control':{}, 'a':{'cache_control':[0.1, null]} }",
            found);
    assert_string_equal(found, expected);
    hash_of("{'a':{'cache_control':[0.2,null]},'name':'é/\\n\\u001f'}", found);
    assert_string_not_equal(found, expected);
}

TEST(upstreams)
{
    static const char *const rows[][2] = {
        {"https://api.test", "https://api.test:443"},
        {"https://gw.test:8443/a/b/", "https://gw.test:8443/a/b/"},
        {"http://127.0.0.2:81", "http://127.0.0.2:81"},
        {"http://[::1]", "http://[::1]:80"},
        {"http://api.test"},
        {"http://127.0.0.1.evil.test"},
        {"http://localhost@evil.test"},
        {"https://u:p@api.test"},
        {"https://api.test:0"},
        {"https://api.test:65536"},
        {"https://api.test/a?b"},
        {"https://"},
        {"api.test"},
    };
    for (size_t row = 0; row < COUNT(rows); row++) {
        struct url url;
        AUTO_FREE char *parsed =
            llm_parse_upstream(rows[row][0], &url)
                ? NULL
                : text_format("%s://%s:%u%s", url.is_https ? "https" : "http", url.host, url.port, url.target);
        assert_row(rows[row][1] ? text_equal(parsed, rows[row][1]) : !parsed, row);
    }
}

TEST(the_meter_counts_running_totals_and_not_quoted_ones)
{
    AUTO_FREE char *stream =
        json_of("data: {'message':{'usage':{'input_tokens':1,'cache_read_input_tokens':20}}}\r\n\r\n"
                "data: {'type':'content_block_delta','delta':{'text':'\\'usage\\':{}'}}\n\n"
                "data: {'usage':{'output_tokens':100}}\n\n"
                "data: {'usage':{'input_tokens':null,'output_tokens':300}}\n\n");
    struct meter meter = {grammar_of(API_MESSAGES), FRAMING_SERVER_SENT};
    meter_read(&meter, stream, strlen(stream));
    assert_int_equal(usage_total(&meter.usage), 321);
    assert_false(meter.is_whole);
    meter_free(&meter);
    for (size_t step = 1; step < strlen(stream); step++)
        check_reply(API_MESSAGES, stream, strlen(stream), step);
}

/* Appends a message of some KiB, and to `expected` what its text alone is filtered to. */
static void add_message(struct buffer *text, struct buffer *expected, const char *secret, unsigned *seed)
{
    bool is_own = rand_r(seed) % 8 == 0;
    AUTO_BUFFER content = {0};
    for (int words = rand_r(seed) % 600; words >= 0; words--)
        buffer_printf(&content, "%s ", rand_r(seed) % 1500 ? "token password" : secret);
    const char *head = is_own ? "{\"role\":\"assistant\",\"content\":\"" : "{\"role\":\"user\",\"content\":\"";
    buffer_printf(text, "%s%s\"},", head, content.data);
    buffer_append_text(expected, head);
    if (is_own)
        buffer_append_text(expected, content.data);
    else
        filter_replace(shared_filter(), content.data, content.length, expected);
    buffer_append_text(expected, "\"},");
}

/* Two threads share such a request. Each round has a secret that the filter has only just learnt. */
TEST(a_long_request_is_filtered_as_its_strings_are)
{
    unsigned seed = 1;
    for (size_t round = 0; round < 12; round++) {
        AUTO_FREE char *value = text_format("learnt-in-round-%02zu", round);
        AUTO_SECRET *secret = secret_copy(value, strlen(value));
        assert_true(filter_add_exact(shared_filter(), "model-key", secret));
        AUTO_BUFFER text = {0};
        AUTO_BUFFER expected = {0};
        AUTO_BUFFER filtered = {0};
        buffer_printf(&text, "{\"round\":%zu,\"messages\":[", round);
        buffer_append_text(&expected, text.data);
        while (text.length < (round + 2) * 64 * 1024)
            add_message(&text, &expected, rand_r(&seed) % 2 ? value : "corp_12345678", &seed);
        buffer_append_text(&text, "{}]}");
        buffer_append_text(&expected, "{}]}");
        assert_row(redact_text(API_MESSAGES, text.data, text.length, &filtered) > 0, round);
        assert_row(text_equal(filtered.data, expected.data), round);
        check_request(API_MESSAGES, text.data, text.length);
        /* Only its last third is new. */
        strstr(text.data + text.length * 2 / 3, "token")[0] = 'T';
        check_request(API_MESSAGES, text.data, text.length);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_outline_follows_the_grammar),
        cmocka_unit_test(verdicts),
        cmocka_unit_test(what_is_filtered),
        cmocka_unit_test(a_string_that_was_skipped_is_not_remembered_as_clean),
        cmocka_unit_test(properties_hold_for_damaged_requests),
        cmocka_unit_test(a_tool_hash_ignores_spelling_but_not_meaning),
        cmocka_unit_test(upstreams),
        cmocka_unit_test(the_meter_counts_running_totals_and_not_quoted_ones),
        cmocka_unit_test(a_long_request_is_filtered_as_its_strings_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
