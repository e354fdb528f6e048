/* The manifest: every rule of a session under one hash. */
#pragma once

#include "policy/policy.h"

/* The identities of a session. Those from ROLE_KMS on are the daemons. */
enum role_id { ROLE_NONE, ROLE_LAUNCHER, ROLE_APP, ROLE_KMS, ROLE_NET, ROLE_FS, ROLE_BASH, ROLE_LLM, ROLE_COUNT };

const char *role_name(enum role_id role);
/* ROLE_NONE for any other text. */
enum role_id role_from_name(const char *name);

struct manifest {
    json_t *json; /* validated; never changed */
    char hash[HASH_SIZE];
    bool edges[ROLE_COUNT][ROLE_COUNT]; /* [caller][callee] */
};

/* Lists every problem. True if there is none. */
bool manifest_check(const json_t *json, struct list *problems);
/* Takes a reference to `json`. The error is the first problem. */
MUST_CHECK bool manifest_from_json(json_t *json, struct manifest *manifest, struct error *error);
/* Errors name the file. *unreadable (optional) tells a missing file from a refused one. */
MUST_CHECK bool manifest_load(const char *path, struct manifest *manifest, bool *unreadable, struct error *error);
MUST_CHECK bool manifest_expect(const struct manifest *manifest, const char *hash, struct error *error);
void manifest_free(struct manifest *manifest);

/* The app's or a daemon's part of the manifest, or NULL if it is absent. */
const json_t *manifest_section(const struct manifest *manifest, enum role_id role);
/* Whether a connection may exist: a listed edge, or the launcher calling a daemon that is present. */
bool manifest_allows(const struct manifest *manifest, enum role_id caller, enum role_id callee);

#define AUTO_MANIFEST CLEANUP(manifest_free) struct manifest
