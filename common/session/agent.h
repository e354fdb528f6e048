/* What SHarness knows of an agent: its file in manifests/agents/. */
#pragma once

#include "base/bounds.h"
#include "manifest/manifest.h"

/* NULL for a generic app. It lives as long as the process. */
const json_t *agent_data(const struct manifest *manifest);
/* Where the file or folder under `key` usually lies, from the home. */
const char *agent_usual_path(const json_t *agent, const char *key);

/* JSON as an agent writes it, which may hold half a surrogate pair, or NULL. A NUL must follow the text. */
json_t *agent_json_parse(const char *text, size_t length);
/* The reverse. The caller frees it. */
char *agent_json_format(const json_t *json);

#define LIMIT_ANSWERS_FILE_BYTES (2 * MIB)
/* Whether the agent keeps the person's "don't ask again" at this path of the workspace. `agent` may be NULL. */
bool agent_keeps_answers_in(const json_t *agent, const char *path);
/* Appends the answers that a new text of that file adds. False, with none, if it changes anything else. */
bool agent_new_answers(const json_t *agent, const struct buffer *before, const struct buffer *after,
                       struct list *answers);
