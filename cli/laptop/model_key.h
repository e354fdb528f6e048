/* Finds which variable holds the model's key. Only its name is passed on, never its value. */
#pragma once

#include "manifest/manifest.h"

/* Unless `secrets` has it already, adds NAME=env:VARIABLE for each secret that the manifest's llm uses. */
MUST_CHECK bool model_key_supply(const struct manifest *manifest, const char *path, struct list *secrets,
                                 struct error *error);
/* The URL that these variables give the manifest's agent, or else its usual one, as an upstream. "" if it has none. */
char *model_key_base_url(const struct manifest *manifest, char *const *environment);
/* For a manifest that the person named: says so if their variables name another place than their key will go to. */
void model_key_mention_base_url(const struct manifest *manifest);
