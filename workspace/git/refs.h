/* A git folder's refs, as files. A value is an object's name, or "ref: " and another ref's. */
#pragma once

#include "json/document.h"

/* Adds the packed refs that `refs` lacks. False if the file is there and cannot be read. */
MUST_CHECK bool refs_add_packed(const char *folder, json_t *refs);
/* The value in an open loose ref's file; "?" for a damaged one. The caller frees it. */
char *ref_parse(int fd);
/* One ref's value; NULL if there is none. The caller frees it. */
char *ref_read(const char *folder, const char *name);
/* The ref that such a value (optional) names, or NULL. */
const char *ref_target(const char *value);
/* HEAD and all beneath refs/, loose or packed. NULL if they cannot be read. */
json_t *refs_read(const char *folder);
/* Whether another ref needs the name as a folder, or one of its folders as a name. */
bool refs_collide(json_t *refs, const char *name);
/*
 * Under git's locks, sets a ref that is still as `expected`. NULL stands for none. It fails with EAGAIN if the ref has
 * moved, and with EEXIST if it is locked.
 */
MUST_CHECK bool ref_update(const char *folder, const char *name, const char *expected, const char *value);
/* Adds a line to a ref's log, if it has one. `before` may be NULL. */
void ref_log(const char *folder, const char *name, const char *before, const char *after, const char *message);
