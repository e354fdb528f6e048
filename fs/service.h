/* sharness.fs: the workspace's rules for the app, over HTTP and through FUSE. */
#pragma once

#include "files/gate.h"
#include "role/role.h"

struct fs_service {
    struct gate gate;
    struct fuse_server *fuse;
};

extern const struct role_definition fs_definition;
extern const struct route fs_routes[];

/* The audit line of one operation. `to` (optional) is a rename's or a link's other path. */
void fs_audit_allow(const char *op, const char *path, const char *to);
/* The details of a refusal's line, with its remedy. */
json_t *fs_refusal_details(const char *op, const char *path, const char *to, const struct refusal *refusal);
