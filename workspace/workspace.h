/* The workspace's mounts for one session: the covers for `protect` and `hide`, the stage, and the FUSE view. */
#pragma once

#include "confine/account.h"
#include "manifest/manifest.h"

#include <event2/event.h>

struct workspace;

/* All borrowed for the workspace's life. Paths are absolute and free of symlinks. */
struct workspace_options {
    const struct manifest *manifest;
    const char *path;
    const char *state;      /* the state folder, where a stage and moved files are kept; NULL for a role on its own */
    const char *scratch;    /* an empty folder for mount points */
    struct account account; /* the guests' */
    bool stage, best_effort;
    const char *manifest_path; /* optional: protected, if it lies in the workspace */
};

/*
 * Moves the calling process, which has one thread, into a mount namespace of its own (and for an ordinary user into a
 * user namespace with the same ids) and makes the mounts there. It says which rules are left unheld. NULL on failure.
 */
struct workspace *workspace_open(const struct workspace_options *options, struct error *error);
/* The view.workspace_source of ROLE_APP, ROLE_FS, or ROLE_BASH's commands. The app's is usable once fs is ready. */
const char *workspace_source(const struct workspace *workspace, enum role_id role);
/* Paths outside the workspace that its git folder needs: "PATH" to show read-only, "PATH\nSOURCE" to show as it is. */
const struct list *workspace_extras(const struct workspace *workspace, enum role_id role);
/* A new object that the role finds as "workspace" in role->session. *fd is one to inherit under its number, or -1. */
json_t *workspace_describe(const struct workspace *workspace, enum role_id role, int *fd);

/*
 * `finding` (taken over) is the details of an audit event named "workspace", with a "message" for the person.
 * `fatal` means that a rule no longer holds, and the session must end.
 */
typedef void workspace_report(void *context, json_t *finding, bool fatal);
/* Keeps the covers in place while the loop runs. */
void workspace_watch(struct workspace *workspace, struct event_base *loop, workspace_report *report, void *context);
/* Once every sandbox has ended: reports the findings for the exit summary, unmounts, and frees. Accepts NULL. */
void workspace_close(struct workspace *workspace);
