#include "kms.h"

static bool prepare(struct role *role, struct error *error)
{
    struct kms *kms = role->context;
    store_open(&kms->store, role->section);
    return given_open(kms, error);
}

static bool start(struct role *role, struct error *error)
{
    return given_read(role->context, error);
}

int main(int argc, char **argv)
{
    struct kms kms = {0};
    const struct role_definition definition = {
        .id = ROLE_KMS,
        .usage = "[--secret NAME=file:PATH]...",
        .flags = (const struct flag[]){{"secret", .values = &kms.given}, {0}},
        .routes = kms_routes,
        .prepare = prepare,
        .start = start,
    };
    int status = role_main(argc, argv, &definition, &kms);
    store_close(&kms.store);
    for (enum role_id id = ROLE_NONE; id < ROLE_COUNT; id++)
        nonces_free(&kms.nonces[id]);
    list_free(&kms.given);
    free(kms.sources);
    return status;
}
