#include "http/client.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/message.h"

#include <string.h>

#define LIMIT_REPLY_BYTES (64 * MIB)

struct call {
    struct stream *stream;
    struct event *unreached; /* reports a failed connect from the event loop */
    struct message reply;
    struct error error;
    enum role_id callee;
    call_done *done;
    void *context;
};

struct stream *peer_connect(struct event_base *loop, const struct peer *peer, const char *label, struct error *error)
{
    int fd = socket_connect(&peer->endpoint, error);
    return fd < 0 ? NULL : stream_new(loop, fd, mutual_connect(peer->mutual, peer->role, label));
}

void call_cancel(struct call *call)
{
    if (!call)
        return;
    stream_free(call->stream);
    if (call->unreached)
        event_free(call->unreached);
    message_free(&call->reply);
    free(call);
}

static void finish_unreached(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct call *call = context;
    error_prefix(&call->error, "cannot reach sharness.%s", role_name(call->callee));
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
        error_set(&call->error, "sharness.%s answered %d", role_name(call->callee), result.status);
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
    if (problem) {
        error_set(&call->error, "%s", problem);
        finish_unreached(-1, 0, call);
    }
}

struct call *call_start(struct event_base *loop, const struct peer *peer, const char *method, const char *path,
                        const json_t *body, int seconds, call_done *done, void *context)
{
    struct call *call = allocate(sizeof *call);
    *call = (struct call){.callee = peer->role, .done = done, .context = context};
    call->stream = peer_connect(loop, peer, NULL, &call->error);
    if (!call->stream) {
        call->unreached = must(evtimer_new(loop, finish_unreached, call));
        event_active(call->unreached, EV_TIMEOUT, 0);
        return call;
    }
    AUTO_FREE char *text = body ? must(json_dumps(body, JSON_COMPACT)) : text_copy("");
    evbuffer_add_printf(stream_output(call->stream),
                        "%s %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n\r\n%s",
                        method, path, role_name(peer->role), strlen(text), text);
    message_begin(&call->reply, false);
    stream_deadline(call->stream, seconds);
    stream_watch(call->stream, advance, call);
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
