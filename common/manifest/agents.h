/* Agents' files: the built-in ones of manifests/agents/, their format, and their templates. See docs/agents.md. */
#pragma once

#include "manifest/manifest.h"

#define AGENT_DEFAULT "generic"

extern const struct shape shape_agent;

/* From each name to its file. It lives as long as the process. */
const json_t *agents_built_in(void);
/* One of those, or NULL. It parses no other, since each role reads a manifest as it starts. */
const json_t *agent_built_in(const char *name);
/* The file that a manifest's "app" holds or names, or NULL. */
const json_t *agent_of_app(const json_t *app);
/* The provider with this name, or else the first with this API; or NULL. */
const json_t *agent_provider_named(const json_t *agent, const char *name);
/* The agent's entry for one of the manifest's providers, or NULL if it does not speak that API. */
const json_t *agent_provider(const struct manifest *manifest, size_t index);

/*
 * A copy of a JSON value, with each {{name}} and {{name|json}} in its strings and keys replaced from `values`, whose
 * entries are name=value. A string that names a missing one is left out; at the top, that gives NULL.
 */
json_t *agent_fill(const json_t *template, const struct list *values);
/* The first string of the list under `key` that can be filled, or NULL. The caller frees it. */
char *agent_fill_first(const json_t *object, const char *key, const struct list *values);
/* Adds $NAME=value for each variable that is not empty. */
void agent_add_variables(struct list *values, char *const *environment);
