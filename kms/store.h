/* One slot for each secret and vault that the manifest lists. Nothing else can be stored. */
#pragma once

#include "kms/pages.h"
#include "manifest/rules.h"

struct slot {
    const char *name;
    const struct secret_rules *rules;
    bool is_vault;
    struct pages value;       /* of a vault: what vault_derive gave. The vault key itself is not kept. */
    json_int_t uses;          /* a new value does not reset it */
    int saved_uses;           /* its file in --state, or -1 */
    unsigned char digest[16]; /* of what its file last held */
    int source, renewer;      /* descriptors from the command line, until given_read; or -1 */
    struct renewal *renewal;  /* or NULL */
};

struct store {
    struct slot *slots;
    size_t count;
    uint32_t generation; /* drawn anew when a value is replaced or destroyed, so that its borrowers can tell */
};

/* The rules must outlive the store. */
void store_open(struct store *store, const struct kms_rules *rules);
/* NULL if the manifest does not list the name. Secrets and vaults never share one. */
struct slot *store_find(const struct store *store, const char *name);
/*
 * What the slot should hold for a value as a person saved it, or NULL.
 * It reads only what never changes, so it may run on another thread; for a vault it is slow.
 */
struct secret *store_prepare(const struct store *store, const struct slot *slot, const struct secret *given,
                             struct error *error);
/* Loads each slot's uses from the folder of --state, and keeps their files open. */
MUST_CHECK bool store_load_uses(struct store *store, const char *folder, struct error *error);
/* With a NULL value it empties the slot. */
void store_set(struct store *store, struct slot *slot, const struct secret *value);
/* Replaces the slot's value with all that `fd` holds, unless it fails or that is what it read the last time. */
MUST_CHECK bool store_read(struct store *store, struct slot *slot, int fd, struct error *error);
void store_close(struct store *store);
