/* The files that the read-only mount may show wrongly: hidden ones that are not yet covered, and those with a draft. */
#pragma once

#include "base/list.h"

struct suspects {
    struct list endings; /* the last segment of each `hide` glob */
    struct writing {
        int watch;
        unsigned opens;
        char *path;
    } * writings;
    size_t count;
    int closes; /* inotify */
};

void suspects_begin(struct suspects *suspects, const struct list *hide);
/* The app has been given `fd`, of the FUSE view, to write the file at `path`. */
void suspects_add(struct suspects *suspects, int fd, const char *path);
void suspects_rename(struct suspects *suspects, const char *from, const char *to);
/* By its names alone, so it may be relative to anything. */
bool suspects_include(struct suspects *suspects, const char *path);
