/* Decides whether the manifest allows a request's body. It changes nothing and does no I/O. */
#pragma once

#include "base/refusal.h"
#include "manifest/rules.h"
#include "json/outline.h"

#define LIMIT_NAME_BYTES 256 /* of a model, or of a tool or its type */
#define LIMIT_URL_BYTES 8192
#define LIMIT_TOOLS 10000

/* A zeroed verdict denies. */
struct verdict {
    bool is_allowed;
    struct refusal refusal;
    char *model;   /* or NULL */
    json_t *tools; /* each client tool's hash by its name, in a refused request too */
};

/* `generates` is false for count_tokens, which has no max_tokens. */
void verdict_judge(struct verdict *verdict, const struct llm_rules *rules, struct outline *body, bool generates);
void verdict_free(struct verdict *verdict);

#define AUTO_VERDICT CLEANUP(verdict_free) struct verdict
