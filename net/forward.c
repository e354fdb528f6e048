#include "net/forward.h"

#include "base/memory.h"
#include "base/text.h"
#include "keys/keys.h"
#include "net/inject.h"
#include "net/net.h"
#include "net/screen.h"
#include "net/scrub.h"
#include "upstream/upstream.h"

#include <string.h>

/* Well within the time that the launcher gives a role to stop. */
static const struct timeval patience = {.tv_sec = 2};

struct forward {
    struct role *role;
    struct request *request;
    struct outbound outbound; /* its method, target and headers are the three below */
    char *method, *target;
    struct headers headers;
    const struct manifest *manifest; /* held for the verdict */
    struct host_verdict verdict;
    struct reply_sink sink;
    void *context;

    json_t *details; /* until the audit line is written */
    struct event *overdue;
    struct key_wait *key_wait;
    struct transfer *transfer;
    struct scrub *scrub; /* if a credential was added */
    bool body_is_complete;
};

static void refuse(struct forward *forward, struct refusal refusal)
{
    refusal_send(forward->role, forward->request, refusal, TAKE(forward->details));
}

static void refuse_for_flag(struct forward *forward, struct refusal refusal, const char *flag)
{
    hosts_suggest(&refusal, &forward->outbound.query, forward->verdict.row, flag);
    refuse(forward, refusal);
}

static void log_allowed(struct forward *forward, int status, const char *failure)
{
    if (!forward->details)
        return;
    json_object_set_new(forward->details, "status", json_integer(status));
    if (failure)
        json_object_set_new(forward->details, "error", json_text(failure));
    audit_allow("request", TAKE(forward->details));
}

/* A request's line waits for its status. One that is never answered must leave a trace even if net is killed. */
static void on_overdue(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    const struct forward *forward = context;
    if (forward->details)
        audit_note("waiting", json_incref(forward->details));
}

static void on_head(void *context, int status, const struct headers *received, int64_t length)
{
    struct forward *forward = context;
    AUTO_HEADERS headers = {0};
    headers_forward(&headers, received);
    headers_remove(&headers, "alt-svc"); /* the other routes that it offers do not exist in a sandbox */
    for (size_t i = 0; forward->scrub && i < headers.count; i++) {
        scrub_text(forward->scrub, headers.items[i].name, strlen(headers.items[i].name));
        scrub_text(forward->scrub, headers.items[i].value, strlen(headers.items[i].value));
    }
    const char *objection = forward->sink.vet ? forward->sink.vet(forward->context, status, &headers) : NULL;
    if (objection) {
        transfer_cancel(TAKE(forward->transfer));
        return refuse(forward, refusal_of(403, "net.redirect", "%s", objection));
    }
    log_allowed(forward, status, NULL);
    forward->sink.head(forward->context, status, &headers, length);
}

static bool on_data(void *context, const char *data, size_t length)
{
    struct forward *forward = context;
    if (forward->scrub)
        data = scrub_push(forward->scrub, data, length, &length);
    return forward->sink.data(forward->context, data, length);
}

static void on_failure(struct forward *forward, const char *failure, const char *rule)
{
    AUTO_FREE char *reason = text_copy(failure);
    if (forward->scrub)
        scrub_text(forward->scrub, reason, strlen(reason));
    if (text_equal(rule, TRANSFER_RULE_PRIVATE))
        return refuse_for_flag(forward, refusal_of(403, rule, "%s", reason), "--private");
    if (rule)
        return refuse(forward, refusal_of(403, rule, "%s", reason));
    if (!forward->details)
        audit_note("broken",
                   json_pack("{s:s, s:o}", "host", forward->outbound.query.url.host, "error", json_text(reason)));
    log_allowed(forward, 502, reason);
    /* Once the reply has started, this cuts it. */
    refusal_reply(forward->request, 502, NULL, reason);
}

static void on_done(void *context, const char *failure, const char *rule)
{
    struct forward *forward = context;
    forward->transfer = NULL;
    if (failure)
        return on_failure(forward, failure, rule);
    if (forward->scrub) {
        size_t length;
        const char *rest = scrub_finish(forward->scrub, &length);
        forward->sink.data(forward->context, rest, length);
    }
    forward->sink.end(forward->context);
}

static void send_request(struct forward *forward, const struct injection *injection)
{
    static const struct transfer_events events = {on_head, on_data, on_done};
    const struct net *net = forward->role->context;
    const struct transfer_request request = {.method = forward->method,
                                             .url = &forward->outbound.query.url,
                                             .target = forward->target,
                                             .headers = &forward->headers,
                                             .credential_header = injection->header,
                                             .credential_prefix = injection->prefix,
                                             .credential = injection->value,
                                             .body = forward->outbound.body,
                                             .body_length = forward->outbound.body_length,
                                             .address = forward->verdict.address,
                                             .may_be_private = forward->verdict.may_be_private,
                                             .decompress = forward->outbound.decompress};
    forward->transfer = transfer_start(net->upstream, &request, &events, forward);
    transfer_resume(forward->transfer, forward->body_is_complete);
    forward->overdue = must(evtimer_new(forward->role->loop, on_overdue, forward));
    evtimer_add(forward->overdue, &patience);
}

static void on_key(const struct secret *secret, const struct refusal *refusal, void *context)
{
    struct forward *forward = context;
    forward->key_wait = NULL;
    if (!secret)
        return refuse(forward, refusal_of(refusal->status, "net.hosts.inject", "%s", refusal->error.text));
    CLEANUP(injection_free) struct injection injection = {0};
    injection_make(&forward->verdict.row->inject, forward->target, &forward->headers, secret, &injection);
    forward->scrub = scrub_new();
    scrub_add(forward->scrub, injection.value);
    scrub_add(forward->scrub, secret);
    /* An echo could not be found in a compressed reply, or in one that is fetched a few bytes at a time. */
    forward->outbound.decompress = true;
    headers_remove(&forward->headers, "range");
    headers_remove(&forward->headers, "request-range");
    json_object_set_new(forward->details, "injected", json_text(host_row_credential(forward->verdict.row)));
    send_request(forward, &injection);
}

static bool refuses_secrets(struct forward *forward)
{
    struct filter *filter = forward->role->filter;
    AUTO_FREE char *url = text_format("%s%s", forward->outbound.query.url.host, forward->target);
    const char *header = NULL, *kind = screen_text(filter, url);
    kind = kind ? kind : screen_headers(filter, &forward->headers, &header);
    if (!kind)
        return false;
    struct refusal refusal = refusal_of(403, "net.hosts.pass_secrets",
                                        "its %s%s holds a secret (%s); a row's `inject` sends one that the sandbox "
                                        "never sees",
                                        header ? "header " : "URL", header && !strchr(header, '%') ? header : "", kind);
    refuse_for_flag(forward, refusal, "--pass-secrets");
    return true;
}

static bool refuses_steering(struct forward *forward)
{
    const char *header = screen_steering(&forward->headers, forward->verdict.row);
    if (!header)
        return false;
    refuse(forward, refusal_of(403, "net.headers",
                               "its header %s asks the server for something else than what was checked", header));
    return true;
}

static bool is_allowed(struct forward *forward, const struct headers *received)
{
    const struct host_query *query = &forward->outbound.query;
    const char *problem = url_check_target(forward->target), *named = headers_get(received, "host");
    const char *upgrade = headers_get(received, "upgrade");
    struct host_verdict *verdict = &forward->verdict;
    hosts_decide(&forward->manifest->net, query, verdict);
    if (problem)
        refuse(forward, refusal_of(400, "net.url", "%s", problem));
    else if (headers_count(received, "host") > 1 || (named && !screen_names_agree(named, &query->url)))
        refuse(forward, refusal_of(403, "net.names", "its Host header names another host or port"));
    else if (!verdict->row)
        refuse(forward, verdict->refusal);
    else if (upgrade && !text_equal(upgrade, "h2c")) /* clients that offer h2c go on without it */
        refuse(forward, refusal_of(403, "net.protocol", "net carries only HTTP/1.1 requests, so no WebSocket"));
    else
        return !refuses_steering(forward) && (verdict->passes_secrets || !refuses_secrets(forward));
    return false;
}

struct forward *forward_start(struct role *role, struct request *request, const struct outbound *outbound,
                              const struct reply_sink *sink, void *context)
{
    const char *target = outbound->query.url.target;
    struct forward *forward = allocate(sizeof *forward);
    *forward = (struct forward){.role = role,
                                .request = request,
                                .manifest = manifest_hold(role->manifest),
                                .outbound = *outbound,
                                .method = text_copy(outbound->query.method),
                                .target = text_format("%s%s", !*target || *target == '?' ? "/" : "", target),
                                .sink = *sink,
                                .context = context};
    headers_forward(&forward->headers, outbound->headers);
    forward->outbound.query.method = forward->method;
    forward->outbound.query.url.target = forward->target;
    forward->outbound.headers = &forward->headers;
    forward->details = request_details(role, &forward->outbound.query);
    if (!is_allowed(forward, outbound->headers)) {
        forward_free(forward);
        return NULL;
    }
    const struct inject_rules *inject = &forward->verdict.row->inject;
    const struct key_name name = {inject->secret, inject->vault, inject->op};
    if (host_row_credential(forward->verdict.row))
        forward->key_wait = keys_get(((struct net *)role->context)->keys, &name, on_key, forward);
    else
        send_request(forward, &(struct injection){0});
    return forward;
}

void forward_resume(struct forward *forward, bool body_is_complete)
{
    forward->body_is_complete = body_is_complete;
    if (forward->transfer)
        transfer_resume(forward->transfer, body_is_complete);
}

void forward_free(struct forward *forward)
{
    if (!forward)
        return;
    log_allowed(forward, 0, "the caller left before the reply came");
    if (forward->scrub && scrub_count(forward->scrub))
        audit_note("echo", json_pack("{s:s, s:I}", "host", forward->outbound.query.url.host, "removed",
                                     (json_int_t)scrub_count(forward->scrub)));
    if (forward->overdue)
        event_free(forward->overdue);
    keys_cancel(forward->key_wait);
    transfer_cancel(forward->transfer);
    scrub_free(forward->scrub);
    manifest_release(forward->manifest);
    headers_free(&forward->headers);
    free(forward->method);
    free(forward->target);
    free(forward);
}
