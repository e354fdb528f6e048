/* The person's routes, but for import. */
#include "base/text.h"
#include "kms/kms.h"

static void show_identity(struct request *request, const json_t *body, const struct keyset *own, void *context)
{
    (void)body, (void)context;
    reply_json(request, 200, json_pack("{s:s, s:s}", "k1", own->line, "fingerprint", own->fingerprint));
}

void operator_identity(struct role *role, struct request *request)
{
    struct kms *kms = role->context;
    handover_with_identity(&kms->handover, request, NULL, show_identity, NULL);
}

void operator_secrets(struct role *role, struct request *request)
{
    const struct store *store = &((const struct kms *)role->context)->store;
    json_t *rows = json_array();
    for (size_t i = 0; i < store->count; i++) {
        const struct slot *slot = &store->slots[i];
        bool is_held = slot->value.bytes;
        json_array_append_new(rows, json_pack("{s:s, s:s, s:b, s:s*, s:I}", "name", slot->name, "kind",
                                              slot->is_vault ? "vault" : "secret", "held", is_held, "memory",
                                              is_held ? pages_kind(&slot->value) : NULL, "uses", slot->uses));
    }
    reply_json(request, 200, json_pack("{s:o}", "secrets", rows));
}

/* Both keys are compared: a line with a sender's signing key could name any encryption key. */
static bool is_sender(const struct handover *handover, const struct keyset *keyset)
{
    for (size_t i = 0; i < handover->sender_count; i++)
        if (EVP_PKEY_eq(handover->senders[i].signing, keyset->signing) == 1 &&
            EVP_PKEY_eq(handover->senders[i].encryption, keyset->encryption) == 1)
            return true;
    return false;
}

static bool may_seal(const struct kms *kms, const json_t *body, struct keyset *recipient, struct refusal *refusal)
{
    const char *name = member_text(body, "name");
    const struct slot *slot = store_find(&kms->store, name);
    if (!keyset_parse(member_text(body, "to"), recipient, &refusal->error))
        return deny(refusal, 403, "format", "the recipient: %s", refusal->error.text);
    if (slot && slot->is_vault)
        return deny(refusal, 403, "kms.vaults", "a vault key never leaves sharness.kms, sealed or not");
    if (!slot || !slot->value.bytes)
        return deny(refusal, 403, "kms.missing", "this session does not hold a secret named %s", name);
    if (!slot->rules->seal_to_anyone && !is_sender(&kms->handover, recipient))
        return deny(refusal, 403, "kms.senders",
                    "%s is not in components.kms.senders, and the secret %s does not say \"seal_to_anyone\": true",
                    recipient->fingerprint, name);
    return true;
}

static void seal_secret(struct request *request, const json_t *body, const struct keyset *own, void *context)
{
    const struct kms *kms = context;
    const char *name = member_text(body, "name");
    AUTO_KEYSET recipient = {0};
    AUTO_ENVELOPE envelope = {0};
    struct refusal refusal = {403, "value"};
    bool sealed = may_seal(kms, body, &recipient, &refusal);
    if (sealed) {
        const struct pages *value = &store_find(&kms->store, name)->value;
        struct letter_text draft = {(const char *)value->bytes, value->length, name, time(NULL),
                                    (long)member_integer(body, "expires_s", LETTER_USUAL_SECONDS)};
        sealed = letter_seal(own, &recipient, &draft, &envelope, &refusal.error);
    }
    json_t *details = json_pack("{s:s, s:s*}", "name", name, "to", recipient.line ? recipient.fingerprint : NULL);
    if (!sealed)
        return role_refuse(request, "seal_to", details, refusal);
    audit_allow("seal_to", details);
    AUTO_FREE char *code = envelope_code(&envelope);
    reply_json(request, 200, json_pack("{s:s, s:s}", "code", code, "from", own->line));
}

void operator_seal_to(struct role *role, struct request *request, const json_t *body)
{
    struct kms *kms = role->context;
    handover_with_identity(&kms->handover, request, body, seal_secret, kms);
}

void operator_destroy(struct role *role, struct request *request, const json_t *body)
{
    struct kms *kms = role->context;
    const char *name = member_text(body, "name");
    bool all = member_flag(body, "all");
    if (all == (name != NULL))
        return reply_error(request, 400, "body", "give either \"name\", or \"all\": true");
    if (name && !store_find(&kms->store, name))
        return role_refuse(
            request, "destroy", json_pack("{s:s}", "name", name),
            refusal_of(404, "kms.secrets", "the manifest does not list %s in components.kms.secrets or vaults", name));
    json_t *destroyed = json_array();
    for (size_t i = 0; i < kms->store.count; i++) {
        struct slot *slot = &kms->store.slots[i];
        if (!all && !text_equal(slot->name, name))
            continue;
        if (slot->value.bytes)
            json_array_append_new(destroyed, json_string(slot->name));
        store_set(&kms->store, slot, NULL);
        renewal_end(slot, "you destroyed it");
    }
    json_t *reply = json_pack("{s:o, s:b}", "destroyed", destroyed, "identity", all && kms->handover.identity.bytes);
    if (all)
        pages_free(&kms->handover.identity);
    audit_allow("destroy", json_copy(reply));
    reply_json(request, 200, reply);
}
