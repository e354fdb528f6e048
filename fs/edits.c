#include "fs/edits.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "fs/service.h"

#include <fcntl.h>
#include <string.h>

static int duplicate(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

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

/* Ends an edit for good. What an earlier close by another holder had already put in place is undone. */
static bool abandon(struct edits *edits, struct edit *edit, const struct refusal *refusal)
{
    struct refusal ignored;
    AUTO_PLACE(place);
    AUTO_FREE char *path = TAKE(edit->path);
    edit->refusal = *refusal;
    edit->is_held = false;
    if (!path || !gate_find(edits->gate, path, true, S_IFREG, &place, &ignored))
        return false;
    if (edit->is_new && refusal->rule && !gate_remove(edits->gate, path, &ignored))
        say("%s", ignored.error.text);
    AUTO_CLOSE int copy = edit->original >= 0 && edit->is_logged && refusal->rule ? draft_new(place.folder) : -1;
    if (copy >= 0 && !(draft_copy(copy, edit->original, 0, -1) &&
                       draft_install(copy, &place, place.status.st_mode & ACCESSPERMS, true)))
        say("cannot put back the old content of %s", path);
    return false;
}

/* Others may have replaced the file since it was opened. */
static bool refresh(struct edit *edit, const struct place *place, struct refusal *refusal)
{
    int fd = place_open(place, O_RDONLY);
    if (fd < 0)
        return refusal_from_errno(refusal, edit->path);
    fd_close(&edit->current);
    edit->current = fd;
    return true;
}

static bool begin_draft(struct edits *edits, struct edit *edit, off_t kept, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (edit->is_draft)
        return true;
    const char *path = edit->path ? edit->path : "";
    if (!gate_find(edits->gate, path, true, S_IFREG, &place, refusal) ||
        (edit->path && place.status.st_mode && !refresh(edit, &place, refusal)))
        return false;
    AUTO_CLOSE int draft = draft_new(place.folder);
    if (draft < 0 || !draft_copy(draft, edit->current, 0, kept))
        return refusal_from_errno(refusal, path);
    if (!edit->is_logged)
        known_add(&edit->known, duplicate(edit->current));
    if (kept == 0 && edit->original < 0 && !edit->is_new)
        edit->original = fd_take(&edit->current);
    fd_close(&edit->current);
    edit->current = fd_take(&draft);
    edit->is_draft = true;
    return true;
}

struct edit *edit_open(struct edits *edits, const char *path, int flags, bool is_new, struct refusal *refusal)
{
    bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
    AUTO_PLACE(place);
    if (!gate_find(edits->gate, path, writes, 0, &place, refusal))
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
    if (!edit->is_draft) {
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
    if (!--edit->opens && !edit->is_held)
        destroy(edits, edit);
    return NULL;
}

static bool judge(struct edits *edits, struct edit *edit, off_t start, off_t end, struct refusal *refusal)
{
    struct gate *gate = edits->gate;
    if (!edit->path || gate_allows_content(gate, edit->path, edit->current, start, end, &edit->known, refusal))
        return true;
    if (!edit->is_new || !refusal->rule)
        return false;
    if (!edit->intended)
        edit->intended = edits_lend(edits, edit->path, &edit->lent);
    edit->is_held = gate_allows_content(gate, edit->intended, edit->current, start, end, &edit->lent, refusal);
    return edit->is_held;
}

static bool still_stands(const struct edit *edit, struct refusal *refusal)
{
    if (edit->refusal.code)
        *refusal = (struct refusal){.code = edit->refusal.code, .error = edit->refusal.error};
    return !edit->refusal.code;
}

static void log_once(struct edit *edit)
{
    if (!edit->is_logged)
        fs_audit_allow("write", edit->path, NULL);
    edit->is_logged = true;
}

/* The end of a file and what is to follow it, as a draft. */
static int join_tail(const struct place *place, int file, const char *data, size_t length, off_t *tail)
{
    enum { TAIL_BYTES = 4096 };
    *tail = place->status.st_size < TAIL_BYTES ? place->status.st_size : TAIL_BYTES;
    AUTO_CLOSE int joined = draft_new(place->folder);
    bool made = joined >= 0 && draft_copy(joined, file, place->status.st_size - *tail, *tail) &&
                fd_write_all(joined, data, length);
    return made ? fd_take(&joined) : -1;
}

/* A log is shared with other writers and read while it grows, so a harmless addition goes straight to the file. */
static bool try_append(struct edits *edits, struct edit *edit, const char *data, size_t length)
{
    struct gate *gate = edits->gate;
    struct refusal ignored;
    AUTO_PLACE(place);
    if (edit->is_draft || !edit->path || !gate_find(gate, edit->path, true, S_IFREG, &place, &ignored) ||
        place.status.st_nlink != 1 ||
        !gate_allows_size(gate, edit->path, place.status.st_size + (off_t)length, &ignored))
        return false;
    off_t tail;
    AUTO_KNOWN none = {0};
    AUTO_CLOSE int file = place_open(&place, O_RDWR | O_APPEND);
    AUTO_CLOSE int joined = file < 0 ? -1 : join_tail(&place, file, data, length, &tail);
    if (joined < 0 || !gate_allows_content(gate, edit->path, joined, tail, tail + (off_t)length, &none, &ignored))
        return false;
    if (!fd_write_all(file, data, length)) {
        if (ftruncate(file, place.status.st_size) < 0)
            say("%s ends in part of a failed write", edit->path);
        return false;
    }
    fd_close(&edit->current);
    edit->current = fd_take(&file);
    edit->is_new = false;
    log_once(edit);
    return true;
}

bool edit_write(struct edits *edits, struct edit *edit, const char *data, size_t length, off_t offset, bool appends,
                struct refusal *refusal)
{
    const char *name = edit->path ? edit->path : "";
    if (!still_stands(edit, refusal))
        return false;
    if (appends && try_append(edits, edit, data, length))
        return true;
    if (!begin_draft(edits, edit, -1, refusal))
        return abandon(edits, edit, refusal);
    offset = lseek(edit->current, appends ? 0 : offset, appends ? SEEK_END : SEEK_SET);
    edit->is_written = true;
    return (gate_allows_size(edits->gate, name, offset + (off_t)length, refusal) &&
            ((offset >= 0 && fd_write_all(edit->current, data, length)) || refusal_from_errno(refusal, name)) &&
            judge(edits, edit, offset, offset + (off_t)length, refusal)) ||
           abandon(edits, edit, refusal);
}

bool edit_truncate(struct edits *edits, struct edit *edit, off_t size, struct refusal *refusal)
{
    const char *name = edit->path ? edit->path : "";
    if (!still_stands(edit, refusal) || !gate_allows_size(edits->gate, name, size, refusal) ||
        !begin_draft(edits, edit, size, refusal))
        return false;
    edit->is_written = edit->is_written || size > 0;
    return ftruncate(edit->current, size) == 0 || refusal_from_errno(refusal, name);
}

static bool install(struct edits *edits, struct edit *edit, const char *path, mode_t mode, bool durable,
                    struct refusal *refusal)
{
    struct change change = {path, edit->current, mode, &edit->known, durable};
    if (!gate_write(edits->gate, &change, refusal))
        return false;
    /* If placeholders were restored, the file is now another than the draft. */
    int installed = beneath_open(edits->gate->root, path);
    if (installed >= 0) {
        close(edit->current);
        edit->current = installed;
    }
    edit->is_draft = edit->is_written = edit->is_held = false;
    return true;
}

bool edit_commit(struct edits *edits, struct edit *edit, bool durable, struct refusal *refusal)
{
    if (!still_stands(edit, refusal))
        return false;
    if (!edit->path || edit->is_held)
        return true;
    if (!edit->is_draft)
        return !durable || (fsync(edit->current) == 0 ? gate_sync(edits->gate, edit->path, refusal)
                                                      : refusal_from_errno(refusal, edit->path));
    /* Replacing old content without a flush could leave neither after a power cut. */
    if (!install(edits, edit, edit->path, 0, durable || !edit->is_new, refusal))
        return (refusal->rule && edit->is_new && judge(edits, edit, 0, 0, refusal) && edit->is_held) ||
               abandon(edits, edit, refusal);
    log_once(edit);
    return true;
}

bool edit_close(struct edits *edits, struct edit *edit, struct refusal *refusal)
{
    if (--edit->opens)
        return true;
    bool committed = edit->refusal.code || edit_commit(edits, edit, false, refusal);
    if (committed && edit->is_new && edit->path && !edit->is_held)
        log_once(edit);
    if (!edit->is_held || !edit->path)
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
    return install(edits, edit, to, mode, true, refusal) && gate_remove(edits->gate, edit->path, refusal);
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
        if (!edit->is_draft)
            known_free(&edit->known);
        fd_close(&edit->original);
        edit->is_new = edit->is_held;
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
    if (edit && edit->is_held) {
        if (!rename_held(edits, edit, to, flags, mode, refusal))
            return false;
    } else if (!gate_rename(edits->gate, from, to, flags, refusal)) {
        return false;
    } else if (file >= 0 && mode != (source.status.st_mode & ACCESSPERMS)) {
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
        if (path && edit->is_held && !install(edits, edit, path, 0, true, &refusal)) {
            abandon(edits, edit, &refusal);
            fs_audit_refuse("write", path, NULL, &refusal);
        }
        destroy(edits, edit);
    }
    for (size_t i = 0; i < RECENT_FILES; i++) {
        free(edits->read[i]);
        edits_note_gone(edits, NULL, -1);
    }
}
