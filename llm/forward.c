#include "base/memory.h"
#include "base/text.h"
#include "llm/gateway.h"
#include "llm/redact.h"
#include "llm/sigv4.h"
#include "llm/thinking.h"

#include <string.h>

#define UUID_LENGTH 36
/* The provider takes a subscription's token only as a bearer token, and only with this beta. */
#define SUBSCRIPTION_PREFIX "sk-ant-oat"
#define SUBSCRIPTION_BETA "oauth-2025-04-20"

static const char *const credential_headers[] = {[AUTH_API_KEY] = "x-api-key",
                                                 [AUTH_BEARER] = "Authorization",
                                                 [AUTH_AZURE] = "api-key",
                                                 [AUTH_GOOGLE] = "x-goog-api-key",
                                                 [AUTH_SIGV4] = "Authorization"};

/* Other parts of a credential, and what would change the method or take the usage out of a reply. */
static const char *const dropped_headers[] = {
    "cookie",          "x-amz-date", "x-amz-security-token", "x-amz-content-sha256", "x-http-method-override",
    "x-goog-fieldmask"};

static char *filtered_copy(struct model_call *call, const char *text)
{
    AUTO_BUFFER filtered = {0};
    call->filtered += filter_replace(call->gateway->role->filter, text, strlen(text), &filtered);
    return buffer_take(&filtered);
}

static void copy_headers(struct model_call *call, struct headers *headers)
{
    headers_forward(headers, &call->request->message.headers);
    for (size_t i = 0; i < COUNT(credential_headers); i++)
        headers_remove(headers, credential_headers[i]);
    for (size_t i = 0; i < COUNT(dropped_headers); i++)
        headers_remove(headers, dropped_headers[i]);
    for (size_t i = 0; i < headers->count; i++) {
        AUTO_FREE char *value = headers->items[i].value;
        headers->items[i].value = filtered_copy(call, value);
    }
}

static void add_beta(struct headers *headers, const char *beta)
{
    AUTO_LIST betas = {0};
    for (size_t i = 0; i < headers->count; i++) {
        if (strcasecmp(headers->items[i].name, "anthropic-beta") != 0)
            continue;
        if (strstr(headers->items[i].value, beta))
            return;
        list_split(&betas, headers->items[i].value, ',');
    }
    list_add(&betas, beta);
    AUTO_FREE char *joined = list_join(&betas, ",");
    headers_remove(headers, "anthropic-beta");
    headers_add(headers, "anthropic-beta", joined);
}

/* For a body that has been read before, or that has only lost whole values since. */
static void outline_again(struct model_call *call)
{
    struct error error;
    outline_free(&call->outline);
    if (!outline_parse(&call->outline, buffer_text(&call->body->text), call->body->text.length, &error))
        abort();
    redact_inspect(&call->outline, call->target.dialect->grammar);
}

static void leave_out_stale(struct model_call *call)
{
    struct body *rest = thinking_leave_out(call->gateway->stale, call->body, &call->outline,
                                           call->target.dialect->grammar, &call->left_out);
    if (!rest)
        return;
    body_release(call->body);
    call->body = rest;
    outline_again(call);
}

static void queue_body(struct model_call *call)
{
    struct gateway *gateway = call->gateway;
    size_t known_count = filter_known_count(gateway->role->filter);
    if (gateway->known_count != known_count)
        recent_clear(&gateway->recent);
    gateway->known_count = known_count;
    leave_out_stale(call);
    if (call->queue)
        evbuffer_free(call->queue);
    call->queue = must(evbuffer_new());
    bool is_uncapped = gateway->role->rules->policy.max_memory_mb == NO_CAP;
    call->filtered =
        redact(gateway->role->filter, &gateway->recent, call->body, &call->outline, is_uncapped, call->queue);
    call->sent_bytes = evbuffer_get_length(call->queue);
    /* A stream may last for minutes, and needs neither. */
    if (!thinking_is_present(&call->outline, call->target.dialect->grammar))
        body_release(TAKE(call->body));
    outline_free(&call->outline);
}

/* The id by which the agent can resume it, if it gives one. */
static const char *conversation_of(const struct model_call *call)
{
    const struct headers *headers = &call->request->message.headers;
    for (size_t i = 0; i < headers->count; i++) {
        const char *id = headers->items[i].value;
        if (strcasestr(headers->items[i].name, "session-id") && strlen(id) == UUID_LENGTH &&
            !id[strspn(id, "0123456789abcdef-")] && *id != '-')
            return id;
    }
    return NULL;
}

static const struct provider_rules *provider_of(const struct model_call *call)
{
    return llm_provider(&call->gateway->role->manifest->llm, call->verdict.provider);
}

/* `value` is optional. */
static void learn(struct gateway *gateway, const struct secret *value)
{
    if (value && filter_add_exact(gateway->role->filter, "model-key", value))
        recent_clear(&gateway->recent);
}

static void learn_key(struct gateway *gateway, const struct provider_rules *provider, const struct secret *key)
{
    AUTO_AWS_KEY aws = {0};
    struct error ignored;
    bool has_parts = provider->auth == AUTH_SIGV4 && aws_key_read(&aws, key, &ignored);
    learn(gateway, has_parts ? aws.secret : key);
    learn(gateway, aws.token);
}

static char *full_target(struct model_call *call, const char *base)
{
    AUTO_FREE char *keyless = target_without_key(call->target.dialect, call->request->target);
    AUTO_FREE struct finding *findings = NULL;
    size_t count = filter_find(call->gateway->role->filter, keyless, strlen(keyless), &findings);
    bool is_route =
        (!count || findings[count - 1].end <= strcspn(keyless, "?")) && redact_is_coincidence(keyless, findings, count);
    AUTO_FREE char *asked = is_route ? text_copy(keyless) : filtered_copy(call, keyless);
    int base_length = (int)strlen(base);
    while (base_length && base[base_length - 1] == '/')
        base_length--;
    return text_format("%.*s%s", base_length, base, asked);
}

static void note_start(struct model_call *call)
{
    call->id = ++call->gateway->started_count;
    audit_note("model_start",
               json_pack("{s:I, s:s*, s:{s:o, s:I}}", "id", call->id, "conversation", conversation_of(call), "begins",
                         "model", json_text(call->verdict.model), "bytes", (json_int_t)call->sent_bytes));
}

/* `key` is NULL for a provider that needs none. */
static void send_request(struct model_call *call, const struct secret *key)
{
    const struct provider_rules *provider = provider_of(call);
    enum llm_auth auth = provider->auth;
    AUTO_AWS_KEY aws = {0};
    struct error error;
    struct url url;
    if (auth == AUTH_SIGV4 && !aws_key_read(&aws, key, &error))
        return admit_refuse(call, refusal_of(403, "llm.secret", "SHarness cannot sign the request: %s", error.text));
    if (llm_parse_upstream(provider->upstream, &url))
        abort(); /* the manifest was checked */
    learn_key(call->gateway, provider, key);
    if (call->body)
        queue_body(call);
    if (!budget_reserve(call, &error)) {
        budget_release(call);
        return admit_refuse(call, refusal_of(503, "state", "SHarness did not send the request: %s", error.text));
    }
    AUTO_HEADERS headers = {0};
    copy_headers(call, &headers);
    if (key && provider->api == API_MESSAGES && text_starts((const char *)secret_bytes(key), SUBSCRIPTION_PREFIX)) {
        add_beta(&headers, SUBSCRIPTION_BETA);
        auth = AUTH_BEARER;
    }
    AUTO_FREE char *target = full_target(call, url.target);
    const char *method = call->request->message.method, *service = call->target.dialect->signed_service;
    const struct signing signing = {method, &url, target, call->queue, provider->region, service, time(NULL)};
    AUTO_SECRET *signature = auth == AUTH_SIGV4 ? sigv4_sign(&aws, &signing, &headers) : NULL;
    const struct transfer_request request = {
        .method = method,
        .url = &url,
        .target = target,
        .headers = &headers,
        .credential_header = credential_headers[auth],
        .credential_prefix = auth == AUTH_BEARER ? "Bearer " : "",
        .credential = signature ? signature : key,
        .body = call->queue,
        .body_length = (int64_t)call->sent_bytes,
        .may_be_private = true, /* the manifest names this host, which may be a company's gateway */
        .decompress = true,
    };
    if (call->target.purpose == FOR_MESSAGE && !call->id)
        note_start(call);
    const struct secret *quotable = auth == AUTH_SIGV4 ? aws.token : key;
    secret_free(call->key);
    call->key = quotable ? secret_copy(secret_bytes(quotable), secret_length(quotable)) : NULL;
    call->was_sent = true;
    call->transfer = transfer_start(call->gateway->upstream, &request, &reply_events, call);
}

static void on_key(const struct secret *key, const struct refusal *refusal, void *context)
{
    struct model_call *call = context;
    call->key_wait = NULL;
    if (!key)
        admit_refuse(call, refusal_of(refusal->status, "llm.secret", "%s", refusal->error.text));
    else if (reply_check_budget(call)) /* again, since the key may have been long in coming */
        send_request(call, key);
}

static void get_key(struct model_call *call);

static void on_other_key(const struct secret *key, const struct refusal *refusal, void *context)
{
    (void)refusal;
    struct model_call *call = context;
    call->key_wait = NULL;
    if (key)
        learn_key(call->gateway, llm_provider(&call->gateway->role->manifest->llm, call->learning), key);
    call->learning++;
    get_key(call);
}

/* Before the first request, the filter learns every provider's key, so that none is sent to another provider. */
static void get_key(struct model_call *call)
{
    struct gateway *gateway = call->gateway;
    const char *secret = provider_of(call)->secret;
    for (const struct provider_rules *other; !gateway->knows_all_keys; call->learning++) {
        other = llm_provider(&gateway->role->manifest->llm, call->learning);
        gateway->knows_all_keys = !other;
        if (other && other->secret && !text_equal(other->secret, secret)) {
            call->key_wait = keys_get(gateway->keys, &(struct key_name){.secret = other->secret}, on_other_key, call);
            return;
        }
    }
    if (secret)
        call->key_wait = keys_get(gateway->keys, &(struct key_name){.secret = secret}, on_key, call);
    else
        send_request(call, NULL);
}

void forward_start(struct model_call *call)
{
    if (reply_check_budget(call))
        get_key(call);
}

void forward_again(struct model_call *call)
{
    outline_again(call);
    thinking_note_stale(call->gateway->stale, &call->outline, call->target.dialect->grammar);
    forward_start(call);
}
