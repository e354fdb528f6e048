/*
 * The manifests that sharness-session keeps, outside every workspace: in the config folder,
 * manifests/<workspace's name>-<hash of its path>/<app kind>.json, and beside them "current", a link to the last used.
 */
#pragma once

#include "base/error.h"

/* Where the manifest of this kind of app is kept; it may not exist yet. `workspace` is optional. NULL on failure. */
char *kept_manifest_path(const char *workspace, const char *kind, struct error *error);
/* Makes `path` the one that kept_manifest_current finds for the workspace. */
MUST_CHECK bool kept_manifest_use(const char *workspace, const char *path, struct error *error);
/* The manifest last used in the workspace, or in the nearest folder above it that has one. NULL if there is none. */
char *kept_manifest_current(const char *workspace, struct error *error);
