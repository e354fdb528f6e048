/* Decides whether the manifest allows a request's body. It changes nothing and does no I/O. */
#pragma once

#include "json/document.h"
#include "json/outline.h"

#define LIMIT_NAME_BYTES 256 /* of a model, or of a tool or its type */
#define LIMIT_URL_BYTES 8192
#define LIMIT_TOOLS 10000

/* A zeroed verdict denies. */
struct verdict {
    bool is_allowed;
    int status;
    const char *rule;
    char *message, *remedy; /* the remedy is a command, or NULL */
    char *model;            /* or NULL */
    json_t *tools;          /* each client tool's hash by its name, in a refused request too */
};

/* `generates` is false for count_tokens, which has no max_tokens. */
void verdict_judge(struct verdict *verdict, const json_t *section, struct outline *body, bool generates);
void verdict_free(struct verdict *verdict);

#define AUTO_VERDICT CLEANUP(verdict_free) struct verdict
