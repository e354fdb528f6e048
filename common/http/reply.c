/* The writing half of server.h. Every function does nothing once the reply has ended. */
#include "base/memory.h"
#include "base/metrics.h"
#include "base/process.h"
#include "base/text.h"
#include "http/connection.h"

#include <string.h>

static struct connection *connection_of(const struct request *request)
{
    return (struct connection *)request;
}

void reply_write_head(struct request *request, int status)
{
    struct connection *connection = connection_of(request);
    AUTO_FREE char *labels = text_format(",code=\"%dxx\"", status / 100 % 10);
    if (connection->exchange.dispatched && connection->server->options.mutual) /* not the probes */
        metric_record(HISTOGRAM("reply", "Time from a request's head to its reply's head."), labels,
                      clock_ms() - connection->exchange.dispatched_ms);
    struct evbuffer *output = stream_output(connection->stream);
    evbuffer_add_printf(output, "HTTP/1.1 %d %s\r\n", status, status_phrase(status));
    for (size_t i = 0; i < request->reply_headers.count; i++) {
        const struct header *header = &request->reply_headers.items[i];
        if (header_is_valid(header->name, header->value))
            evbuffer_add_printf(output, "%s: %s\r\n", header->name, header->value);
    }
    evbuffer_add(output, "\r\n", 2);
    connection->exchange.started = true;
}

void reply_start(struct request *request, int status, int64_t length)
{
    struct exchange *exchange = &connection_of(request)->exchange;
    const struct message *message = &request->message;
    if (exchange->started)
        return;
    bool never_has_body = status == 204 || status == 304;
    exchange->bodiless = never_has_body || text_equal(message->method, "HEAD");
    exchange->chunked = length == LENGTH_UNKNOWN && !exchange->bodiless && !message->is_old_version;
    /* A caller that waits for "100 Continue" may or may not send its body after a refusal. */
    if (!message->is_complete && !exchange->invited && headers_get(&message->headers, "expect"))
        exchange->last = true;
    AUTO_FREE char *length_text = text_format("%" PRId64, length);
    if (exchange->chunked)
        headers_add(&request->reply_headers, "Transfer-Encoding", "chunked");
    else if (length != LENGTH_UNKNOWN && !never_has_body)
        headers_add(&request->reply_headers, "Content-Length", length_text);
    if (exchange->last)
        headers_add(&request->reply_headers, "Connection", "close");
    reply_write_head(request, status);
}

void reply_write(struct request *request, const void *data, size_t length)
{
    struct connection *connection = connection_of(request);
    if (!length || connection->exchange.ended || connection->exchange.bodiless)
        return;
    struct evbuffer *output = stream_output(connection->stream);
    if (connection->exchange.chunked)
        evbuffer_add_printf(output, "%zx\r\n", length);
    if (evbuffer_add(output, data, length) < 0)
        abort();
    if (connection->exchange.chunked)
        evbuffer_add(output, "\r\n", 2);
}

bool reply_has_started(const struct request *request)
{
    return connection_of(request)->exchange.started;
}

void reply_end(struct request *request)
{
    struct connection *connection = connection_of(request);
    if (connection->exchange.ended)
        return;
    if (connection->exchange.chunked)
        evbuffer_add_printf(stream_output(connection->stream), "0\r\n\r\n");
    connection->exchange.ended = true;
    connection_wake(connection);
}

void reply_abort(struct request *request)
{
    struct connection *connection = connection_of(request);
    if (connection->exchange.ended)
        return;
    connection->exchange.started = connection->exchange.ended = connection->exchange.last = true;
    connection_wake(connection);
}

void reply_bytes(struct request *request, int status, const char *type, const void *body, size_t length)
{
    if (reply_has_started(request))
        return reply_abort(request);
    if (type)
        headers_add(&request->reply_headers, "Content-Type", type);
    reply_start(request, status, (int64_t)length);
    reply_write(request, body, length);
    reply_end(request);
}

void reply_json(struct request *request, int status, json_t *body)
{
    AUTO_FREE char *text = must(json_dumps(body, JSON_COMPACT | JSON_ENCODE_ANY));
    json_decref(body);
    size_t length = strlen(text);
    text[length] = '\n';
    reply_bytes(request, status, "application/json", text, length + 1);
}

json_t *error_json(int status, const char *rule, const char *message)
{
    const char *type = status == 403   ? "permission_error"
                       : status == 404 ? "not_found_error"
                       : status == 413 ? "request_too_large"
                       : status == 429 ? "rate_limit_error"
                       : status < 500  ? "invalid_request_error"
                                       : "api_error";
    return json_pack("{s:s, s:{s:s, s:o}, s:s*}", "type", "error", "error", "type", type, "message", json_text(message),
                     "rule", rule);
}

void reply_error(struct request *request, int status, const char *rule, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    if (status < 500)
        headers_add(&request->reply_headers, "x-should-retry", "false");
    reply_json(request, status, error_json(status, rule, message));
}

json_t *request_json(struct request *request, const struct shape *shape)
{
    size_t length = evbuffer_get_length(request->message.body);
    json_error_t problem;
    AUTO(json_t) *body = json_loadb(length ? (const char *)evbuffer_pullup(request->message.body, -1) : "{}",
                                    length ? length : 2, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    AUTO_LIST problems = {0};
    if (!body)
        reply_error(request, 400, "body", "the body is not valid JSON: line %d, column %d", problem.line,
                    problem.column);
    else if (!schema_check(shape, body, &problems))
        reply_error(request, 400, "body", "%s", problems.items[0]);
    else
        return TAKE(body);
    return NULL;
}
