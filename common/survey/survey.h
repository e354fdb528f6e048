/*
 * Finds what `protect` and `hide` name in a workspace, and widens the rules to what those paths lead to. It reads
 * git's files, so all but survey_once is for a reader (see confine/reader.h).
 */
#pragma once

#include "manifest/paths.h"
#include "survey/areas.h"

enum mark {
    MARK_UNREADABLE, /* hidden, though git tracks it: an empty file would be committed */
    MARK_HIDDEN,
    MARK_PROTECTED,
};

/* What a survey tells as it goes. */
struct survey_events {
    void (*folder)(void *context, const char *path, const struct place *place); /* before it is listed */
    void (*git_folder)(void *context, const char *path);                        /* in the first look only */
    void (*marked)(void *context, const char *path, enum mark mark);            /* each time that it is met */
    void (*unmarked)(void *context, const char *path);                          /* git has since recorded it */
    void (*appeared)(void *context, const char *path); /* a protected path that the first look did not find */
};

/* All borrowed. The last five are optional. */
struct survey_options {
    const struct manifest *manifest;
    struct areas areas;
    const char *manifest_path;      /* protected too */
    const struct list *hidden;      /* host paths; the files among them are hidden too */
    const struct list *once_hidden; /* paths that a session may have added to git's index unseen */
    const struct survey_events *events;
    void *context;
};

struct survey;

/* Takes the first look. */
struct survey *survey_new(const struct survey_options *options);
/* Looks again at one path and all beneath it, or with "" at everything. */
void survey_again(struct survey *survey, const char *path);
/* Unmarks each file hidden since the first look that git has now recorded as it is, as after a checkout. */
void survey_ask_git_again(struct survey *survey);
/* Whether a file that was made at this path would count as `appeared`. */
bool survey_would_report(const struct survey *survey, const char *path);
/* What it has added to the manifest's lists. */
const struct path_lists *survey_additions(const struct survey *survey);
size_t survey_mark_count(const struct survey *survey);
void survey_free(struct survey *survey);

/* The manifest's rules with the additions of one look, taken in a reader. Free them after a failure too. */
MUST_CHECK bool survey_once(const struct survey_options *options, struct path_rules *rules, struct error *error);
