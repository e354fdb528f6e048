/* The sandboxes' homes under --stage: an overlay on each, whose upper folder is stage/upper-home-NAME. */
#pragma once

#include "session/info.h"
#include "workspace/covers.h"
#include "workspace/stage.h"

/* Mounts each at homes/NAME in the scratch folder. */
MUST_CHECK bool homes_stage(const struct stage *stage, const struct session_info *session,
                            const struct manifest *manifest, const struct covers *covers, struct error *error);
/* Appends the name of each home that the stage changes. */
void homes_list_staged(const char *state, struct list *names);
/* Moves the staged files into the homes. It can be run again after a failure. */
MUST_CHECK bool homes_apply(const char *state, struct error *error);
