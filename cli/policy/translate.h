/* A policy in another enforcer's form. Each translate_*.c fills a translation, and prints nothing. */
#pragma once

#include "policy/policy.h"

/* One granted path. A folder comes before its contents, and a path that adds nothing to its folder is left out. */
struct share {
    char *path;
    bool writable;
};

struct translation {
    const struct policy *policy;
    const char *workspace; /* what /work stands for; NULL for the host's own */
    struct share *shares;
    size_t share_count;
    struct buffer form;
    struct list gaps; /* what the enforcer does not enforce */
};

void translate_to_bwrap(struct translation *translation);
void translate_to_docker(struct translation *translation);
void translate_to_claude_code(struct translation *translation);
void translate_to_kubernetes(struct translation *translation);

/* The path with /work as the workspace. The caller frees it. */
char *translation_host_path(const struct translation *translation, const char *path);
/* Whether a container takes this path from its image or its runtime, and not from the host. */
bool translation_in_image(const char *path);
/* The memory cap in MiB, kept within what other enforcers can count in bytes. */
int64_t translation_memory_mb(const struct translation *translation, int64_t least);

#define GAP_EXEC "files.exec: every readable program can be run"
#define GAP_IMAGE "files.read: the system's folders come from the image, and all of the image is readable"
#define GAP_MISSING "a listed path that does not exist is an error, and is not skipped"
