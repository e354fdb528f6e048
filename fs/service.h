/*
 * sharness.fs: the workspace's rules for the app, over HTTP and through FUSE.
 *
 * Bodies stream in bounded memory. A new file has mode 644, and an old one keeps its mode. An append copies the file
 * first, so that it too lands in one step. A listing leaves out hidden names. The routes' errors are:
 *   400   a malformed escape or body, a NUL, or a name that is too long
 *   403   "rule" is the manifest's key, "path", "placeholder", or "files" for the system's own refusal
 *   404   no such file
 *   409   a folder where a file is meant or the reverse, a folder that is not empty, a pipe or a socket, or a rename
 *         between two added folders
 *   507   the disk is full
 */
#pragma once

#include "base/bounds.h"
#include "files/gate.h"
#include "role/role.h"

struct fs_service {
    /* The workspace's, and then each added folder's. */
    struct gate gates[LIMIT_WORKSPACES];
    struct fuse_server *servers[LIMIT_WORKSPACES];
    size_t count;
};

extern const struct role_definition fs_definition;
extern const struct route fs_routes[];

/* The audit line of one operation. `to` (optional) is a rename's or a link's other path. */
void fs_audit_allow(const struct gate *gate, const char *op, const char *path, const char *to);
void fs_audit_refuse(const struct gate *gate, const char *op, const char *path, const char *to,
                     const struct refusal *refusal);
json_t *fs_details(const struct gate *gate, const char *op, const char *path, const char *to);
/* A gate's path as callers name it: relative in the workspace, and absolute in an added folder. */
json_t *fs_name(const struct gate *gate, const char *path);
/* The gate's refusal of a change that was meant for `path`, with a rule, any remedy and any added folder. */
struct refusal fs_complete(const struct gate *gate, const struct refusal *refusal, const char *path);
