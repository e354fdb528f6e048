/* `sharness-ai changes` and `undo`: what is staged, what is held, and what the last session did. */
#pragma once

#include "files/gate.h"
#include "workspace/enclosure.h"
#include "workspace/stage.h"

/* What the person has asked for. */
struct request_for_changes {
    char *state, *workspace, *store; /* the last two are NULL if no session has run */
    struct list operands, overwrite;
    struct list paths; /* the operands, as absolute paths */
    bool as_json, names_only, has_stage;
    json_t *listed; /* for --json */
};

/* request.c. Fills in the rest from `operands`, and from --state and --workspace as given (each optional). */
MUST_CHECK bool request_complete(struct request_for_changes *request, const char *state, const char *workspace,
                                 struct error *error);
void request_for_changes_free(struct request_for_changes *request);
#define AUTO_REQUEST CLEANUP(request_for_changes_free) struct request_for_changes

/* What `apply` would do with one staged change. */
struct step {
    const struct staged *change;
    enum fate { FATE_APPLIED, FATE_UNASKED, FATE_DROPPED, FATE_CONFLICT, FATE_REFUSED, FATE_WAITS } fate;
    enum phase {
        NEW_OBJECTS,
        PACK_INDEXES,
        NEW_FILES,
        CHANGED_FILES,
        OLD_FILES,
        REPLACEMENTS,
        PACKED_REFS,
        GIT_FILES,
        OLD_OBJECTS,
        PHASE_COUNT
    } phase;
    bool is_named, is_moving,
        is_done; /* the second: its content is that of a file that goes or is replaced, or the reverse */
    const char *rule, *git_name; /* see review_git_name */
    char *reason;
    mode_t mode; /* that it would get */
};

struct review {
    const struct request_for_changes *request;
    struct stage stage;
    struct staged_list changes;
    struct step *steps;
    bool lacks_import;             /* see store_awaits_launch */
    struct gate gates[AREA_COUNT]; /* the first has the path rules for both */
};

/* plan.c */
MUST_CHECK bool review_open(const struct request_for_changes *request, struct review *review, struct error *error);
void review_free(struct review *review);
/* A step has failed, or with NULL has met a change of the person's. */
void review_leave(struct step *step, const struct refusal *refusal);
/* Makes the steps wait that belong with one that is not applied. */
void review_hold_back(struct review *review);
/* The name of a path within its git folder; NULL for a working file. */
const char *review_git_name(const struct review *review, const char *path);

/* inert.c */
bool review_is_inert(const struct review *review, const struct staged *change);

/* Each returns the exit status. These two are for the stage. */
int changes_show(const struct review *review);
int changes_apply(struct review *review);
/* kept.c: jobs for the enclosure, whose context is the request. */
int kept_show(const void *request, const struct git_facts *git);
int kept_apply(const void *request, const struct git_facts *git);
int kept_discard(const void *request, const struct git_facts *git);
int kept_undo(const void *request, const struct git_facts *git);

/* print.c. A session chose the bytes, so none of them reaches the terminal as a control. */
struct side {
    mode_t mode; /* 0 for no file */
    int content; /* a file's, or a symlink's target; -1 if it cannot be read */
};
void side_close(struct side *side);
struct side side_at(const struct place *place);
const char *type_name(mode_t mode);
/* "KIND PATH", and a remark (optional). */
void print_heading(const char *kind, const char *path, bool is_folder, const char *remark);
void print_lines(const char *prefix, const struct buffer *text);
/* Modes, link targets and the diff. False, with a message, if that cannot be shown. */
bool print_sides(const char *path, const struct side *before, const struct side *after);
/* In the enclosure: the commits that lead to `after` and not to `before` (optional). */
void print_commits(const char *git_folder, const char *more_objects, const char *before, const char *after);
