/*
 * The manifest: every rule of a session under one hash. It is parsed once and never changed. Whatever outlives a call
 * and points into one holds it, so that its owner can move on to another.
 */
#pragma once

#include "manifest/rules.h"

/* The identities of a session. Those from ROLE_KMS on are the daemons. */
enum role_id { ROLE_NONE, ROLE_LAUNCHER, ROLE_APP, ROLE_KMS, ROLE_NET, ROLE_FS, ROLE_BASH, ROLE_LLM, ROLE_COUNT };

const char *role_name(enum role_id role);
/* ROLE_NONE for any other text. */
enum role_id role_from_name(const char *name);

struct manifest {
    json_t *json; /* for hashing, storing and editing; nothing decides from it */
    char hash[HASH_SIZE];
    const char *id;
    bool has[ROLE_COUNT];               /* the app, and the daemons that it describes; the others' rules are empty */
    bool edges[ROLE_COUNT][ROLE_COUNT]; /* [caller][callee] */
    struct list ask;                    /* the kinds of rule that an amendment may change */
    struct list setup;                  /* the parts of the person's set-up that a launch brings in */
    struct app_rules app;
    struct kms_rules kms;
    struct net_rules net;
    struct fs_rules fs;
    struct bash_rules bash;
    struct llm_rules llm;
    struct filter_rules filter;

    unsigned holders;
    struct manifest_part *parts;
};

extern const struct shape shape_ask, shape_setup, shape_manifest;
/* Leaves the other roles' sections unread and empty, so that kms holds none of their parsers. The hash covers all. */
extern const struct shape shape_manifest_for_kms;

/* With one of those two shapes. Takes a reference to `json`. NULL on failure; the error is the first problem. */
const struct manifest *manifest_read(json_t *json, const struct shape *shape, struct error *error);
/* The same from a file, which errors name. *unreadable (optional) tells a missing file from a refused one. */
const struct manifest *manifest_read_file(const char *path, const struct shape *shape, bool *unreadable,
                                          struct error *error);
#define manifest_from_json(json, error) manifest_read(json, &shape_manifest, error)
#define manifest_load(path, unreadable, error) manifest_read_file(path, &shape_manifest, unreadable, error)

/* Returns its argument, which lives until as many calls of manifest_release. Use it from one thread. */
const struct manifest *manifest_hold(const struct manifest *manifest);
/* Accepts NULL. */
void manifest_release(const struct manifest *manifest);

MUST_CHECK bool manifest_expect(const struct manifest *manifest, const char *hash, struct error *error);
/* Whether a connection may exist: a listed edge, or the launcher's identity calling a daemon that is present. */
bool manifest_allows(const struct manifest *manifest, enum role_id caller, enum role_id callee);
/* NULL for a daemon that is absent, and for any other role. */
const struct daemon_rules *manifest_daemon(const struct manifest *manifest, enum role_id role);

/* manifests/setup.json: from each name that "setup" may list to what it needs. */
const json_t *setup_parts(void);
void setup_part_names(struct list *names);

/* With a NULL name, the default one. NULL if there is none. */
const struct profile_rules *manifest_profile(const struct manifest *manifest, const char *name);
/* A secret or a vault; they never share a name. NULL if there is none. */
const struct secret_rules *manifest_secret(const struct manifest *manifest, const char *name, bool is_vault);
/* env:VAR, file:PATH or cmd:COMMAND. */
bool secret_source_is_wellformed(const char *source);
/* Whether a profile's commands, or with NULL the app, have a way to net. */
bool manifest_reaches_net(const struct manifest *manifest, const struct profile_rules *profile);
/* How the app gets the workspace: as it is without fs, and read-only where nothing would serve FUSE. */
enum app_mount manifest_app_mount(const struct manifest *manifest);

static inline void release_manifest(const struct manifest **manifest)
{
    manifest_release(*manifest);
}
#define AUTO_MANIFEST CLEANUP(release_manifest) const struct manifest
