/*
 * An amendment changes the rules of a running session. It is hashed as a manifest is, and names the hash before it,
 * which for the first is the manifest's. So the latest hash names all the rules in force.
 *   {"sharness_amendment": 1, "previous": HASH, "add" or "remove": a rule set, "exact": see RULES_EXACT}
 */
#pragma once

#include "manifest/manifest.h"

extern const struct shape shape_amendment;

/* Checks that a value of shape_amendment may follow `latest`, and gives its hash. It does not look at the rules. */
MUST_CHECK bool amendment_follows(const struct manifest *manifest, const char *latest, const json_t *amendment,
                                  char hash[HASH_SIZE], struct error *error);
/* Borrowed. */
const json_t *amendment_rules(const json_t *amendment);
/* The manifest as amended, still under its own hash; or NULL if its "ask" or its format refuses that. */
const struct manifest *amendment_apply(const struct manifest *manifest, const json_t *amendment, struct error *error);
