/*
 * All that the app has open through FUSE, and what renames and removals do to it.
 *
 * Editors write a temporary file and rename it. A new file that seems to be such a copy may hold the secrets and
 * placeholders of its original (see EDIT_HELD).
 *
 * Such names are NAME.tmp..., NAME.new, NAME.1234, .NAME...., tmpXXXXXX and sedXXXXXX. The original is NAME, or one of
 * the last 8 files opened.
 */
#pragma once

#include "fs/edit.h"

enum { RECENT_FILES = 16 };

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
/* Commits if this was the last holder. */
MUST_CHECK bool edit_close(struct edits *edits, struct edit *edit, struct refusal *refusal);

/* Whether the path seems to be a temporary copy of an executable file, whose mode the rename will keep. */
bool edits_copies_program(const struct edits *edits, const char *path);
MUST_CHECK bool edits_rename(struct edits *edits, const char *from, const char *to, unsigned flags,
                             struct refusal *refusal);
MUST_CHECK bool edits_remove(struct edits *edits, const char *path, struct refusal *refusal);
/* Drops held content that was never renamed, with an audit line for each. */
void edits_free(struct edits *edits);

/* originals.c. Adds the files that a new one may be a temporary copy of, and returns its likely final path. */
char *edits_lend(const struct edits *edits, const char *path, struct known *lent);
bool edits_is_copy_name(const char *path, const char *original);
void edits_note_read(struct edits *edits, const char *path);
/* Takes over `fd`. */
void edits_note_gone(struct edits *edits, const char *path, int fd);
void edits_recall_gone(const struct edits *edits, const char *path, struct known *known);
