/* Brings a session's objects into a repository. Git names each one again from its content, and replaces none. */
#pragma once

#include "workspace/git/run.h"
#include "json/document.h"

struct object_route {
    struct git_format from, to;
    const char *drafts; /* a folder on disk, for packs on their way */
};

/*
 * Imports every loose object and each pack that is not yet in the set `done`. Loose ones are then removed from their
 * source, which borrows the target. False if some could not be written.
 */
MUST_CHECK bool objects_import(const struct object_route *route, json_t *done, struct error *error);
/* The same for LFS objects, between two git folders. */
MUST_CHECK bool objects_import_lfs(const char *from, const char *to, json_t *done, struct error *error);

/* Each `revisions` has one on each line, with '^' before those that are known to be whole. */

/* Whether all that they lead to is there. */
MUST_CHECK bool objects_are_whole(const struct git_format *format, const struct buffer *revisions, struct error *error);
/* Imports all that they lead to, also what the source itself only borrows. */
MUST_CHECK bool objects_fetch(const struct object_route *route, const struct buffer *revisions, struct error *error);
