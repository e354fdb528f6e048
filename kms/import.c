#include "base/memory.h"
#include "base/text.h"
#include "kms/kms.h"
#include "kms/vault.h"
#include "sealed/pasted.h"

#define LIMIT_IMPORTS 10000 /* in one session: each is remembered, so that it cannot be replayed */

/* One message. It may outlive its request, since a vault's keys are derived on another thread. */
struct import {
    struct kms *kms;
    struct request *request; /* NULL once the caller has gone */
    struct envelope envelope;
    char digest[HASH_SIZE];
    struct slot *slot;
    struct secret *given, *value;
    struct refusal refusal;
};

/* The ciphertext names a message: the signatures can be respelled, and the rest is not signed. */
static bool is_new(struct import *import)
{
    const json_t *imported = import->kms->handover.imported;
    hash_bytes(import->envelope.ciphertext.data, import->envelope.ciphertext.length, import->digest);
    if (json_object_get(imported, import->digest))
        return deny(&import->refusal, 403, "replayed",
                    "the message has been imported before, and a replay is refused: seal a new one");
    return json_object_size(imported) < LIMIT_IMPORTS ||
           deny(&import->refusal, 403, "limit", "this session has reached its limit of %d imports", LIMIT_IMPORTS);
}

/* The one secret that is listed, or else the one that is still missing. */
static struct slot *only_candidate(const struct store *store)
{
    struct slot *listed = NULL, *missing = NULL;
    size_t listed_count = 0, missing_count = 0;
    for (struct slot *slot = store->slots; slot < store->slots + store->count; slot++) {
        if (slot->is_vault)
            continue;
        listed = slot, listed_count++;
        if (!slot->value.bytes)
            missing = slot, missing_count++;
    }
    return listed_count == 1 ? listed : missing_count == 1 ? missing : NULL;
}

/* A name that was encrypted is never repeated: it may be part of the secret. */
static bool choose_slot(struct import *import, const char *name, const char *subject)
{
    const struct store *store = &import->kms->store;
    if (name)
        return (import->slot = store_find(store, name)) ||
               deny(&import->refusal, 403, "kms.secrets",
                    "the manifest does not list %s in components.kms.secrets or vaults", name);
    if ((import->slot = store_find(store, subject)))
        return true;
    size_t length;
    const char *text = pasted_secret(import->given, &length, &import->refusal.error);
    struct vault_key key;
    if (text && vault_parse(text, length, &key))
        return ((import->slot = store_find(store, key.id)) && import->slot->is_vault) ||
               deny(&import->refusal, 403, "kms.vaults",
                    "the message looks like the key of a vault that the manifest does not list; if it "
                    "is a secret, say which with --name");
    /* A subject says what it is meant for: guessing another name could send it to the wrong host. */
    return (!subject && (import->slot = only_candidate(store))) ||
           deny(&import->refusal, 403, "kms.secrets",
                "the message does not name one of the manifest's secrets: say which with --name");
}

static bool open_message(struct import *import, const json_t *body)
{
    const struct handover *handover = &import->kms->handover;
    const json_t *code = json_object_get(body, "code");
    if (!envelope_parse(json_string_value(code), json_string_length(code), &import->envelope, &import->refusal.error))
        return deny(&import->refusal, 403, "format", "the code: %s", import->refusal.error.text);
    AUTO_KEYSET own = {0};
    if (!handover->identity.bytes || !handover_identity(handover, &own, &import->refusal.error))
        return deny(&import->refusal, 403, "recipient",
                    "the message is sealed for another recipient, %s: this session has no identity until "
                    "`sharness-ai kms public` makes one",
                    import->envelope.to);
    AUTO(json_t) *letter =
        letter_open(&import->envelope, &own, handover->senders, handover->sender_count, time(NULL), &import->refusal);
    if (!letter && text_equal(import->refusal.rule, "senders"))
        return deny(&import->refusal, 403, "kms.senders", "%s; the manifest lists them in components.kms.senders",
                    import->refusal.error.text);
    if (!letter || !is_new(import))
        return false;
    import->refusal = (struct refusal){403, "value"};
    import->given = letter_secret(letter, member_text(body, "name"), &import->refusal.error);
    return import->given && choose_slot(import, member_text(body, "name"), member_text(letter, "subject"));
}

static json_t *describe(const struct import *import)
{
    return json_pack("{s:s*, s:s*}", "name", import->slot ? import->slot->name : NULL, "from",
                     import->envelope.from[0] ? import->envelope.from : NULL);
}

static void accept_value(struct import *import)
{
    json_t *reply = describe(import);
    json_object_set_new(reply, "replaced", json_boolean(import->slot->value.bytes));
    json_object_set_new(import->kms->handover.imported, import->digest, json_null());
    store_set(&import->kms->store, import->slot, import->value);
    renewal_end(import->slot, "you imported a value for it");
    audit_allow("import", json_copy(reply));
    reply_json(import->request, 200, reply);
}

static void conclude(void *context)
{
    AUTO_FREE struct import *import = context;
    if (import->request) {
        request_attach(import->request, NULL, NULL, NULL);
        /* Checked again: the same message may have been imported while this one was being prepared. */
        if (import->value && is_new(import))
            accept_value(import);
        else
            role_refuse(import->request, "import", describe(import), import->refusal);
    }
    envelope_free(&import->envelope);
    secret_free(import->given);
    secret_free(import->value);
}

static void prepare_value(void *context)
{
    struct import *import = context;
    import->value = store_prepare(&import->kms->store, import->slot, import->given, &import->refusal.error);
}

static void on_caller_gone(void *import)
{
    ((struct import *)import)->request = NULL;
}

void import_message(struct role *role, struct request *request, const json_t *body)
{
    struct import *import = allocate(sizeof *import);
    *import = (struct import){role->context, request};
    request_attach(request, NULL, on_caller_gone, import);
    bool opened = open_message(import, body);
    if (opened && !import->slot->is_vault)
        prepare_value(import);
    else if (opened && worker_start(&import->kms->handover.workers, role->loop, prepare_value, conclude, import,
                                    &import->refusal.error))
        return;
    conclude(import);
}
