#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "keys/unwrap.h"
#include "kms/kms.h"
#include "kms/vault.h"
#include "kms/verdict.h"
#include "role/approvals.h"
#include "role/state.h"

#include <time.h>

/* One request, which may outlive its handler while the person is asked or the secret is renewed. */
struct release {
    const struct store *store;
    struct request *request;
    json_t *body;
    struct slot *slot;
    struct question question;
    struct approval *approval;
    struct renewal_wait wait;
};

static json_t *describe(const struct release *release)
{
    const json_t *body = release->body;
    return json_pack("{s:s*, s:s*, s:s*, s:s}", "secret", member_text(body, "secret"), "vault",
                     member_text(body, "vault"), "op", member_text(body, "op"), "caller",
                     role_name(release->request->caller));
}

static void refuse(const struct release *release, struct refusal refusal)
{
    role_refuse(release->request, "unwrap", describe(release), refusal);
}

static void answer(const struct release *release, const struct verdict *verdict)
{
    if (!verdict->allowed)
        return refuse(release, verdict->refusal);
    struct slot *slot = release->slot;
    size_t offset = text_equal(member_text(release->body, "op"), "write") ? VAULT_KEY_DIGITS : 0;
    int keep_seconds =
        slot->renewal ? renewal_keep_seconds(slot->renewal, verdict->keep_seconds) : verdict->keep_seconds;
    AUTO(json_t) *reply = unwrap_reply(release->body, slot->value.bytes + offset,
                                       slot->is_vault ? VAULT_KEY_DIGITS : slot->value.length, keep_seconds);
    if (!reply)
        return refuse(release, refusal_of(403, "key", "nothing can be sealed to the request's key"));
    struct error error;
    if (!count_save(slot->saved_uses, (uint64_t)slot->uses + 1, &error))
        return refuse(release, refusal_of(503, "state", "%s", error.text));
    slot->uses++;
    json_object_set_new(reply, "generation", json_integer(release->store->generation));
    audit_allow("unwrap", describe(release));
    reply_json(release->request, 200, TAKE(reply));
}

/* Judged again: the key may have been destroyed or used up during the wait. */
static void answer_after_wait(void *context)
{
    const struct release *release = context;
    struct verdict verdict = verdict_unwrap(&release->question);
    answer(release, &verdict);
}

static void on_approval(const char *reason, void *context)
{
    struct release *release = context;
    release->approval = NULL;
    if (reason)
        return refuse(release,
                      refusal_of(403, "kms.vaults.approve", "%s on the vault %s needs the person's approval, and %s",
                                 member_text(release->body, "op"), release->slot->name, reason));
    answer_after_wait(release);
}

static void release_free(void *context)
{
    struct release *release = context;
    approval_cancel(release->approval);
    renewal_leave(&release->wait);
    json_decref(release->body);
    free(release);
}

void release_unwrap(struct role *role, struct request *request, const json_t *body)
{
    struct kms *kms = role->context;
    struct release *release = allocate(sizeof *release);
    *release = (struct release){&kms->store, request, json_incref((json_t *)body),
                                store_find(&kms->store, verdict_subject(body))};
    request_attach(request, NULL, release_free, release);
    json_int_t now = time(NULL);
    release->question = (struct question){
        .request = body,
        .caller = request->caller,
        .manifest_hash = role->manifest->hash,
        .now = now,
        .nonce = nonces_use(&kms->nonces[request->caller], member_text(body, "nonce"), now),
        .slot = release->slot,
    };
    struct verdict verdict = verdict_unwrap(&release->question);
    release->wait = (struct renewal_wait){.resume = answer_after_wait, .context = release};
    if (verdict.may_renew && release->slot->renewal && renewal_delays(release->slot->renewal, &release->wait))
        return;
    if (!verdict.needs_approval)
        return answer(release, &verdict);
    release->approval =
        approval_ask(role->approvals, "vault", describe(release), LIMIT_APPROVAL_SECONDS, on_approval, release);
    if (!release->approval)
        refuse(release, refusal_of(403, "kms.vaults.approve",
                                   "too many requests are waiting: answer them with `sharness-ai approve`"));
}

void release_generation(struct role *role, struct request *request)
{
    const struct kms *kms = role->context;
    reply_json(request, 200, json_pack("{s:I}", "generation", (json_int_t)kms->store.generation));
}
