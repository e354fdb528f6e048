#include "base/metrics.h"
#include "base/text.h"
#include "llm/gateway.h"
#include "llm/thinking.h"

#include <inttypes.h>
#include <string.h>

/* A stand-in such as "ollama" is no secret. */
enum { SHORTEST_KEY = 16 };
enum { LONGEST_DOUBTED = 16384 };

static bool is_success(int status)
{
    return status >= 200 && status < 300;
}

static bool is_metered(const struct model_call *call)
{
    return call->target.purpose == FOR_MESSAGE && is_success(call->status);
}

bool reply_check_budget(struct model_call *call)
{
    const struct gateway *gateway = call->gateway;
    int64_t budget = gateway->role->manifest->llm.token_budget;
    if (call->target.purpose != FOR_MESSAGE || budget == ABSENT || gateway->tokens_spent < (uint64_t)budget)
        return true;
    /* Some agents retry a 429 for ever, but programs that were written before llm.api expect it. */
    int status = llm_provider(&gateway->role->manifest->llm, call->verdict.provider)->names_api ? 403 : 429;
    admit_refuse(call, refusal_of(status, "llm.token_budget",
                                  "SHarness refused the request: this session has used %" PRIu64
                                  " tokens of its budget of %" PRId64 ". "
                                  "The person can start a new session, or raise llm.token_budget in the manifest.",
                                  gateway->tokens_spent, budget));
    return false;
}

static void on_head(void *context, int status, const struct headers *headers, int64_t length)
{
    struct model_call *call = context;
    struct headers *reply = &call->request->reply_headers;
    call->is_in_doubt = status == 400 && call->body;
    if (call->is_in_doubt)
        return headers_forward(&call->doubted_headers, headers);
    body_release(TAKE(call->body));
    call->status = status;
    if (call->queue && evbuffer_get_length(call->queue) == 0)
        admit_let_go(call);
    call->meter.grammar = call->target.dialect->grammar;
    call->meter.framing = framing_of(headers_get(headers, "content-type"));
    headers_forward(reply, headers);
    if (!is_success(status)) {
        call->error_text = filter_stream_new(call->gateway->role->filter);
        for (size_t i = 0; i < reply->count; i++) {
            AUTO_FREE char *value = reply->items[i].value;
            AUTO_BUFFER filtered = {0};
            filter_replace(call->gateway->role->filter, value, strlen(value), &filtered);
            reply->items[i].value = buffer_take(&filtered);
        }
    }
    /* Only a chunked reply can still be shown as cut once its last byte has passed. */
    reply_start(call->request, status, call->error_text || call->meter.framing ? LENGTH_UNKNOWN : length);
}

/* Routers report errors under 200 too. Nothing is held back, so the key is found only within one read. */
static void write_without_key(struct model_call *call, const char *data, size_t length)
{
    size_t size = call->key ? secret_length(call->key) : 0;
    for (const char *found; size >= SHORTEST_KEY && (found = memmem(data, length, secret_bytes(call->key), size));) {
        reply_write(call->request, data, (size_t)(found - data));
        for (size_t i = 0; i < size; i++)
            reply_write(call->request, "*", 1);
        length -= (size_t)(found - data) + size;
        data = found + size;
    }
    reply_write(call->request, data, length);
}

static void write_error(struct model_call *call, const char *data, size_t length)
{
    AUTO_BUFFER filtered = {0};
    filter_stream_push(call->error_text, data, length, &filtered);
    reply_write(call->request, filtered.data, filtered.length);
}

static void end_doubt(struct model_call *call)
{
    body_release(TAKE(call->body));
    on_head(call, 400, &call->doubted_headers, LENGTH_UNKNOWN);
    write_error(call, call->doubted_text.data, call->doubted_text.length);
}

static bool on_data(void *context, const char *data, size_t length)
{
    struct model_call *call = context;
    if (call->is_in_doubt && call->doubted_text.length + length > LONGEST_DOUBTED)
        end_doubt(call);
    if (call->is_in_doubt) {
        buffer_append(&call->doubted_text, data, length);
    } else if (call->error_text) {
        write_error(call, data, length);
    } else {
        write_without_key(call, data, length);
    }
    if (is_metered(call)) {
        meter_read(&call->meter, data, length);
        budget_charge(call);
    }
    return !reply_is_full(call->request);
}

static void on_done(void *context, const char *failure, const char *rule)
{
    struct model_call *call = context;
    call->transfer = NULL;
    if (call->is_in_doubt && !failure && thinking_is_refused(buffer_text(&call->doubted_text))) {
        call->is_in_doubt = false;
        return forward_again(call);
    }
    if (call->is_in_doubt)
        end_doubt(call);
    if (call->error_text) {
        AUTO_BUFFER filtered = {0};
        filter_stream_finish(call->error_text, &filtered);
        reply_write(call->request, filtered.data, filtered.length);
    }
    if (is_metered(call)) {
        meter_finish(&call->meter);
        budget_charge(call);
        if (!failure && !call->meter.is_whole)
            failure = "the provider's reply ended before it was whole";
    }
    if (!failure)
        return reply_end(call->request);
    call->failure = text_copy(failure);
    if (call->status)
        reply_abort(call->request);
    else
        reply_error(call->request, 502, rule ? rule : "llm.upstream", "SHarness could not reach the model: %s",
                    failure);
}

const struct transfer_events reply_events = {on_head, on_data, on_done};

/* The provider bills a reply that nobody waited for, so leaving early must not be a way round the budget. */
static bool estimate_missing_usage(struct model_call *call)
{
    bool was_abandoned =
        call->target.purpose == FOR_MESSAGE && !call->status && !call->failure && evbuffer_get_length(call->queue) == 0;
    if ((!was_abandoned && !is_metered(call)) || !meter_estimate(&call->meter, call->sent_bytes))
        return false;
    budget_charge(call);
    return true;
}

void reply_settle(struct model_call *call)
{
    static const char *const events[] = {
        [FOR_MESSAGE] = "model", [FOR_TOKEN_COUNT] = "count_tokens", [FOR_MODEL_LIST] = "list_models"};
    bool is_estimate = estimate_missing_usage(call);
    budget_release(call);
    const uint64_t *counts = call->meter.usage.counts;
    const char *upstream = call->verdict.provider
                               ? llm_provider(&call->gateway->role->manifest->llm, call->verdict.provider)->upstream
                               : NULL;
    const char *failure = call->failure;
    if (call->transfer)
        failure = call->gateway->role->is_cutting ? "the role was stopped before the reply ended"
                                                  : "the client left before the reply ended";
    if (!failure && call->meter.has_error)
        failure = "the provider's reply ended in an error";
    metric_record(COUNTER("tokens", "Tokens charged to the budget."), "", (int64_t)call->charged);
    metric_record(COUNTER("secrets_filtered", "Secrets replaced in model calls."), "", (int64_t)call->filtered);
    audit_allow(events[call->target.purpose],
                json_pack("{s:o, s:i, s:O*, s:I, s:I, s:I, s:I, s:I, s:I, s:o*, s:o*, s:o*, s:s*, s:o*}", "model",
                          json_text(call->verdict.model), "status", call->status, "tools", call->verdict.tools,
                          "filtered", (json_int_t)call->filtered, "tokens", (json_int_t)call->charged, "input_tokens",
                          (json_int_t)counts[COUNT_INPUT], "output_tokens", (json_int_t)counts[COUNT_OUTPUT],
                          "cache_creation_input_tokens", (json_int_t)counts[COUNT_CACHE_WRITTEN],
                          "cache_read_input_tokens", (json_int_t)counts[COUNT_CACHE_READ], "estimated",
                          is_estimate ? json_true() : NULL, "failure", failure ? json_text(failure) : NULL, "id",
                          call->id ? json_integer(call->id) : NULL, "upstream", upstream, "thinking_left_out",
                          call->left_out ? json_integer((json_int_t)call->left_out) : NULL));
}
