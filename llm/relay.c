#include "base/text.h"
#include "gateway.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { BYTES_PER_TOKEN = 4 };

static bool is_success(int status)
{
    return status >= 200 && status < 300;
}

static bool is_metered(const struct errand *errand)
{
    return errand->purpose == FOR_MESSAGE && is_success(errand->status);
}

/* Usage counts as it is reported, so that only requests already under way can overrun the budget. */
static void charge(struct errand *errand)
{
    uint64_t total = usage_total(&errand->meter.usage);
    errand->gateway->tokens_spent += total - errand->charged;
    errand->charged = total;
}

bool relay_check_budget(struct errand *errand)
{
    const struct gateway *gateway = errand->gateway;
    json_int_t budget = member_integer(gateway->role->section, "token_budget", -1);
    if (errand->purpose != FOR_MESSAGE || budget < 0 || gateway->tokens_spent < (uint64_t)budget)
        return true;
    AUTO_FREE char *message =
        text_format("SHarness refused the request: this session has used %" PRIu64 " tokens of its budget of %lld. "
                    "The person can start a new session, or raise llm.token_budget in the manifest.",
                    gateway->tokens_spent, budget);
    admit_refuse(errand, 429, "llm.token_budget", message);
    return false;
}

static void on_head(void *context, int status, const struct headers *headers, int64_t length)
{
    struct errand *errand = context;
    struct headers *reply = &errand->request->reply_headers;
    const char *type = headers_get(headers, "content-type");
    errand->status = status;
    if (errand->queue && evbuffer_get_length(errand->queue) == 0)
        admit_let_go(errand);
    errand->meter.is_stream = type && strcasestr(type, "text/event-stream");
    headers_forward(reply, headers);
    if (!is_success(status)) {
        errand->error_text = filter_stream_new(errand->gateway->role->filter);
        for (size_t i = 0; i < reply->count; i++) {
            AUTO_FREE char *value = reply->items[i].value;
            AUTO_BUFFER filtered = {0};
            filter_replace(errand->gateway->role->filter, value, strlen(value), &filtered);
            reply->items[i].value = buffer_take(&filtered);
        }
    }
    /* Only a chunked reply can still be shown as cut once its last byte has passed. */
    reply_start(errand->request, status, errand->error_text || errand->meter.is_stream ? LENGTH_UNKNOWN : length);
}

static bool on_data(void *context, const char *data, size_t length)
{
    struct errand *errand = context;
    if (errand->error_text) {
        AUTO_BUFFER filtered = {0};
        filter_stream_push(errand->error_text, data, length, &filtered);
        reply_write(errand->request, filtered.data, filtered.length);
    } else {
        reply_write(errand->request, data, length);
    }
    if (is_metered(errand)) {
        meter_read(&errand->meter, data, length);
        charge(errand);
    }
    return !reply_is_full(errand->request);
}

static void on_done(void *context, const char *failure, const char *rule)
{
    struct errand *errand = context;
    errand->transfer = NULL;
    if (errand->error_text) {
        AUTO_BUFFER filtered = {0};
        filter_stream_finish(errand->error_text, &filtered);
        reply_write(errand->request, filtered.data, filtered.length);
    }
    if (is_metered(errand)) {
        meter_finish(&errand->meter);
        charge(errand);
        if (!failure && !errand->meter.is_whole)
            failure = "the provider's reply ended before it was whole";
    }
    if (!failure)
        return reply_end(errand->request);
    errand->failure = text_copy(failure);
    if (errand->status)
        reply_abort(errand->request);
    else
        reply_error(errand->request, 502, rule ? rule : "llm.upstream", "SHarness could not reach the model: %s",
                    failure);
}

const struct transfer_events relay_events = {on_head, on_data, on_done};

/* The provider bills a reply that nobody waited for, so leaving early must not be a way round the budget. */
static bool estimate_missing_usage(struct errand *errand)
{
    struct meter *meter = &errand->meter;
    bool was_abandoned = errand->purpose == FOR_MESSAGE && !errand->status && !errand->failure &&
                         evbuffer_get_length(errand->queue) == 0;
    if (!was_abandoned && (!is_metered(errand) || (meter->is_whole && meter->has_usage)))
        return false;
    if (!meter->has_usage)
        meter->usage.input = errand->sent_bytes / BYTES_PER_TOKEN;
    meter->usage.output = MAX(meter->usage.output, meter->streamed_tokens);
    charge(errand);
    return true;
}

void relay_settle(struct errand *errand)
{
    static const char *const events[] = {
        [FOR_MESSAGE] = "model", [FOR_TOKEN_COUNT] = "count_tokens", [FOR_MODEL_LIST] = "list_models"};
    bool is_estimate = estimate_missing_usage(errand);
    const struct usage *usage = &errand->meter.usage;
    const char *failure = errand->transfer ? "the client left before the reply ended" : errand->failure;
    metric_add("tokens", errand->charged);
    metric_add("secrets_filtered", errand->filtered);
    audit_allow(events[errand->purpose],
                json_pack("{s:o, s:i, s:O*, s:I, s:I, s:I, s:I, s:I, s:I, s:o*, s:o*}", "model",
                          json_text(errand->verdict.model), "status", errand->status, "tools", errand->verdict.tools,
                          "filtered", (json_int_t)errand->filtered, "tokens", (json_int_t)errand->charged,
                          "input_tokens", (json_int_t)usage->input, "output_tokens", (json_int_t)usage->output,
                          "cache_creation_input_tokens", (json_int_t)usage->cache_written, "cache_read_input_tokens",
                          (json_int_t)usage->cache_read, "estimated", is_estimate ? json_true() : NULL, "failure",
                          failure ? json_text(failure) : NULL));
}
