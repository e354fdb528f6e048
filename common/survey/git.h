/*
 * Git's own files, read as data. Git is never run outside a sandbox: a workspace's config can make it run anything.
 * A session can write these files, so each function here that opens one is for a reader, but for the last three.
 */
#pragma once

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/error.h"
#include "files/beneath.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#define LIMIT_GIT_CONFIG_BYTES (4 * MIB)
#define LIMIT_GIT_INDEX_BYTES (512 * MIB)

/* Appends a regular file beneath `root`. False if it is missing, unreadable or over the limit. */
bool git_read(int root, const char *path, size_t limit, struct buffer *content);
/* The path that a one-line file holds after `prefix`, as in `.git`, `gitdir` and `commondir`; or NULL. */
char *git_read_pointer(int root, const char *path, const char *prefix);

/* The section and the key are in lower case. The subsection and the value are NULL where there is none. */
struct git_setting {
    const char *section, *subsection, *key, *value;
};
typedef void git_setting_visitor(void *context, const struct git_setting *setting);
void git_config_visit(const char *text, size_t length, git_setting_visitor *visit, void *context);
void git_config_append(struct buffer *file, const struct git_setting *setting);
/* Appends "section.subsection.key\nvalue" for each setting that has a value. */
void git_config_parse(const char *text, size_t length, struct list *settings);
/* The last value of a setting, or NULL. */
const char *git_config_get(const struct list *settings, const char *name);
/* If a setting includes another file, that file's path as written; else NULL. */
const char *git_config_include(const char *setting);
/* The person's own settings, with their includes. `git_folder` (optional) selects among `includeIf "gitdir:…"`. */
void git_config_of_person(const char *git_folder, struct list *settings);
/* It has no program, so git refuses to store a file that has it, and names it in the error. */
#define GIT_HIDDEN_FILTER "hidden-by-sharness"
/* The system-level config for guests: the person's name, and what their view of the files makes necessary. */
char *git_config_for_guests(const struct list *person, bool ids_differ, bool sees_subfolder);

enum { GIT_STAT_BYTES = 40, GIT_HASH_BYTES = 32 };

struct git_entry {
    const char *path;
    const unsigned char *stat;   /* GIT_STAT_BYTES, as they are in the file */
    unsigned flags;              /* the assume-valid bit and the two extended ones, each at its place in its word */
    const unsigned char *object; /* hash_size bytes */
    uint32_t mode, stage;
    uint32_t seconds, nanoseconds, inode, size; /* of the working file when git last looked */
};

typedef void git_entry_visitor(void *context, const struct git_entry *entry, size_t hash_size);
enum { GIT_SHARED_NAME_SIZE = sizeof "sharedindex." + 64 };
/*
 * Visits the entries of an index of version 2, 3 or 4, with SHA-1 or SHA-256 names, in constant memory. False, with
 * none visited, if it is malformed. `shared` becomes the name of the file that holds a split index's rest, or "".
 */
bool git_index_parse(FILE *index, git_entry_visitor *visit, void *context, char shared[GIT_SHARED_NAME_SIZE]);

/* Marks which of the shared index's `count` entries a split one has removed. */
void git_index_deletions(FILE *index, size_t hash_size, bool *is_deleted, size_t count);
DEFINE_AUTO(FILE, fclose)
/* A stream on a copy of the descriptor; NULL if that is -1 or the file is over the limit. */
FILE *git_index_open(int fd);
/* The name that git gives to a file's or a symlink's content. */
MUST_CHECK bool git_name_blob(const struct place *file, size_t hash_size, unsigned char name[GIT_HASH_BYTES]);

enum git_tracking {
    GIT_UNTRACKED,
    GIT_TRACKED,
    GIT_TRACKED_AS_IS, /* the index names this very content, which no one can fake without knowing it */
};
/* What the nearest repository's index says of an absolute path, or of what is in a folder. `file` is what is there. */
enum git_tracking git_tracks(const char *path, const struct place *file);
/* The git folder of the nearest repository at or above an absolute folder, or NULL. *top is its working tree. */
char *git_folder_above(const char *folder, char **top);

/* It owns its texts. */
struct git_facts {
    /*
     * For a linked worktree or a submodule: the git folder outside it that holds its objects and refs; else NULL.
     * That folder must name the working tree in turn, since a `.git` file can point anywhere. The same for a subfolder
     * of a repository that tracks something in it.
     */
    char *outside_folder;
    char *subfolder;      /* the workspace's path beneath the top of that working tree, or NULL */
    char *nearest_folder; /* what git_folder_above gives */
    char *guest_config;   /* what git_config_for_guests gives */
};

/* Asks a reader. `facts` starts zeroed. */
MUST_CHECK bool git_facts_find(const char *workspace, struct git_facts *facts, struct error *error);
void git_facts_free(struct git_facts *facts);
/* Asks a reader for the folders of objects that a git folder borrows, also by way of each other. */
void git_alternates(const char *git_folder, struct list *folders);
/* Asks a reader for a hash of an index's entries, which a refresh does not change. NULL if it is no index. */
char *git_index_digest(int index);
