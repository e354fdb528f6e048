/* Shows the person rules that they have not yet trusted, and asks. */
#pragma once

#include "cli/manifest/recipe.h"

/* Whether there is a terminal to ask on. */
bool consent_can_be_asked(void);
/* True if the manifest was trusted, or the person has now said yes, which is recorded. */
MUST_CHECK bool consent_obtain(const struct manifest *manifest, const char *path, const char *workspace,
                               const struct recipes *recipes, struct error *error);
