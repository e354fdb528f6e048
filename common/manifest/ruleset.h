/*
 * A rule set says what to add to a manifest, or take from it. `manifest allow`, recipes, offers and amendments all come
 * down to one. It is a JSON object with the keys of shape_ruleset, in which presets are spelled out as host rows and
 * paths are absolute, so that applying it looks nothing up. "callers" and "profiles" choose the guests that get its
 * paths, ports, sockets, devices and variables.
 */
#pragma once

#include "manifest/edit.h"

extern const struct shape shape_ruleset;

enum {
    RULES_REMOVE = 1 << 0,
    RULES_MERGE =
        1 << 1, /* a host row may widen those that are there, or narrow them all, and not only add or remove itself */
    RULES_RUNNING = 1 << 2, /* the app has its view already, so paths are for commands alone */
    RULES_EXACT = 1 << 3,   /* with RULES_REMOVE: a host row stands for itself alone */
};

/* Edits the JSON of a valid manifest. The caller validates the result, and discards it after a failure. */
MUST_CHECK bool ruleset_apply(json_t *manifest, const json_t *rules, unsigned mode, struct error *error);
/* The edited manifest, which keeps the hash of `manifest`, since the certificates name that. NULL on failure. */
const struct manifest *ruleset_try(const struct manifest *manifest, const json_t *rules, unsigned mode,
                                   struct error *error);
/* Whether the manifest's "ask" lets these rules change in a running session. */
MUST_CHECK bool ruleset_is_amendable(const struct manifest *manifest, const json_t *rules, struct error *error);
/* A new list of the rule sets that amendments have added to `start`. Each can be taken back with RULES_EXACT. */
json_t *ruleset_gains(const struct manifest *start, const struct manifest *now);
/* Whether it has a key of this kind of "ask". */
bool ruleset_has_kind(const json_t *rules, const char *kind);
/* Appends a line of plain words for each host row and each other key. They are not yet safe for a terminal. */
void ruleset_describe(const json_t *rules, struct list *lines);

/* Begins the notes of a row that a recipe gave. Nothing is merged into such a row, so it can leave with its recipe. */
#define FROM_RECIPE "from the recipe "
bool row_is_from_recipe(const json_t *row);

/* A new object, from each preset's name to its host rows. */
json_t *presets_load(void);
/* Adds the rows of these presets to a rule set. A name may be several, with commas between. */
MUST_CHECK bool presets_add(json_t *rules, const struct list *names, struct error *error);

/* Takes the rows of each whole preset out of a list (optional), whatever their notes, and appends its name. */
void presets_take(json_t *rows, struct list *names);

/* For ruleset.c. */
MUST_CHECK bool ruleset_apply_hosts(json_t *manifest, const json_t *rules, unsigned mode, struct error *error);
MUST_CHECK bool ruleset_apply_guests(json_t *manifest, const json_t *rules, unsigned mode, struct error *error);
/* As below, and a list that loses its last value goes too, which gives the hash that there was. */
void ruleset_edit_optional_list(json_t *object, const char *key, const json_t *values, unsigned mode);
/* Adds each of `values` (optional) to the list under `key`, or takes it out. */
void ruleset_edit_list(json_t *object, const char *key, const json_t *values, unsigned mode);
