#include "fs/edits.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "fs/service.h"

#include <fcntl.h>
#include <string.h>

struct edit *edit_find(const struct edits *edits, const char *path)
{
    struct edit *edit = edits->first;
    while (edit && !text_equal(edit->path, path))
        edit = edit->next;
    return edit;
}

static void destroy(struct edits *edits, struct edit *edit)
{
    struct edit **link = &edits->first;
    while (*link != edit)
        link = &(*link)->next;
    *link = edit->next;
    fd_close(&edit->current);
    fd_close(&edit->original);
    known_free(&edit->known);
    known_free(&edit->lent);
    free(edit->intended);
    free(edit->path);
    free(edit);
}

/* Those who have it open keep their content, as with any file that loses its name. */
static void orphan(struct edits *edits, struct edit *edit)
{
    if (edit && edit->opens)
        free(TAKE(edit->path));
    else if (edit)
        destroy(edits, edit);
}

struct edit *edit_open(struct edits *edits, const char *path, int flags, bool is_new, struct refusal *refusal)
{
    bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
    AUTO_PLACE(place);
    if (!(writes ? gate_find(edits->gate, path, true, 0, &place, refusal)
                 : gate_find_shown(edits->gate, path, &place, refusal)))
        return NULL;
    AUTO_CLOSE int fd = place_open(&place, writes && !is_new ? O_RDWR : O_RDONLY);
    if (fd < 0)
        return refusal_from_errno(refusal, path), NULL;
    struct edit *edit = edit_find(edits, path);
    if (edit && is_new)
        orphan(edits, TAKE(edit));
    if (!edit) {
        edit = allocate(sizeof *edit);
        *edit = (struct edit){edits->first, text_copy(path), .current = -1, .original = -1, .is_new = is_new};
        edits->first = edit;
    }
    if (!edit_has_draft(edit) && edit->state != EDIT_FILLING) {
        fd_close(&edit->current);
        edit->current = fd_take(&fd);
    }
    edit->opens++;
    if (is_new)
        edits_recall_gone(edits, path, &edit->known);
    else
        edits_note_read(edits, path);
    if (!(flags & O_TRUNC) || is_new || edit_truncate(edits, edit, 0, refusal))
        return edit;
    if (!--edit->opens && edit->state != EDIT_HELD)
        destroy(edits, edit);
    return NULL;
}

bool edit_close(struct edits *edits, struct edit *edit, struct refusal *refusal)
{
    if (--edit->opens)
        return true;
    bool committed = edit->state == EDIT_FAILED || edit_commit(edits, edit, false, refusal);
    if (edit->state == EDIT_CLEAN && edit->is_new && edit->path)
        edit_note_landed(edits, edit);
    if (edit->state != EDIT_HELD || !edit->path)
        destroy(edits, edit);
    return committed;
}

/* The mode for a temporary copy that replaces a program: a file that had exec bits keeps them. */
static mode_t kept_mode(const struct edits *edits, const char *from, const char *to, mode_t mode)
{
    struct stat old;
    bool keeps = !edits->gate->rules.exec_bits && edits_is_copy_name(from, to) &&
                 beneath_stat(edits->gate->root, to, &old) && S_ISREG(old.st_mode);
    return (mode & ACCESSPERMS) | (keeps ? old.st_mode & EXEC_BITS : 0);
}

static bool rename_held(struct edits *edits, struct edit *edit, const char *to, unsigned flags, mode_t mode,
                        struct refusal *refusal)
{
    struct stat status;
    if (flags && beneath_stat(edits->gate->root, to, &status))
        return errno = EEXIST, refusal_from_errno(refusal, to);
    edits_recall_gone(edits, to, &edit->known);
    return edit_install(edits, edit, to, mode, true, refusal) && gate_remove(edits->gate, edit->path, refusal);
}

static void follow_rename(struct edits *edits, const char *from, const char *to)
{
    orphan(edits, edit_find(edits, to));
    for (struct edit *edit = edits->first; edit; edit = edit->next) {
        if (!edit->path || !path_within(edit->path, from))
            continue;
        AUTO_FREE char *old = edit->path;
        edit->path = text_format("%s%s", to, old + strlen(from));
        /* What the old name held says nothing about the new one, and there is nothing to go back to. */
        if (!edit_has_draft(edit))
            known_free(&edit->known);
        fd_close(&edit->original);
        edit->is_new = edit->state == EDIT_HELD;
    }
    struct edit *moved = edit_find(edits, to);
    if (moved && !moved->opens)
        destroy(edits, moved);
}

bool edits_rename(struct edits *edits, const char *from, const char *to, unsigned flags, struct refusal *refusal)
{
    struct edit *edit = edit_find(edits, from);
    AUTO_PLACE(source);
    if (!gate_find(edits->gate, from, true, 0, &source, refusal) || (edit && !edit_commit(edits, edit, false, refusal)))
        return false;
    mode_t mode = kept_mode(edits, from, to, source.status.st_mode);
    AUTO_CLOSE int file = S_ISREG(source.status.st_mode) ? place_open(&source, O_RDONLY) : -1;
    if (edit && edit->state == EDIT_HELD) {
        if (!rename_held(edits, edit, to, flags, mode, refusal))
            return false;
    } else if (!gate_rename(edits->gate, from, to, flags, refusal)) {
        return false;
    } else if (file >= 0 && mode != (source.status.st_mode & ACCESSPERMS)) {
        AUTO_CLAIM(claim, edits->gate, to);
        AUTO_CLOSE int moved = beneath_open(edits->gate->root, to);
        fchmod(moved, mode);
    }
    if (file >= 0)
        edits_note_gone(edits, from, fd_take(&file));
    follow_rename(edits, from, to);
    return true;
}

bool edits_remove(struct edits *edits, const char *path, struct refusal *refusal)
{
    AUTO_CLOSE int file = beneath_open(edits->gate->root, path);
    if (!gate_remove(edits->gate, path, refusal))
        return false;
    if (file >= 0)
        edits_note_gone(edits, path, fd_take(&file));
    orphan(edits, edit_find(edits, path));
    return true;
}

void edits_free(struct edits *edits)
{
    while (edits->first) {
        struct edit *edit = edits->first;
        struct refusal refusal;
        AUTO_FREE char *path = edit->path ? text_copy(edit->path) : NULL;
        if (path && edit->state == EDIT_HELD && !edit_install(edits, edit, path, 0, true, &refusal)) {
            edit_abandon(edits, edit, &refusal);
            fs_audit_refuse(edits->gate, "write", path, NULL, &refusal);
        }
        destroy(edits, edit);
    }
    for (size_t i = 0; i < RECENT_FILES; i++) {
        free(edits->read[i]);
        edits_note_gone(edits, NULL, -1);
    }
}
