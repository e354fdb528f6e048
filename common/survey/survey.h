/*
 * Finds what `protect` and `hide` name in a workspace, and widens the rules to what those paths lead to: the targets of
 * symlinks, other hard links, and the hooks folder and included files of git's config.
 *
 * A git folder outside the workspace (see git_outside_folder) is a second area, whose paths start with ".git/".
 */
#pragma once

#include "files/beneath.h"
#include "manifest/paths.h"

enum { AREA_WORKSPACE, AREA_GIT, AREA_COUNT };

enum mark {
    MARK_UNREADABLE, /* hidden, though git tracks it: an empty file would be committed */
    MARK_HIDDEN,
    MARK_PROTECTED,
};

struct survey {
    /* Set by the caller, and borrowed. */
    const char *paths[AREA_COUNT]; /* on the host; NULL without that area */
    int roots[AREA_COUNT];
    const char *manifest_path;      /* optional: protected too */
    const struct list *once_hidden; /* optional: paths that a session may have added to git's index unseen */
    void (*on_folder)(void *context, const char *path, const struct place *place); /* optional; before it is listed */
    void *context;

    struct path_rules rules;
    json_t *marks;           /* path: enum mark */
    struct list git_folders; /* those that were there at first */
    struct list appeared;    /* protected paths that were not there at first; the caller empties it */
    struct list unmarked;    /* hidden paths that git has since recorded; the caller empties it */
    bool saw_mark;           /* the caller clears it */

    bool is_settled;
    struct list person;   /* their git settings */
    struct list yielding; /* the `hide` globs that give way to git: the defaults, and where they lead */
    struct list pending;  /* added globs whose matches have not been looked for */
    json_t *inodes;       /* of marked files with other names, while those are looked for */
};

/* The first look. Afterwards a protected path that is new is listed in `appeared`, and not marked. */
void survey_start(struct survey *survey, const struct manifest *manifest);
/* Looks again at one path and all beneath it, or with "" at everything. */
void survey_again(struct survey *survey, const char *path);
/* Unmarks a hidden file if git has since recorded it as it is, as after a checkout. */
void survey_yield(struct survey *survey, const char *path);
void survey_free(struct survey *survey);

/* The area that holds `path`, and the path within it. */
int survey_area(const struct survey *survey, const char *path, const char **inner);
MUST_CHECK bool survey_find(const struct survey *survey, const char *path, struct place *place);
char *survey_host_path(const struct survey *survey, const char *path);

/* For survey.c: adds the globs that a marked path makes necessary. */
void survey_widen(struct survey *survey, const char *path, const struct place *place, struct path_verdict verdict);
/* For survey.c: the same for the config of a repository that holds the workspace. */
void survey_widen_from_above(struct survey *survey, const char *git_folder, const char *top);
void survey_add_glob(struct survey *survey, const char *glob, struct path_verdict like);

#define AUTO_SURVEY CLEANUP(survey_free) struct survey
