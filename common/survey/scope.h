/* For this folder: the rules of one survey, which only the functions here add to. */
#pragma once

#include "survey/survey.h"

struct scope {
    const struct areas *areas;
    struct path_rules rules; /* the manifest's, with the additions */
    struct path_lists additions;
    char *hooks_path;     /* the person's own core.hooksPath, or NULL */
    struct list yielding; /* the `hide` globs that give way to git: the defaults, and where they lead */
    struct list added;    /* each added glob, in order */
    size_t handed_out;
};

/* The options must outlive it. */
void scope_open(struct scope *scope, const struct survey_options *options);
void scope_close(struct scope *scope);

/* Adds a glob (optional) to the list that gave this verdict, unless it is there. */
void scope_add(struct scope *scope, const char *glob, struct path_verdict like);
/* Each added glob once, then NULL. */
const char *scope_next_added(struct scope *scope);
/* Whether a `hide` glob gives way to a file that git tracks. */
bool scope_yields(const struct scope *scope, const char *glob);
void scope_exempt(struct scope *scope, const char *path, bool is_folder);
