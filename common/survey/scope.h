/* For this folder: the rules of one survey, which only the functions here add to. */
#pragma once

#include "survey/survey.h"

struct scope {
    const struct areas *areas;
    struct path_rules rules; /* the manifest's, with the additions */
    struct path_lists additions;
    struct list person; /* their own git settings */
    struct list fixed;  /* protected paths that are read-only mounts, since their changes could not be held */
    json_t *linked;     /* during the first look, inode: the `enum twin` for each other name of that file */
    struct list added;  /* each added glob, in order */
    size_t handed_out;
};

/* The options must outlive it. */
void scope_open(struct scope *scope, const struct survey_options *options);
void scope_close(struct scope *scope);

/* Adds a glob (optional) to the list that gave this verdict, unless it is there. */
void scope_add(struct scope *scope, const char *glob, struct path_verdict like);
/* Each added glob once, then NULL. */
const char *scope_next_added(struct scope *scope);
void scope_exempt(struct scope *scope, const char *path);
/* Whether a glob of the person's own could match in an installed dependency. */
bool scope_reaches_dependencies(const struct scope *scope);

enum twin { TWIN_HIDDEN, TWIN_PROTECTED, TWIN_FIXED };
/* A file's other hard links are to get this rule. */
void scope_note_twins(struct scope *scope, const struct stat *file, enum twin rule);
/* Adds the rule for a regular file, of whose status only the inode is known, if it is such a link. */
void scope_check_twin(struct scope *scope, const char *path, struct place place);
