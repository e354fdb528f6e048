#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "llm/gateway.h"
#include "llm/redact.h"

#include <string.h>
#include <strings.h>

enum { LINGER_MS = 20, LIMIT_LINGERS = 60 * 1000 / LINGER_MS };

void admit_let_go(struct model_call *call)
{
    call->gateway->held_bytes -= call->held_bytes;
    call->held_bytes = 0;
}

static void call_free(void *context)
{
    struct model_call *call = context;
    LIST_REMOVE(call, link);
    question_leave(call->waiter);
    if (call->linger)
        event_free(call->linger);
    admit_let_go(call);
    keys_cancel(call->key_wait);
    secret_free(call->key);
    transfer_cancel(call->transfer);
    if (call->was_sent)
        reply_settle(call);
    body_release(call->body);
    outline_free(&call->outline);
    verdict_free(&call->verdict);
    if (call->queue)
        evbuffer_free(call->queue);
    meter_free(&call->meter);
    filter_stream_free(call->error_text);
    headers_free(&call->doubted_headers);
    buffer_free(&call->doubted_text);
    free(call->failure);
    free(call);
}

void admit_refuse(struct model_call *call, struct refusal refusal)
{
    const struct verdict *verdict = &call->verdict;
    if (refusal.status == 403)
        refusal.status = provider_refusal_status(llm_provider(&call->gateway->role->manifest->llm, verdict->provider));
    json_t *details = json_pack("{s:o, s:i, s:O*, s:O*}", "model", json_text(verdict->model), "status", refusal.status,
                                "tools", verdict->tools, "offer", call->has_offer ? verdict->unlisted : NULL);
    role_refuse(call->request, "model", details, refusal);
}

void admit_judge(struct model_call *call)
{
    verdict_free(&call->verdict);
    verdict_judge(&call->verdict, &call->gateway->role->manifest->llm, &call->target, &call->outline);
    call->has_offer = false;
    if (call->verdict.is_allowed)
        forward_start(call);
    else
        ask_or_refuse(call);
}

static void on_linger(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct model_call *call = context;
    if (filter_awaits_originals(call->gateway->role->filter) && call->linger_count++ < LIMIT_LINGERS)
        evtimer_add(call->linger, &((struct timeval){.tv_usec = LINGER_MS * 1000L}));
    else
        admit_judge(call);
}

static void judge(struct model_call *call)
{
    const struct buffer *text = &call->body->text;
    struct error error;
    if (!outline_parse(&call->outline, buffer_text(text), text->length, &error))
        return admit_refuse(call, refusal_of(400, call->outline.is_too_large ? "limit.body" : "body",
                                             "SHarness cannot read the request's body: %s", error.text));
    redact_inspect(&call->outline, call->target.dialect->grammar);
    /* The model may write a placeholder that it is shown over its secret, so that must be remembered first. */
    const struct role *role = call->gateway->role;
    if (!filter_awaits_originals(role->filter) || !redact_shows_placeholder(role->filter, &call->outline, text->length))
        return admit_judge(call);
    call->linger = must(evtimer_new(role->loop, on_linger, call));
    on_linger(-1, 0, call);
}

static void on_reader_ready(struct request *request, void *context)
{
    struct model_call *call = context;
    if (call->transfer && !reply_is_full(request))
        transfer_resume(call->transfer, true);
}

static void refuse_size(struct model_call *call)
{
    admit_refuse(call, refusal_of(413, "limit.body", "SHarness refused the request: its body is larger than 64 MiB"));
}

/* Counts a body of this size against all that the gateway holds, and only then makes room for it. */
static bool make_room(struct model_call *call, uint64_t size)
{
    if (size > LIMIT_BUFFER_BYTES)
        return refuse_size(call), false;
    if (size > call->held_bytes) {
        call->gateway->held_bytes += size - call->held_bytes;
        call->held_bytes = size;
    }
    if (call->gateway->held_bytes > LIMIT_HELD_BYTES) {
        admit_let_go(call);
        admit_refuse(call,
                     refusal_of(503, "limit.memory", "SHarness already holds 512 MiB of model requests: try again"));
        return false;
    }
    return body_make_room(call->body, size) || (refuse_size(call), false);
}

static void on_body(struct request *request, void *context)
{
    struct model_call *call = context;
    struct buffer *text = &call->body->text;
    size_t length = evbuffer_get_length(request->message.body);
    if (!make_room(call, text->length + length))
        return;
    if (evbuffer_remove(request->message.body, text->data + text->length, length) != (int)length)
        abort();
    buffer_commit(text, length);
    if (!request->message.is_complete)
        return;
    request_attach(request, on_reader_ready, call_free, call);
    judge(call);
}

/* In another character set, such as UTF-7, the provider would read other keys than were judged. */
static bool is_utf8(const struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (strcasecmp(headers->items[i].name, "content-type") != 0)
            continue;
        for (const char *at = headers->items[i].value; (at = strcasestr(at, "charset"));) {
            at += strlen("charset");
            at += strspn(at, " =\"");
            AUTO_FREE char *name = text_slice(at, strcspn(at, " ;\""));
            if (strcasecmp(name, "utf-8") != 0 && strcasecmp(name, "utf8") != 0 && strcasecmp(name, "us-ascii") != 0)
                return false;
        }
    }
    return true;
}

void admit_start(struct role *role, struct request *request, const struct target *target)
{
    enum purpose purpose = target->purpose;
    struct model_call *call = allocate(sizeof *call);
    *call = (struct model_call){.gateway = role->context, .request = request, .target = *target};
    call->verdict.provider = target_provider(target, &role->manifest->llm, NULL);
    LIST_INSERT_HEAD(&call->gateway->calls, call, link);
    request_attach(request, purpose == FOR_MODEL_LIST ? on_reader_ready : on_body, call_free, call);
    const char *coding = headers_get(&request->message.headers, "content-encoding");
    if (!llm_provider(&role->manifest->llm, call->verdict.provider)->upstream)
        return admit_refuse(call,
                            refusal_of(403, "llm.upstream",
                                       "SHarness refused the request: the manifest names no provider in llm.upstream"));
    if (coding && strcasecmp(coding, "identity") != 0)
        return admit_refuse(
            call, refusal_of(415, "body", "SHarness cannot filter a compressed request: send it as plain JSON"));
    if (!is_utf8(&request->message.headers))
        return admit_refuse(call,
                            refusal_of(415, "body", "SHarness reads only UTF-8: send the request as application/json"));
    if (purpose == FOR_MODEL_LIST)
        return forward_start(call);
    call->body = body_new();
    if (request->message.length > 0)
        make_room(call, (uint64_t)request->message.length);
}
