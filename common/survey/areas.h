/*
 * The folders that a workspace's rules speak of. A git folder outside the workspace (see struct git_facts) is a second
 * area, whose paths start with ".git/".
 */
#pragma once

#include "files/beneath.h"

enum { AREA_WORKSPACE, AREA_GIT, AREA_COUNT };
#define GIT_AREA_PREFIX ".git/"

/* All borrowed. */
struct areas {
    const char *paths[AREA_COUNT]; /* on the host; NULL without that area */
    int roots[AREA_COUNT];
};

/* The area that holds `path`, and the path within it. */
int areas_split(const struct areas *areas, const char *path, const char **inner);
/* False if nothing is there. */
MUST_CHECK bool areas_find(const struct areas *areas, const char *path, struct place *place);
/* The caller frees the results of these two. */
char *areas_host_path(const struct areas *areas, const char *path);
/* The reverse, by the text alone. NULL if it lies in no area. */
char *areas_locate(const struct areas *areas, const char *host_path);
