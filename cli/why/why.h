/* The answers of `why`, from the code that the roles and the sandboxes decide with. */
#pragma once

#include "manifest/manifest.h"

struct question {
    const struct manifest *manifest;
    const char *manifest_path, *workspace; /* the workspace is optional */
    const char *host, *port, *scheme, *method, *path, *model, *tool, *server_tool;
    bool write, exec;
    enum role_id caller; /* ROLE_APP, or ROLE_BASH with a profile that exists */
    const char *profile;
};

/* {"allowed", "subject", "rule", "reason", "remedy"}. Takes over the three allocated texts; `remedy` is optional. */
json_t *answer_new(bool allowed, char *subject, const char *rule, char *reason, char *remedy);
/* `sharness-ai manifest allow FLAG VALUE`. The caller frees it. */
char *remedy_new(const char *flag, const char *value);

/* Each gives an answer, or NULL for a question that cannot be read. */
json_t *why_host(const struct question *question, struct error *error);
/* The answer also has "others": {guest: its rights on the path}. */
json_t *why_path(const struct question *question, struct error *error);
