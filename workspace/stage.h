/*
 * A stage: what staged sessions wrote, kept in the state folder until the person applies or discards it.
 *   stage/about        a record (see record.h): the workspace's path and the manifest. Without it there is no stage.
 *   stage/baseline     a record of paths and their stamps in turn, as the workspace was when the stage began
 *   stage/upper-N, stage/work-N   the overlay's folders for area N, or for a home
 *   stage/applying     there from the start of an apply until the next session has brought the baseline up to date
 *   stage/store        see store.h
 *   discarded/         the stage that was discarded last
 *   stage.lock         held by the session or the command that uses the stage
 */
#pragma once

#include "confine/account.h"
#include "manifest/manifest.h"
#include "survey/areas.h"

#define STAGE_APPLYING "applying"

struct stage {
    char *folder;
    int lock;
    char *workspace, *git_folder; /* the second is NULL unless it lies outside */
    const struct manifest *manifest;
    json_t *baseline; /* path: stamp */
    int uppers[AREA_COUNT];
    struct areas real; /* the person's own files */
};

bool stage_exists(const char *state);
/* Opens and locks the stage, which must exist. */
MUST_CHECK bool stage_open(const char *state, struct stage *stage, struct error *error);
/* For a session: goes on with the stage if it holds changes, else begins a new one. */
MUST_CHECK bool stage_begin(const char *state, const char *workspace, const struct manifest *manifest,
                            struct stage *stage, struct error *error);
/* A detached overlay on `lower`, which is attached; or -1. `name` is its N. */
int stage_mount(const struct stage *stage, const char *name, int lower, const struct account *account,
                struct error *error);
/* Notes a path's present stamp in memory, for stage_save_baseline. */
void stage_restamp(struct stage *stage, const char *path);
MUST_CHECK bool stage_save_baseline(const struct stage *stage, struct error *error);
/* Moves the stage to discarded/ in one step, whatever its format. */
MUST_CHECK bool stage_discard(const char *state, struct error *error);
/* Removes an open stage, once all of it is applied. */
MUST_CHECK bool stage_remove(const struct stage *stage, struct error *error);
void stage_close(struct stage *stage);

struct staged {
    char *path;
    enum { STAGED_DELETED, STAGED_ADDED, STAGED_MODIFIED } kind;
    mode_t mode;    /* of the staged file; for a deletion, of the real one */
    bool conflicts; /* the person has changed this path since the stage began */
};

struct staged_list {
    struct staged *items;
    size_t count;
};

/* How the stage differs from the workspace as it is now. Deletions come first, contents before their folder. */
MUST_CHECK bool stage_compare(const struct stage *stage, struct staged_list *changes, struct error *error);
/* Whether a file that the person has made or changed is at the path at this moment. */
bool stage_would_overwrite(const struct stage *stage, const char *path);
#define OVERLAY_OPAQUE "user.overlay.opaque"
/* Such a folder was removed and made again: it replaces all that the real one holds, at every depth. */
bool stage_is_opaque(const struct place *folder);
/* Whether the person's file at a path is the same as the staged one, or both are gone. */
bool stage_agrees(const struct stage *stage, const char *path);
/* The staged file at a path. */
MUST_CHECK bool stage_find(const struct stage *stage, const char *path, struct place *place);
void staged_list_free(struct staged_list *changes);

#define AUTO_STAGE(name) CLEANUP(stage_close) struct stage name = {0}
