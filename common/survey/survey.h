/*
 * Finds a workspace's git folders and what `protect` and `hide` name there, and widens the rules to what those paths
 * lead to. It reads git's files, so all but survey_once is for a reader (see confine/reader.h).
 *
 * A rule also reaches the target of a symlink that it matches or that lies in a protected folder, a file's other hard
 * links, and a symlink in place of a protected path's folder with the same names beneath its target. What git's config
 * names is protected before it exists. A .git file at the top, and another name of git's config or hooks, are read-only
 * for the whole session.
 */
#pragma once

#include "manifest/paths.h"
#include "survey/areas.h"

#include <time.h>

/* A protected file or folder beyond these is a read-only mount, since a copy of it would be needed for each session. */
enum { LIMIT_HELD_FOLDER_ENTRIES = 500 };
#define LIMIT_HELD_FILE_BYTES ((off_t)16 << 20)

/* The first four need a cover. */
enum found {
    FOUND_UNREADABLE, /* hidden by a glob of the person's own, though git tracks it or may be about to */
    FOUND_HIDDEN,
    FOUND_HIDDEN_BY_DEFAULT,
    FOUND_FIXED,    /* protected, by a read-only mount */
    FOUND_UNHIDDEN, /* git has since recorded it */
    FOUND_LEFT,     /* a default `hide` glob names it, but it is or may be the session's own */
    FOUND_TRACKED,  /* the same, and git has its content */
    FOUND_KNOWN,    /* a protected file that only the person can have put there */
    FOUND_PROTECTED,
    FOUND_SUSPECT,      /* `.git`, or a file named HEAD */
    FOUND_FIXTURE,      /* such a file that git tracks */
    FOUND_DEPENDENCIES, /* a folder of them */
    FOUND_TRAP,         /* see link_may_enter_home */
    FOUND_TOUCHED,      /* by the watcher alone: it has changed while nobody was expected to write */
    FOUND_WRITTEN,      /* the same: it or something beneath it has new content, whoever wrote that */
};

/* Who may be writing. */
enum company { COMPANY_NONE, COMPANY_BACKGROUND, COMPANY_COMMAND };

/* What a survey tells as it goes, each time that it meets it. */
struct survey_events {
    void (*folder)(void *context, const char *path, const struct place *place); /* before it is listed */
    void (*found)(void *context, enum found finding, const char *path, const struct place *place);
};

/* All borrowed. The last five are optional. */
struct survey_options {
    const struct manifest *manifest;
    struct areas areas;
    const char *manifest_path; /* protected too */
    const struct list *hidden; /* host paths; the files among them are hidden too, and the folders are passed over */
    int own_marks;             /* see files/own.h */
    const struct survey_events *events;
    void *context;
};

/* Whether a symlink could lead into a sandbox's home, where nothing guards a git folder. */
bool link_may_enter_home(const struct place *link);

struct survey;

/* Takes the first look. */
struct survey *survey_new(const struct survey_options *options);
void survey_set_company(struct survey *survey, enum company company);
/* Looks again at one path and all beneath it, or with "" at everything. */
void survey_again(struct survey *survey, const char *path);
/* The same, as if these had been writing. */
void survey_again_with(struct survey *survey, const char *path, enum company company);
/* Unhides each file hidden since the first look that git has now recorded as it is, as after a checkout. */
void survey_ask_git_again(struct survey *survey);
/* What it has added to the manifest's lists. */
const struct path_lists *survey_additions(const struct survey *survey);
size_t survey_cover_count(const struct survey *survey);
void survey_free(struct survey *survey);

/* The manifest's rules with the additions of one look, taken in a reader. Free them after a failure too. */
MUST_CHECK bool survey_once(const struct survey_options *options, struct path_rules *rules, struct error *error);
