/* Carries out the watcher's and the syncer's orders, as far as each is allowed, and words the findings. */
#pragma once

#include "workspace/mounts.h"
#include "workspace/orders.h"

#define LIMIT_ADDITIONS 65536

struct mounter {
    struct mounts *mounts;
    void (*report)(void *context, json_t *finding); /* takes it over */
    void *context;

    bool has_settled; /* the first look has ended */
    bool is_overfull; /* a cover was left out for LIMIT_COVERS */
    json_t *first;    /* path: its order's letter and text, of the first look's covers, which are never lifted */
    json_t *later;    /* the other covers, as a set */
    size_t addition_count, report_counts[2];
};

/* Set the first three members. */
void mounter_open(struct mounter *mounter);
/* For the watcher's orders. False means that a rule no longer holds. */
MUST_CHECK bool mounter_obey(struct mounter *mounter, const struct order_message *order, struct error *error);
/* For those of the syncer's orders that have a path, and ORDER_THAW. Returns the answer. */
int mounter_serve(struct mounter *mounter, const struct order_message *order);
/* For a watcher that is behind: restores the first look's covers. */
MUST_CHECK bool mounter_restore_covers(struct mounter *mounter, struct error *error);
void mounter_close(struct mounter *mounter);
