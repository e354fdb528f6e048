/*
 * The mounts of a workspace, in a small file system on the scratch folder:
 *
 *   lower-N    the host's folder, shown as the guests' own      (N is the area)
 *   plain-N    that, or the stage's overlay on it; never shown to a guest
 *   shown-N    the same with the covers. It is shared, so that a later cover reaches running sandboxes.
 *   readonly-N a read-only follower of shown-N
 *   pins/N     another copy, out of sight beneath an empty folder. A folder that is a mount point anywhere in a mount
 *              namespace cannot be renamed there, so a cover's parents are pinned here. In shown-N they stay on one
 *              mount, and a rename across them gives no EXDEV.
 */
#pragma once

#include "confine/account.h"
#include "survey/survey.h"

#define LIMIT_COVERS 4000

struct covers {
    int scratch;
    dev_t blank_device;
    int plain[AREA_COUNT], shown[AREA_COUNT], pins[AREA_COUNT];
};

/* Mounts the scratch file system. */
MUST_CHECK bool covers_begin(struct covers *covers, const char *scratch, const struct account *account,
                             struct error *error);
/* Makes an entry in it, owned by the account: a file that holds `text`, or with NULL a folder. Sets errno. */
MUST_CHECK bool covers_make(const struct covers *covers, const char *name, const char *text, mode_t mode);
/* Attaches a detached tree (borrowed) at a new folder "NAME-AREA". Sets errno. */
MUST_CHECK bool covers_attach(const struct covers *covers, int tree, const char *name, int area);
/* Makes an area's mounts from its plain tree, which is attached. Takes over `plain`. Sets errno. */
MUST_CHECK bool covers_add_area(struct covers *covers, int area, int plain);
/* Makes the scratch file system read-only. Sets errno. */
MUST_CHECK bool covers_seal(const struct covers *covers);

/* Covers a path within an area, unless it is covered. *placed says whether that took a new mount. Sets errno. */
MUST_CHECK bool covers_place(const struct covers *covers, int area, const char *path, enum mark mark, bool *placed);
bool covers_lift(const struct covers *covers, int area, const char *path);
/* Unmounts everything. */
void covers_end(struct covers *covers);
