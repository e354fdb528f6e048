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
void fs_audit_refuse(const char *op, const char *path, const char *to, const struct refusal *refusal);
json_t *fs_details(const char *op, const char *path, const char *to);
/* The gate's refusal of a change that was meant for `path`, with a rule and any remedy. */
struct refusal fs_complete(const struct refusal *refusal, const char *path);
