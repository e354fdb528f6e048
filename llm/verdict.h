/* Decides whether the manifest allows a request's body. It changes nothing and does no I/O. */
#pragma once

#include "base/refusal.h"
#include "manifest/rules.h"
#include "json/outline.h"

#define LIMIT_NAME_BYTES 256 /* of a model, or of a tool or its type */
#define LIMIT_URL_BYTES 8192
#define LIMIT_TOOLS 10000
#define LIMIT_OFFERED_NAMES 200 /* of each kind, in one question */

/* A zeroed verdict denies. */
struct verdict {
    bool is_allowed;
    bool has_glob; /* an unlisted name would stand for others in a rule */
    struct refusal refusal;
    char *model;      /* or NULL */
    json_t *tools;    /* each client tool's hash by its name, in a refused request too */
    json_t *unlisted; /* a rule set of the models and tools that it names and the rules lack */
    json_t *used;     /* the same of all that it names, but for client tools */
};

/* `generates` is false for count_tokens, which has no max_tokens. */
void verdict_judge(struct verdict *verdict, const struct llm_rules *rules, struct outline *body, bool generates);
/* Whether these rules allow each model and tool that the request named. */
bool verdict_still_holds(const struct verdict *verdict, const struct llm_rules *rules);
void verdict_free(struct verdict *verdict);

#define AUTO_VERDICT CLEANUP(verdict_free) struct verdict
