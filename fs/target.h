/*
 * The paths that callers of the routes write.
 *
 * A path is percent-decoded once. It is relative to the workspace, or absolute beneath it, /work or an added folder,
 * and shorter than 4,096 bytes. Up to 40 symlinks are followed while they stay inside.
 */
#pragma once

#include <stddef.h>

/* Undoes percent-encoding, once. NULL for a malformed escape or a NUL. The caller frees the result. */
char *target_decode(const char *text, size_t length);
/* Makes a path under the workspace or /work relative, and drops one trailing slash. It judges nothing. */
char *target_relative(const char *workspace, const char *path);
