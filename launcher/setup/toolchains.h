/* The toolchains on the person's PATH, by the rules in manifests/toolchains.json. */
#pragma once

#include "json/document.h"

#define LIMIT_TOOLCHAIN_GRANTS 400

struct toolchains {
    struct list path;   /* the entries of PATH that work in a sandbox, in order */
    struct list grants; /* to read and execute; none is the home or the workspace, or lies above either */
    json_t *variables;  /* that the toolchains need, since a sandbox's home is another one */
};

/* Whether the search may go where a path leads. */
struct toolchain_judge {
    bool (*trusts)(const void *context, const char *path);
    const void *context;
};

/* `judge` is optional. `system` lists the folders that are granted anyway. `workspace` is free of symlinks. */
void toolchains_find(const char *search_path, const char *workspace, const struct list *system,
                     const struct toolchain_judge *judge, struct toolchains *found);
void toolchains_free(struct toolchains *found);
/* Appends the existing paths that match a shell pattern beneath `folder`, whose own name is taken literally. */
void paths_matching(const char *folder, const char *pattern, struct list *paths);
