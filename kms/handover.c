#include "kms/handover.h"

#include "base/memory.h"
#include "role/audit.h"

#include <string.h>

struct identity_wait {
    LIST_ENTRY(identity_wait) link;
    struct request *request;
    json_t *body;
    identity_use *use;
    void *context;
};

struct generation {
    struct handover *handover;
    struct secret *private;
    char fingerprint[FINGERPRINT_SIZE];
    struct error error;
};

bool handover_open(struct handover *handover, struct event_base *loop, const struct list *senders, struct error *error)
{
    *handover = (struct handover){.loop = loop, .sender_count = senders->count, .imported = json_object()};
    handover->senders = allocate((handover->sender_count + 1) * sizeof *handover->senders);
    for (size_t i = 0; i < handover->sender_count; i++)
        if (!keyset_parse(senders->items[i], &handover->senders[i], error))
            return fail_within(error, "$.components.kms.senders[%zu]", i);
    return true;
}

void handover_close(struct handover *handover)
{
    pages_free(&handover->identity);
    for (size_t i = 0; i < handover->sender_count; i++)
        keyset_free(&handover->senders[i]);
    free(handover->senders);
    json_decref(handover->imported);
}

bool handover_identity(const struct handover *handover, struct keyset *own, struct error *error)
{
    return keyset_import(handover->identity.bytes, handover->identity.length, own, error);
}

static void wait_free(void *context)
{
    struct identity_wait *wait = context;
    LIST_REMOVE(wait, link);
    json_decref(wait->body);
    free(wait);
}

/* `error` says why, if there is no identity. */
static void serve_waiting(struct handover *handover, struct error *error)
{
    AUTO_KEYSET own = {0};
    bool exists = handover->identity.bytes && handover_identity(handover, &own, error);
    while (!LIST_EMPTY(&handover->waiting)) {
        struct identity_wait *wait = LIST_FIRST(&handover->waiting);
        request_attach(wait->request, NULL, NULL, NULL);
        if (exists)
            wait->use(wait->request, wait->body, &own, wait->context);
        else
            reply_error(wait->request, 503, NULL, "%s", error->text);
        wait_free(wait);
    }
}

static void generate(void *context)
{
    struct generation *generation = context;
    AUTO_KEYSET keyset = {0};
    if (keyset_generate("sharness.kms", &keyset, &generation->error))
        generation->private = keyset_export(&keyset, &generation->error);
    memcpy(generation->fingerprint, keyset.fingerprint, FINGERPRINT_SIZE);
}

static void on_generated(void *context)
{
    AUTO_FREE struct generation *generation = context;
    AUTO_SECRET *private = generation->private;
    struct handover *handover = generation->handover;
    handover->is_generating = false;
    if (private) {
        pages_set(&handover->identity, secret_bytes(private), secret_length(private));
        audit_note("identity", json_pack("{s:s}", "fingerprint", generation->fingerprint));
    }
    serve_waiting(handover, &generation->error);
}

void handover_with_identity(struct handover *handover, struct request *request, const json_t *body, identity_use *use,
                            void *context)
{
    struct identity_wait *wait = allocate(sizeof *wait);
    *wait =
        (struct identity_wait){.request = request, .body = json_incref((json_t *)body), .use = use, .context = context};
    LIST_INSERT_HEAD(&handover->waiting, wait, link);
    request_attach(request, NULL, wait_free, wait);
    struct error error;
    if (!handover->identity.bytes && !handover->is_generating) {
        struct generation *generation = allocate(sizeof *generation);
        generation->handover = handover;
        handover->is_generating =
            worker_start(&handover->workers, handover->loop, generate, on_generated, generation, &error);
        if (!handover->is_generating)
            free(generation);
    }
    if (!handover->is_generating)
        serve_waiting(handover, &error);
}
