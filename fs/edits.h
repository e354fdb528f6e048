/*
 * The files that the app has open through FUSE. Writes go to a draft with no name, which becomes the file on close or
 * fsync if the gate lets it, so that a refusal leaves the old content.
 *
 * Editors write a temporary file and rename it. A new file that seems to be such a copy may hold the secrets and
 * placeholders of its original, but that content is only held for the rename: it never lands under the temporary name.
 */
#pragma once

#include "files/gate.h"

enum { RECENT_FILES = 16 };

/* One path, shared by all who have it open. */
struct edit {
    struct edit *next;
    char *path; /* NULL once the name has gone */
    unsigned opens;
    int current;        /* what reads see: the file, or a draft */
    int original;       /* what was there before this edit emptied it, or -1 */
    struct known known; /* all that the path has held during this edit */
    struct known lent;  /* what its likely originals hold */
    char *intended;     /* the path that it is likely to be renamed to, once `lent` is filled */
    bool is_draft;      /* `current` has no name yet, and may be written */
    bool is_new, is_written, is_held, is_logged;
    struct refusal refusal; /* with a code, the edit has failed for good */
};

struct edits {
    struct gate *gate;
    struct edit *first;
    char *read[RECENT_FILES]; /* paths that the app has opened lately */
    struct {
        char *path;
        int fd;
    } gone[RECENT_FILES]; /* files that it has moved away or removed, as editors do before they write anew */
    size_t read_count, gone_count;
};

struct edit *edit_find(const struct edits *edits, const char *path);
/* `flags` are open's. `is_new`: the caller has just made the empty file. NULL on failure. */
struct edit *edit_open(struct edits *edits, const char *path, int flags, bool is_new, struct refusal *refusal);
MUST_CHECK bool edit_write(struct edits *edits, struct edit *edit, const char *data, size_t length, off_t offset,
                           bool appends, struct refusal *refusal);
MUST_CHECK bool edit_truncate(struct edits *edits, struct edit *edit, off_t size, struct refusal *refusal);
/* Makes what was written the file. */
MUST_CHECK bool edit_commit(struct edits *edits, struct edit *edit, bool durable, struct refusal *refusal);
/* Commits if this was the last holder. */
MUST_CHECK bool edit_close(struct edits *edits, struct edit *edit, struct refusal *refusal);

/* Whether the path seems to be a temporary copy of an executable file, whose mode the rename will keep. */
bool edits_copies_program(const struct edits *edits, const char *path);
MUST_CHECK bool edits_rename(struct edits *edits, const char *from, const char *to, unsigned flags,
                             struct refusal *refusal);
MUST_CHECK bool edits_remove(struct edits *edits, const char *path, struct refusal *refusal);
/* Drops held content that was never renamed, with an audit line for each. */
void edits_free(struct edits *edits);

/* For edits.c. Adds the files that a new one may be a temporary copy of, and returns its likely final path. */
char *edits_lend(const struct edits *edits, const char *path, struct known *lent);
bool edits_is_copy_name(const char *path, const char *original);
void edits_note_read(struct edits *edits, const char *path);
/* Takes over `fd`. */
void edits_note_gone(struct edits *edits, const char *path, int fd);
void edits_recall_gone(const struct edits *edits, const char *path, struct known *known);
