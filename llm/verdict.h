/*
 * Decides whether the manifest allows a request's body. It changes nothing and does no I/O.
 *
 * A tool that the app runs falls under `tools`, by its name or else its type. `models` also covers a server tool's
 * model, and "fallbacks": "default" counts as a model of that name. What an allowed server tool keeps, such as a
 * container, comes with that tool.
 */
#pragma once

#include "llm/target.h"
#include "json/outline.h"

#define LIMIT_URL_BYTES 8192
#define LIMIT_TOOLS 10000
#define LIMIT_OFFERED_NAMES 200 /* of each kind, in one question; and of models or server tools, in one request */

/* A zeroed verdict denies. */
struct verdict {
    bool is_allowed;
    bool has_glob; /* an unlisted name would stand for others in a rule */
    struct refusal refusal;
    char *model;                   /* or NULL */
    size_t provider;               /* for llm_provider */
    uint64_t output_limit, copies; /* that it states, summed over its models; 0 if it states none */
    json_t *tools;                 /* each client tool's hash, or hashes, by its name; in a refused request too */
    json_t *unlisted;              /* a rule set of the models and tools that it names and the rules lack */
    json_t *used;                  /* the same of all that it names, but for client tools */
};

void verdict_judge(struct verdict *verdict, const struct llm_rules *rules, const struct target *target,
                   struct outline *body);
/* Whether these rules allow each model and tool that the request named. */
bool verdict_still_holds(const struct verdict *verdict, const struct llm_rules *rules);
void verdict_free(struct verdict *verdict);

#define AUTO_VERDICT CLEANUP(verdict_free) struct verdict
