#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway.h"
#include "redact.h"

#include <strings.h>

void admit_let_go(struct errand *errand)
{
    errand->gateway->held_bytes -= errand->held_bytes;
    errand->held_bytes = 0;
}

static void errand_free(void *context)
{
    struct errand *errand = context;
    admit_let_go(errand);
    keys_cancel(errand->key_wait);
    transfer_cancel(errand->transfer);
    if (errand->was_sent)
        relay_settle(errand);
    body_release(errand->body);
    outline_free(&errand->outline);
    verdict_free(&errand->verdict);
    if (errand->queue)
        evbuffer_free(errand->queue);
    meter_free(&errand->meter);
    filter_stream_free(errand->error_text);
    free(errand->failure);
    free(errand);
}

void admit_refuse(struct errand *errand, int status, const char *rule, const char *message)
{
    const struct verdict *verdict = &errand->verdict;
    json_t *details = json_pack("{s:o, s:i, s:O*, s:o*}", "model", json_text(verdict->model), "status", status, "tools",
                                verdict->tools, "remedy", verdict->remedy ? json_text(verdict->remedy) : NULL);
    role_refuse(errand->request, status, "model", rule, details, "%s", message);
}

static void judge(struct errand *errand)
{
    const struct buffer *text = &errand->body->text;
    struct error error;
    if (!outline_parse(&errand->outline, buffer_text(text), text->length, &error)) {
        error_prefix(&error, "SHarness cannot read the request's body");
        return admit_refuse(errand, 400, errand->outline.is_too_large ? "limit.body" : "body", error.text);
    }
    redact_inspect(&errand->outline);
    struct verdict *verdict = &errand->verdict;
    verdict_judge(verdict, errand->gateway->role->section, &errand->outline, errand->purpose == FOR_MESSAGE);
    if (!verdict->is_allowed)
        return admit_refuse(errand, verdict->status, verdict->rule, verdict->message);
    forward_start(errand);
}

static void on_reader_ready(struct request *request, void *context)
{
    struct errand *errand = context;
    if (errand->transfer && !reply_is_full(request))
        transfer_resume(errand->transfer, true);
}

static void refuse_size(struct errand *errand)
{
    admit_refuse(errand, 413, "limit.body", "SHarness refused the request: its body is larger than 64 MiB");
}

static void on_body(struct request *request, void *context)
{
    struct errand *errand = context;
    struct buffer *text = &errand->body->text;
    size_t length = evbuffer_get_length(request->message.body);
    errand->held_bytes += length;
    errand->gateway->held_bytes += length;
    if (errand->gateway->held_bytes > LIMIT_HELD_BYTES)
        return admit_refuse(errand, 503, "limit.memory", "SHarness already holds 512 MiB of model requests: try again");
    char *room = buffer_reserve(text, length);
    if (!room)
        return refuse_size(errand);
    if (evbuffer_remove(request->message.body, room, length) != (int)length)
        abort();
    buffer_commit(text, length);
    if (!request->message.is_complete)
        return;
    request_attach(request, on_reader_ready, errand_free, errand);
    judge(errand);
}

void admit_start(struct role *role, struct request *request, enum purpose purpose)
{
    struct errand *errand = allocate(sizeof *errand);
    *errand = (struct errand){.gateway = role->context, .request = request, .purpose = purpose};
    request_attach(request, purpose == FOR_MODEL_LIST ? on_reader_ready : on_body, errand_free, errand);
    const char *coding = headers_get(&request->message.headers, "content-encoding");
    if (!errand->gateway->provider.port)
        return admit_refuse(errand, 403, "llm.upstream",
                            "SHarness refused the request: the manifest names no provider in llm.upstream");
    if (coding && strcasecmp(coding, "identity") != 0)
        return admit_refuse(errand, 415, "body", "SHarness cannot filter a compressed request: send it as plain JSON");
    if (purpose == FOR_MODEL_LIST)
        return forward_start(errand);
    errand->body = body_new();
    if (request->message.length > 0 && !buffer_reserve(&errand->body->text, (size_t)request->message.length))
        refuse_size(errand);
}
