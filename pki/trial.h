/* One run of sharness-check-edges. */
#pragma once

#include "pki/probe.h"
#include "tls/overlap.h"

struct trial {
    const struct manifest *manifest;
    struct event_base *loop;
    struct credential authority; /* it has a key only if this run made it */
    char session[sizeof((struct claim){0}).session];
    struct credential roles[ROLE_COUNT]; /* a deployment's has only the manifest's roles */
    struct overlaps overlaps;            /* of one of a deployment's roles, for the links */
    struct endpoint endpoints[ROLE_COUNT];
    json_t *findings; /* a list of {"check", "caller", "callee", "expected", "saw", "detail", "ok"} */

    /* When it starts the roles itself. */
    json_t *files;
    char *folder;
    struct list role_flags;
    pid_t children[ROLE_COUNT];
    int outputs[ROLE_COUNT];
};

/* trial.c: makes a CA, and starts the manifest's daemons and the bridge in a temporary folder. */
MUST_CHECK bool trial_start(struct trial *trial, struct error *error);
/* Where a server that poses as `callee` listens ("posing"), or where the bridge takes calls for it ("bridge"). */
char *trial_address(const struct trial *trial, const char *purpose, enum role_id callee);
/* Ends what trial_start began, however far it came. */
void trial_stop(struct trial *trial);

/* checks.c: tries every connection. */
MUST_CHECK bool checks_run(struct trial *trial, struct error *error);

/* findings.c */
void findings_add(struct trial *trial, const char *check, enum role_id caller, enum role_id callee,
                  enum outcome expected, const struct sighting *sighting);
/* Whether everything that was tried went as the manifest says. */
bool findings_agree(const struct trial *trial);
void findings_print(const struct trial *trial, bool as_json);
