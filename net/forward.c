/* A request's life, from its start to its audit line. */
#include "net/forward_state.h"

#include "base/memory.h"
#include "base/text.h"
#include "keys/keys.h"
#include "net/effect.h"
#include "net/gate.h"
#include "net/inbound.h"
#include "net/scrub.h"
#include "upstream/upstream.h"

void forward_refuse(struct forward *forward, struct refusal refusal)
{
    forward->stage = STAGE_OVER;
    if (forward->offer.rules && *refusal.remedy && !json_object_get(forward->details, "offer"))
        json_object_set(forward->details, "offer", forward->offer.rules);
    struct refusal told = refusal_log(forward->role, refusal, TAKE(forward->details));
    forward->sink.refuse(forward->context, told.status, told.rule, told.error.text);
}

void forward_refuse_for_flag(struct forward *forward, struct refusal refusal, const char *key, const char *flag)
{
    AUTO(json_t) *row = offer_row(&forward->outbound.query, forward->verdict.row);
    if (json_object_set_new(row, key, json_true()) == 0 && list_has(&forward->role->manifest->ask, "hosts"))
        json_object_set_new(forward->details, "offer", json_pack("{s:[O]}", "hosts", row));
    hosts_suggest(&refusal, &forward->outbound.query, forward->verdict.row, flag);
    forward_refuse(forward, refusal);
}

void forward_log(struct forward *forward, int status, const char *failure)
{
    if (!forward->details)
        return;
    json_object_set_new(forward->details, "status", json_integer(status));
    if (failure)
        json_object_set_new(forward->details, "error", json_text(failure));
    audit_allow("request", TAKE(forward->details));
}

static bool is_still_allowed(const struct forward *forward, const struct host_verdict *now)
{
    const struct host_verdict *before = &forward->verdict;
    const char *credential = host_row_credential(before->row);
    return now->row && (!credential || text_equal(credential, host_row_credential(now->row))) &&
           now->may_be_private >= before->may_be_private && now->passes_secrets >= before->passes_secrets &&
           (now->takes_get_body || !forward->outbound.body || !effect_is_download(forward->method));
}

void forward_interrupt(struct forward *forward, struct refusal refusal)
{
    question_leave(TAKE(forward->waiter));
    keys_cancel(TAKE(forward->key_wait));
    transfer_cancel(TAKE(forward->transfer));
    if (forward->details)
        return forward_refuse(forward, refusal);
    forward->stage = STAGE_OVER;
    forward_fail(forward, refusal.error.text, NULL);
}

void forwards_reconsider(struct role *role)
{
    struct net *net = role->context;
    for (struct forward *forward = LIST_FIRST(&net->forwards); forward; forward = LIST_NEXT(forward, link)) {
        if (forward->stage == STAGE_OVER || forward->stage == STAGE_PEEKING || forward->offer.rules)
            continue;
        struct host_verdict now;
        hosts_decide(&role->manifest->net, &forward->outbound.query, &now);
        if (!is_still_allowed(forward, &now))
            forward_interrupt(forward,
                              refusal_of(403, "net.hosts", "the person has taken back the rule that allowed it"));
    }
}

struct forward *forward_start(struct role *role, const struct outbound *outbound, const struct reply_sink *sink,
                              void *context)
{
    const char *target = outbound->query.url.target;
    bool needs_slash = !outbound->query.url.is_tcp && (!*target || *target == '?');
    struct forward *forward = allocate(sizeof *forward);
    *forward = (struct forward){.role = role,
                                .profile = outbound->query.profile ? text_copy(outbound->query.profile) : NULL,
                                .outbound = *outbound,
                                .method = text_copy(outbound->query.method),
                                .target = text_format("%s%s", needs_slash ? "/" : "", target),
                                .sink = *sink,
                                .context = context};
    headers_forward(&forward->headers, outbound->headers);
    forward->outbound.query.method = forward->method;
    forward->outbound.query.profile = forward->profile;
    forward->outbound.query.url.target = forward->target;
    forward->outbound.headers = &forward->headers;
    /* libcurl can send trailers only in HTTP/1.1. */
    forward->outbound.is_http2 &= !headers_get(outbound->headers, "trailer");
    forward->details = request_details(role, &forward->outbound.query);
    LIST_INSERT_HEAD(&((struct net *)role->context)->forwards, forward, link);
    if (forward_is_wellformed(forward, outbound->headers))
        forward_judge(forward);
    if (forward->stage != STAGE_OVER)
        return forward;
    forward_free(forward);
    return NULL;
}

bool forward_waits_for_person(const struct forward *forward)
{
    return forward->stage == STAGE_ASKING;
}

const struct url *forward_url(const struct forward *forward)
{
    return &forward->outbound.query.url;
}

void forward_update(struct forward *forward, bool body_is_complete, bool sink_is_full)
{
    bool has_trailers = body_is_complete && forward->outbound.trailers && !forward->trailers_are_checked;
    if (forward->stage == STAGE_OVER || (has_trailers && !forward_takes_trailers(forward)))
        return;
    forward->body_is_complete = body_is_complete;
    if (!sink_is_full)
        inbound_resume(forward->inbound);
    if (forward->gate)
        gate_resume(forward->gate, body_is_complete);
    if (forward->transfer)
        transfer_resume(forward->transfer, body_is_complete && !forward->gate);
    else if (forward->stage == STAGE_READING)
        ask_when_ready(forward);
    else if (forward->stage == STAGE_PEEKING)
        forward_judge(forward);
    if (sink_is_full && forward->transfer)
        transfer_hold(forward->transfer);
}

void forward_resume(struct forward *forward, bool body_is_complete)
{
    forward_update(forward, body_is_complete, false);
}

void forward_free(struct forward *forward)
{
    if (!forward)
        return;
    LIST_REMOVE(forward, link);
    question_leave(forward->waiter);
    const char *why = role_why_released(forward->role);
    if (forward->stage == STAGE_READING || forward->stage == STAGE_ASKING) {
        struct refusal refusal = refusal_of(403, "approve", "%s before the person answered", why);
        refusal = refusal_describe(forward->role, &refusal, forward->details);
        if (forward->offer.rules)
            json_object_set(forward->details, "offer", forward->offer.rules);
        audit_refuse("request", &refusal, TAKE(forward->details));
    }
    if (forward->stage == STAGE_PEEKING) {
        struct refusal refusal = refusal_of(403, "net.hosts.get_body", "%s before its request was whole", why);
        refusal = refusal_describe(forward->role, &refusal, forward->details);
        audit_refuse("request", &refusal, TAKE(forward->details));
    }
    offer_free(&forward->offer);
    AUTO_FREE char *unanswered = text_format("%s before the reply came", why);
    forward_log(forward, 0, unanswered);
    if (forward->scrub && scrub_count(forward->scrub))
        audit_note("echo", json_pack("{s:s, s:I}", "host", forward->outbound.query.url.host, "removed",
                                     (json_int_t)scrub_count(forward->scrub)));
    if (forward->overdue)
        event_free(forward->overdue);
    keys_cancel(forward->key_wait);
    transfer_cancel(forward->transfer);
    gate_free(forward->gate);
    inbound_free(forward->inbound);
    scrub_free(forward->scrub);
    manifest_release(forward->manifest);
    headers_free(&forward->headers);
    headers_free(&forward->sent_trailers);
    headers_free(&forward->reply_trailers);
    free(forward->profile);
    free(forward->method);
    free(forward->target);
    free(forward);
}
