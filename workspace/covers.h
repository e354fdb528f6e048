/*
 * The mounts of a workspace, in a small file system on the scratch folder:
 *
 *   lower-N    the host's folder, shown as the guests' own      (N is the area)
 *   plain-N    that, or the stage's overlay on it; only the syncer sees it
 *   shown-N    the same with the covers. It is shared, so that a later cover reaches running sandboxes.
 *   readonly-N, shown-N-PROFILE   the same for an app that may not write, and for a profile with `unhide`
 *   store      see store.h; private git folders are mounted from it
 *   objects/   the person's git objects, read-only
 *   pins/N     another copy, out of sight beneath an empty folder. A folder that is a mount point anywhere in a mount
 *              namespace cannot be renamed there, so a cover's parents are pinned here. In shown-N they stay on one
 *              mount, and a rename across them gives no EXDEV.
 *
 * Each function that can fail sets errno. Paths lie within an area.
 */
#pragma once

#include "confine/account.h"
#include "survey/areas.h"

#define LIMIT_COVERS 4000

/* One kind of guest's mounts. */
struct showing {
    int roots[AREA_COUNT];
    bool is_readonly;
    const struct list *unhide; /* optional */
};

struct covers {
    int scratch, writable; /* the second stays so when the first is sealed */
    dev_t blank_device;
    int plain[AREA_COUNT], pins[AREA_COUNT], store;
    struct showing *showings;
    size_t showing_count, note_count;
    int *frozen; /* mounts */
    size_t frozen_count;
};

enum cover { COVER_UNREADABLE, COVER_HIDDEN, COVER_FIXED };

/* Mounts the scratch file system. */
MUST_CHECK bool covers_begin(struct covers *covers, const char *scratch, const struct account *account,
                             struct error *error);
/* Makes an entry in it: a file that holds `text`, or with NULL a folder. */
MUST_CHECK bool covers_make(const struct covers *covers, const char *name, const char *text, mode_t mode);
/* Attaches a detached tree (borrowed) at a new folder. */
MUST_CHECK PRINTF_LIKE(3) bool covers_attach(const struct covers *covers, int tree, const char *format, ...);
/* Takes over an area's plain tree, which is attached. */
MUST_CHECK bool covers_add_area(struct covers *covers, int area, int plain);
/* Once every area is added: shows each at NAME-N and `ending`. */
MUST_CHECK bool covers_add_showing(struct covers *covers, const char *name, const char *ending, struct showing showing);
/* Makes the scratch file system read-only. */
MUST_CHECK bool covers_seal(const struct covers *covers);

/* In the workspace, unless it is covered. A hidden file reads as `text`. *placed says whether that took a new mount. */
MUST_CHECK bool covers_place(struct covers *covers, const char *path, enum cover cover, const char *text, bool *placed);
bool covers_lift(const struct covers *covers, const char *path);
/* Mounts the folder `inner` of the store on a path, or with NULL makes that read-only. */
MUST_CHECK bool covers_replace(const struct covers *covers, int area, const char *path, const char *inner);
/* Makes a file of the workspace read-only, and pins nothing. */
MUST_CHECK bool covers_freeze(struct covers *covers, const char *path);
void covers_thaw(struct covers *covers);
/* Shows an open folder read-only at objects/NAME, unless one is there. It hides the folder's own alternates. */
MUST_CHECK bool covers_lend(const struct covers *covers, int folder, const char *name);
/* Unmounts everything. */
void covers_end(struct covers *covers);
