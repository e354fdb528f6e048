/* Carries out the watcher's orders, as far as each is allowed, and words the findings. */
#pragma once

#include "workspace/mounts.h"
#include "workspace/orders.h"

#define LIMIT_ADDITIONS 65536

struct mounter {
    struct mounts *mounts;
    void (*report)(void *context, json_t *finding); /* takes it over */
    void *context;

    bool has_settled;        /* the first look has ended */
    bool is_overfull;        /* a cover was left out for LIMIT_COVERS */
    json_t *first;           /* path: enum mark, of the first look's covers, which are never lifted */
    json_t *later;           /* the other covers, as a set */
    json_t *forbidden;       /* the only files that it ever moves, as a set */
    struct list once_hidden; /* see record.h */
    size_t saved_hidden, addition_count, report_count, move_count;
};

/* Set the first three members. */
void mounter_open(struct mounter *mounter);
/* False means that a rule no longer holds. */
MUST_CHECK bool mounter_obey(struct mounter *mounter, enum order order, const char *text, struct error *error);
/* For a watcher that is behind or gone: restores the first look's covers, and moves each forbidden file away. */
MUST_CHECK bool mounter_restore_covers(struct mounter *mounter, struct error *error);
MUST_CHECK bool mounter_clear_forbidden(struct mounter *mounter, struct error *error);
void mounter_close(struct mounter *mounter);
