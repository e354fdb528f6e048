#include "kms/kms.h"

static bool prepare(struct role *role, struct error *error)
{
    struct kms *kms = role->context;
    store_open(&kms->store, &role->manifest->kms);
    role->files = &kms->given;
    return (!kms->state || store_load_uses(&kms->store, kms->state, error)) &&
           given_open(&kms->store, &kms->given, false, error) && given_open(&kms->store, &kms->renewers, true, error);
}

static bool start(struct role *role, struct error *error)
{
    struct kms *kms = role->context;
    return handover_open(&kms->handover, role->loop, &role->manifest->kms.senders, error) && given_read(role, error);
}

static void stop(struct role *role)
{
    struct kms *kms = role->context;
    workers_finish(&kms->handover.workers);
    for (size_t i = 0; i < kms->store.count; i++)
        renewal_end(&kms->store.slots[i], NULL);
}

int main(int argc, char **argv)
{
    letter_initialise();
    struct kms kms = {0};
    const struct role_definition definition = {
        .id = ROLE_KMS,
        .manifest_shape = &shape_manifest_for_kms,
        .usage = "[--secret NAME=file:PATH]... [--state DIR]",
        .flags = (const struct flag[]){{"secret", .values = &kms.given},
                                       {"renewer", .values = &kms.renewers},
                                       {"state", .value = &kms.state},
                                       {0}},
        .routes = kms_routes,
        .prepare = prepare,
        .start = start,
        .reread = given_take,
        .stop = stop,
    };
    /* kms needs no file and no network, so it declines whatever its policy grants. */
    int status = role_main_bare(argc, argv, &definition, &kms);
    handover_close(&kms.handover);
    store_close(&kms.store);
    for (enum role_id id = ROLE_NONE; id < ROLE_COUNT; id++)
        nonces_free(&kms.nonces[id]);
    list_free(&kms.given);
    list_free(&kms.renewers);
    return status;
}
