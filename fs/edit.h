/*
 * One path that the app has open through FUSE, shared by all who hold it. Writes go to a draft with no name, which
 * becomes the file on close or fsync if the gate lets it, so that a refusal leaves the old content.
 *
 *   CLEAN --truncate to 0--> EMPTIED --write--> WRITTEN --commit--> CLEAN
 *   CLEAN --write--> WRITTEN         CLEAN --harmless append--> CLEAN
 *   CLEAN and new --harmless write--> FILLING --commit--> CLEAN         FILLING --anything else--> WRITTEN
 *   WRITTEN --secrets that its likely original holds--> HELD --rename onto that file--> CLEAN
 *   any --refused write or commit--> FAILED
 */
#pragma once

#include "files/gate.h"

struct edits;

enum edit_state {
    EDIT_CLEAN,    /* `current` is the file itself */
    EDIT_FILLING,  /* `current` is the file itself, which had no old content to keep. It has yet to be judged whole. */
    EDIT_EMPTIED,  /* a draft with nothing written. The first close does not commit it: see flush_file. */
    EDIT_WRITTEN,  /* a draft that the next close or fsync commits */
    EDIT_RESTORED, /* the draft has landed with its secrets back, and later writes go on in the draft */
    EDIT_HELD,     /* an editor's temporary copy: the draft waits for its rename, and never lands under this name */
    EDIT_FAILED,   /* for good; the old content is back, and every later call gives `refusal` */
};

struct edit {
    struct edit *next;
    char *path; /* NULL once the name has gone, or the edit has failed */
    enum edit_state state;
    unsigned opens;
    unsigned flushes;   /* since it was EMPTIED */
    bool is_new;        /* this edit made the file, so a refusal removes it */
    bool has_landed;    /* something of it has reached the file, and is in the audit log */
    bool is_piecemeal;  /* FILLING took more than one write */
    int current;        /* what reads see: the file, or a draft */
    int original;       /* what was there before this edit emptied it, or -1 */
    struct known known; /* all that the path has held during this edit */
    struct known lent;  /* what its likely originals hold */
    char *intended;     /* the path that it is likely to be renamed to, once `lent` is filled */
    struct refusal refusal;
};

bool edit_has_draft(const struct edit *edit);
/* Whether closing any one descriptor must commit, or report that it cannot. */
bool edit_needs_flush(const struct edit *edit);
MUST_CHECK bool edit_write(struct edits *edits, struct edit *edit, const char *data, size_t length, off_t offset,
                           bool appends, struct refusal *refusal);
MUST_CHECK bool edit_truncate(struct edits *edits, struct edit *edit, off_t size, struct refusal *refusal);
/* Makes what was written the file. */
MUST_CHECK bool edit_commit(struct edits *edits, struct edit *edit, bool durable, struct refusal *refusal);

/* For edits.c. Makes the draft the file at `path`, and the edit CLEAN or RESTORED. */
MUST_CHECK bool edit_install(struct edits *edits, struct edit *edit, const char *path, mode_t mode, bool durable,
                             struct refusal *refusal);
/* Makes it FAILED, and undoes what an earlier close by another holder had put in place. Always false. */
bool edit_abandon(struct edits *edits, struct edit *edit, const struct refusal *refusal);
/* Writes its one audit line. */
void edit_note_landed(const struct edits *edits, struct edit *edit);
