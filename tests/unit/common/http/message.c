#include "tests/unit/unit.h"

#include "base/bounds.h"
#include "base/text.h"
#include "http/message.h"

#include <string.h>

#define AUTO_MESSAGE CLEANUP(message_free) struct message
#define POST "POST / HTTP/1.1\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"

/* Feeds the text in reads of `step` bytes. *left is what the message did not take. */
static const char *parse(struct message *message, const char *text, size_t step, size_t *left)
{
    struct evbuffer *input = evbuffer_new();
    const char *problem = NULL;
    message_begin(message, !text_starts(text, "HTTP/"));
    for (size_t length; !problem && (length = strnlen(text, step)); text += length) {
        evbuffer_add(input, text, length);
        problem = message_parse(message, input);
    }
    *left = evbuffer_get_length(input);
    evbuffer_free(input);
    return problem;
}

static bool is_refused(const char *text)
{
    AUTO_MESSAGE message = {0};
    size_t left;
    return parse(&message, text, MIB, &left) != NULL;
}

TEST(wellformed_messages_end_at_the_right_byte)
{
    static const struct {
        const char *text, *body;
        int64_t length;
        size_t left;
        bool keep_alive;
    } rows[] = {
        {"GET /a?b HTTP/1.1\r\n\r\n", "", 0, 0, true},
        {"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", "", 0, 0, false},
        {POST "Connection: close\r\nContent-Length: 2\r\n\r\nab", "ab", 2, 0, false},
        {POST "Content-Length: 2\r\n\r\nabGET", "ab", 2, 3, true},
        {POST CHUNKED "\r\n1\r\na\r\n2;x=y\r\nbc\r\n0\r\nLate: 1\r\n\r\nGET", "abc", LENGTH_UNKNOWN, 3, true},
        {"CONNECT a.test:443 HTTP/1.1\r\n\r\n\x16\x03", "", 0, 2, true},
        {"HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\n{}", "{}", 2, 0, true},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        for (size_t step = 1; step <= strlen(rows[i].text); step++) {
            AUTO_MESSAGE message = {0};
            size_t left;
            assert_row(!parse(&message, rows[i].text, step, &left) && message.is_complete, i);
            assert_row(left == rows[i].left && message.length == rows[i].length, i);
            assert_row(message.keep_alive == rows[i].keep_alive && !headers_get(&message.headers, "late"), i);
            evbuffer_add(message.body, "", 1);
            assert_string_equal((const char *)evbuffer_pullup(message.body, -1), rows[i].body);
        }
}

TEST(ambiguous_or_malformed_messages_are_refused)
{
    static const char *const rows[] = {
        POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\na",
        POST "Content-Length: 5\r\n" CHUNKED "\r\n0\r\n\r\n",
        POST CHUNKED "Content-Length: 5\r\n\r\n0\r\n\r\n",
        "CONNECT a.test:443 HTTP/1.1\r\nContent-Length: 2\r\n\r\nab",
        "CONNECT a.test:443 HTTP/1.1\r\n" CHUNKED "\r\n0\r\n\r\n",
        POST CHUNKED CHUNKED "\r\n0\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        POST "Transfer-Encoding: identity\r\n\r\n",
        POST "Content-Length: -1\r\n\r\n",
        POST "Content-Length: +1\r\n\r\na",
        POST "Content-Length: 1, 1\r\n\r\na",
        POST "Content-Length: 9223372036854775808\r\n\r\n",
        POST "Content-Length : 1\r\n\r\na",
        POST CHUNKED "\r\nzz\r\n",
        POST CHUNKED "\r\n1\r\nabc0\r\n\r\n",
        POST CHUNKED "\r\n1\r\naXX0\r\n\r\n",
        POST "A: b\rContent-Length: 1\r\n\r\na",
        POST "A: b\x01\r\n\r\n",
        POST "A b: c\r\n\r\n",
        POST ": c\r\n\r\n",
        "GET /a\tb HTTP/1.1\r\n\r\n",
        "GET / HTTP/2.0\r\n\r\n",
        "GET /\r\n\r\n",
        "\x16\x03\x01",
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_row(is_refused(rows[i]), i);
}

static bool refuses_headers(size_t count, int value_bytes)
{
    AUTO_BUFFER text = {0};
    buffer_append_text(&text, "GET / HTTP/1.1\r\n");
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "A: %0*d\r\n", value_bytes, 0);
    buffer_append_text(&text, "\r\n");
    return is_refused(text.data);
}

TEST(header_limits_are_exact)
{
    assert_false(refuses_headers(LIMIT_HEADER_COUNT, 1));
    assert_true(refuses_headers(LIMIT_HEADER_COUNT + 1, 1));
    assert_false(refuses_headers(1, LIMIT_HEADER_BYTES - 32));
    assert_true(refuses_headers(1, LIMIT_HEADER_BYTES));
}

TEST(values_lose_surrounding_space_and_may_be_empty)
{
    AUTO_MESSAGE message = {0};
    size_t left;
    assert_null(parse(&message, "GET / HTTP/1.1\r\nA: \t b c \t\r\nEmpty:\r\nB: 2\r\n\r\n", 1, &left));
    assert_string_equal(headers_get(&message.headers, "a"), "b c");
    assert_string_equal(headers_get(&message.headers, "EMPTY"), "");
    assert_string_equal(headers_get(&message.headers, "b"), "2");
}

TEST(forwarding_drops_what_concerns_one_connection)
{
    static const struct {
        const char *name, *value;
        size_t forwarded;
    } rows[] = {
        {"Connection", "close, X-First", 0},
        {"connection", "x-second", 0},
        {"x-first", "1", 0},
        {"X-Second", "1", 0},
        {"X-Firs", "1", 1},
        {"Content-Length", "1", 0},
        {"Transfer-Encoding", "chunked", 0},
        {"Proxy-Authorization", "Basic a", 0},
        {"Upgrade", "websocket", 0},
        {"Set-Cookie", "a", 2},
        {"Set-Cookie", "b", 2},
    };
    AUTO_HEADERS from = {0};
    AUTO_HEADERS to = {0};
    for (size_t i = 0; i < COUNT(rows); i++)
        headers_add(&from, rows[i].name, rows[i].value);
    headers_forward(&to, &from);
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_row(headers_count(&to, rows[i].name) == rows[i].forwarded, i);
    headers_remove(&to, "set-cookie");
    assert_int_equal(to.count, 1);
}

TEST(a_header_cannot_hold_another)
{
    assert_true(header_is_valid("X-A_b", "tab\tand \xc3\xa9"));
    assert_false(header_is_valid("A", "b\r\nC: d"));
    assert_false(header_is_valid("A: b", "c"));
    assert_false(header_is_valid("", "c"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wellformed_messages_end_at_the_right_byte),
        cmocka_unit_test(ambiguous_or_malformed_messages_are_refused),
        cmocka_unit_test(header_limits_are_exact),
        cmocka_unit_test(values_lose_surrounding_space_and_may_be_empty),
        cmocka_unit_test(forwarding_drops_what_concerns_one_connection),
        cmocka_unit_test(a_header_cannot_hold_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
