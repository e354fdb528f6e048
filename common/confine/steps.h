/* For this folder: between sandbox.c, which every sandbox runs, and sandbox_view.c, which a bare one does without. */
#pragma once

#include "confine/sandbox.h"

struct ruleset;

/* The steps that give a sandbox its files and its network. */
struct sandbox_steps {
    bool (*settle)(struct sandbox *sandbox, struct error *error); /* before the fork */
    bool (*build)(struct sandbox *sandbox, struct error *error);  /* in the child */
    bool (*allow)(const struct ruleset *ruleset, const struct sandbox *sandbox, struct error *error);
    bool (*runs_what_it_writes)(const struct sandbox *sandbox);
    void (*release)(struct view *view);
};

/* A child that first runs `prepare`, whose error the parent gets if it fails. `pending` is as in a sandbox. */
pid_t sandbox_fork_prepared(int namespaces, bool (*prepare)(void *, struct error *), void *context, int *pending,
                            struct error *error);
/* sandbox_fork without its checks. */
pid_t sandbox_fork_unchecked(struct sandbox *sandbox, struct error *error);
