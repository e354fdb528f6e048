/* For the describe*.c files: the sections and rows of a manifest in plain words, as they are put together. */
#pragma once

#include "manifest/manifest.h"

struct description {
    json_t *sections;
    json_t *rows;           /* of the last section */
    const json_t *defaults; /* the usual paths and globs, which a brief description only counts; else NULL */
};

void description_begin(struct description *description, enum role_id role, const char *title);
/* With no items the row says `otherwise`, or with NULL there it is left out. */
void description_list(struct description *description, const char *label, const struct list *items,
                      const char *otherwise);
/* Each leaves the row out for an absent value. */
void description_text(struct description *description, const char *label, const char *text);
void description_number(struct description *description, const char *label, int64_t number);
void description_notes(struct description *description, const json_t *notes);
/* `runs_nothing` is how to say that a guest may run nothing; NULL for a daemon. */
void description_policy(struct description *description, const struct policy *policy, const char *runs_nothing);

void describe_guests(struct description *description, const struct manifest *manifest);
void describe_daemons(struct description *description, const struct manifest *manifest);
void describe_filter(struct description *description, const struct filter_rules *filter);
