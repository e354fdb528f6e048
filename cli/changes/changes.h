/* `sharness-ai changes`: what staged sessions wrote. */
#pragma once

#include "files/gate.h"
#include "workspace/stage.h"

struct review {
    struct stage stage;
    struct staged_list changes;
    struct gate gates[AREA_COUNT]; /* the first has the path rules for both */
};

/* Each returns the exit status. */
int changes_show(const struct review *review, bool as_json, bool names_only);
/* `overwrite` lists paths where the staged version wins over the person's. */
int changes_apply(struct review *review, const char *state, const struct list *overwrite);

/* Whether the rules allow a change, as far as its path shows. */
bool changes_admit(const struct review *review, const struct staged *change, struct refusal *refusal);
