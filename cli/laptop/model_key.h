/* Finds which variable holds the model's key. Only its name is passed on, never its value. */
#pragma once

#include "manifest/manifest.h"

struct model_key {
    const char *variable, *auth;
};

/* The first that is set, among those sent as `auth` (NULL for any). NULL if there is none. */
const struct model_key *model_key_find(const char *auth);
/* Unless `secrets` has it already, adds NAME=env:VARIABLE for the secret that the manifest's llm uses. */
MUST_CHECK bool model_key_supply(const struct manifest *manifest, const char *path, struct list *secrets,
                                 struct error *error);
