/*
 * The state folder, format 1:
 *   version                  "1"
 *   filter.key               the filter's tag key, 64 hex digits
 *   homes/app, homes/profile-NAME, homes/caches
 *   left-out, copies         see launcher/setup/launch.c
 *   audit/                   one log for each session
 *   sessions/ID/             while a session runs: manifest.json, the launcher's identity files, ROLE/socket, tmp/
 *   workspaces/HASH/         see workspace/store.h
 *   stage/, discarded/       see workspace/stage.h
 */
#pragma once

#include "http/client.h"

/* The folder, which may not exist yet, for --state and --workspace as given (each optional). The caller frees it. */
char *state_locate(const char *state, const char *workspace, struct error *error);
/* Makes it if it is new, and refuses another format. Returns its path free of symlinks, or NULL. */
char *state_open(const char *path, struct error *error);
MUST_CHECK bool state_filter_key(const char *state, unsigned char key[FILTER_KEY_BYTES], struct error *error);
/* The ids of the running sessions, sorted. */
void state_sessions(const char *state, struct list *ids);
/* Makes sessions/ID and returns a descriptor whose lock marks it as running, or -1. Removes those of dead sessions. */
int state_begin_session(const char *state, const char *id, struct error *error);

/* The person's connection to a running session, with the launcher's identity. */
struct control {
    const struct manifest *manifest;
    struct mutual *mutual;
    struct peer peers[ROLE_COUNT]; /* for call_wait; a role is present if the manifest has it */
};

/* With a NULL `id` there must be exactly one running session. */
MUST_CHECK bool control_open(const char *state, const char *id, struct control *control, struct error *error);
/* The same by the session's own folder. */
MUST_CHECK bool control_open_folder(const char *folder, struct control *control, struct error *error);
/* The same to deployed roles: `peers` holds ROLE=ADDRESS, and `identity` is a `pki init` folder. */
MUST_CHECK bool control_open_deployment(const char *manifest, const char *identity, const struct list *peers,
                                        struct control *control, struct error *error);
/* False while Ctrl-Z has stopped the launcher, which would then leave a call unanswered. */
MUST_CHECK bool control_is_awake(const struct control *control, struct error *error);
void control_close(struct control *control);

#define AUTO_CONTROL CLEANUP(control_close) struct control
