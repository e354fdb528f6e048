#include "http/client.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/message.h"
#include "http/outcome.h"

#include <string.h>

#define LIMIT_REPLY_BYTES (64 * MIB)

struct call {
    struct peer peer;
    struct dial *dial;
    struct stream *stream;
    char *request;
    int seconds;
    struct message reply;
    struct error error;
    call_done *done;
    void *context;
};

void call_cancel(struct call *call)
{
    if (!call)
        return;
    stream_free(call->stream);
    dial_cancel(call->dial);
    free(call->request);
    message_free(&call->reply);
    free(call);
}

static void finish_unreached(struct call *call, const char *reason)
{
    if (call->stream)
        outcome_cut(role_name(call->peer.role));
    error_set(&call->error, "cannot reach sharness.%s: %s", role_name(call->peer.role), reason);
    call->done(&(struct call_result){.message = call->error.text}, call->context);
    call_cancel(call);
}

static void finish_answered(struct call *call)
{
    size_t length = evbuffer_get_length(call->reply.body);
    const char *text = length ? (const char *)evbuffer_pullup(call->reply.body, -1) : "";
    AUTO(json_t) *body = json_loadb(text, length, JSON_ALLOW_NUL, NULL);
    struct call_result result = {call->reply.status, body, NULL};
    if (result.status / 100 != 2) {
        error_set(&call->error, "sharness.%s answered %d", role_name(call->peer.role), result.status);
        const char *message = json_string_value(json_object_get(json_object_get(body, "error"), "message"));
        result.message = message ? message : call->error.text;
    }
    call->done(&result, call->context);
    call_cancel(call);
}

static void advance(void *context)
{
    struct call *call = context;
    const char *problem = message_parse(&call->reply, stream_input(call->stream));
    if (!problem && call->reply.is_complete)
        return finish_answered(call);
    if (!problem && evbuffer_get_length(call->reply.body) > LIMIT_REPLY_BYTES)
        problem = "its reply is too large";
    if (!problem && stream_has_ended(call->stream))
        problem = stream_failure(call->stream) ? stream_failure(call->stream) : "it closed the connection";
    if (problem)
        finish_unreached(call, problem);
}

static void on_dialled(struct stream *stream, const char *failure, void *context)
{
    struct call *call = context;
    call->dial = NULL;
    if (!stream)
        return finish_unreached(call, failure);
    call->stream = stream;
    evbuffer_add(stream_output(stream), call->request, strlen(call->request));
    message_begin(&call->reply, false);
    stream_deadline(stream, call->seconds);
    stream_watch(stream, advance, call);
}

struct call *call_start(struct event_base *loop, const struct peer *peer, const char *method, const char *path,
                        const json_t *body, int seconds, call_done *done, void *context)
{
    struct call *call = allocate(sizeof *call);
    *call = (struct call){.peer = *peer, .seconds = seconds, .done = done, .context = context};
    AUTO_FREE char *text = body ? must(json_dumps(body, JSON_COMPACT)) : text_copy("");
    call->request = text_format("%s %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
                                "Content-Length: %zu\r\n\r\n%s",
                                method, path, role_name(peer->role), strlen(text), text);
    call->dial = dial_start(loop, &call->peer, NULL, seconds, on_dialled, call);
    return call;
}

struct waiter {
    json_t *body;
    struct error *error;
};

static void keep_result(const struct call_result *result, void *context)
{
    struct waiter *waiter = context;
    if (result->message)
        error_set(waiter->error, "%s", result->message);
    else
        waiter->body = result->body ? json_incref(result->body) : json_null();
}

json_t *call_wait(const struct peer *peer, const char *method, const char *path, const json_t *body, int seconds,
                  struct error *error)
{
    struct event_base *loop = must(event_base_new());
    struct waiter waiter = {.error = error};
    call_start(loop, peer, method, path, body, seconds, keep_result, &waiter);
    event_base_dispatch(loop);
    event_base_free(loop);
    return waiter.body;
}
