/*
 * One round of exchange between one of the person's git folders and the session's private one. Each ref and file is
 * compared with how both sides had it when they last agreed. What only one side has changed goes to the other, the
 * session's only if it is inert. If both have, the person's wins.
 */
#pragma once

#include "workspace/git/allowed.h"
#include "workspace/git/objects.h"
#include "workspace/sync/sync.h"

enum side { REAL, OWN, SIDE_COUNT };

struct repository {
    struct repository *next;
    char *folders[SIDE_COUNT];
    char *base;     /* in the store: `agreed`, and the indexes and configs as they were agreed */
    json_t *agreed; /* a side's digit and a name: its value */
    json_t *imported;
    char *identity;   /* of the real folder */
    unsigned number;  /* of its borrowed objects */
    char *alternates; /* those, joined by ':' */
    bool is_module, is_new, is_marked, is_waiting, borrows_lfs;
    bool is_orphan; /* of a dead session: nothing flows in */
};

struct round {
    struct sync *sync;
    struct repository *repository;
    json_t *now[SIDE_COUNT]; /* name: a ref's value, or a text that changes with the file */
    struct list names;       /* all of both sides and of `agreed`, sorted */
    struct object_route route;
    json_t *outgoing;    /* name: content, or null to remove it */
    struct list blocked; /* operations and worktrees of which nothing may come out */
    bool is_unfinished, has_news;
};

/* False if it must be tried again. */
bool flow_once(struct sync *sync, struct repository *repository);
/* Names what has stayed in the private folder. */
void flow_name_leftovers(struct sync *sync, struct repository *repository);

/* For the files of flow. */
char *round_path(const struct round *round, enum side side, const char *name);
/* Where the agreed copy of an index or a config is. */
char *round_base_path(const struct round *round, const char *name);
const char *round_agreed(const struct round *round, enum side side, const char *name);
bool round_has_changed(const struct round *round, enum side side, const char *name);
/* Both sides agree, as `now` has them. */
void round_agree(struct round *round, const char *name);
/* Reads one name's value again, after it was written. */
void round_look_again(struct round *round, enum side side, const char *name);
/* Whether the session may change this name at all: no rule protects it, and it is not of another working tree. */
bool round_may_leave(const struct round *round, const char *name);
/* A working tree outside the workspace is the person's alone, unless the workspace lies in it. */
bool round_is_of_other_tree(const struct round *round, const char *name);
/* For `undo`, before one of the person's files gets this content, or with NULL is removed. */
void round_note_file(const struct round *round, const char *name, const char *content, size_t length);
/* Whether `hide` names it. */
bool round_is_hidden(const struct round *round, const char *name);
/* Tells why a name has to wait, unless it only lost a race. Always false. */
bool round_postpone(struct round *round, const char *name, const char *cause);
/* Whether the real repository has, or can be given, all that the revisions lead to. */
bool round_has_objects(struct round *round, const struct buffer *revisions, struct error *error);
/* Fills in `now`, `names` and `route`. */
MUST_CHECK bool round_open(struct round *round);
void round_close(struct round *round);

/* flow_refs.c: refs, reflogs and state. */
void flow_gather(struct round *round);
void flow_check_objects(struct round *round);
void flow_ref(struct round *round, const char *name);
void flow_file(struct round *round, const char *name);
/* Keeps the stash of an operation that stays in the session. Returns the new ref's name, or NULL. */
char *flow_keep_autostash(struct round *round, const char *operation);
/* flow_index.c */
void flow_index(struct round *round, const char *name);
/* flow_config.c. With `leftovers` it changes nothing, and lists the keys that have stayed. */
void flow_config(struct round *round, const char *name, struct list *leftovers);
/* flow_hidden.c: keeps git from staging or removing the covers of hidden files. */
void flow_exclude_hidden(struct round *round);
/* The working tree of the index with this name, or NULL. */
char *flow_top_of(const struct round *round, const char *index_name);
