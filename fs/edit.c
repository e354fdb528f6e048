#include "fs/edit.h"

#include "base/file.h"
#include "fs/edits.h"
#include "fs/service.h"

#include <fcntl.h>

bool edit_has_draft(const struct edit *edit)
{
    return edit->state == EDIT_EMPTIED || edit->state == EDIT_WRITTEN || edit->state == EDIT_HELD ||
           edit->state == EDIT_RESTORED;
}

bool edit_needs_flush(const struct edit *edit)
{
    return edit->state == EDIT_FILLING || edit->state == EDIT_WRITTEN || edit->state == EDIT_FAILED;
}

static const char *name_of(const struct edit *edit)
{
    return edit->path ? edit->path : "";
}

static void replace_current(struct edit *edit, int fd)
{
    fd_close(&edit->current);
    edit->current = fd;
}

void edit_note_landed(const struct edits *edits, struct edit *edit)
{
    if (!edit->has_landed)
        fs_audit_allow(edits->gate, "write", edit->path, NULL);
    edit->has_landed = true;
}

static void put_back(const struct edit *edit, const char *path, const struct place *place)
{
    AUTO_CLOSE int copy = draft_new(place->folder);
    if (copy < 0 || !draft_copy(copy, edit->original, 0, -1) ||
        !draft_install(copy, place, place->status.st_mode & ACCESSPERMS, true))
        say("cannot put back the old content of %s", path);
}

bool edit_abandon(struct edits *edits, struct edit *edit, const struct refusal *refusal)
{
    AUTO_FREE char *path = TAKE(edit->path);
    edit->state = EDIT_FAILED;
    edit->refusal = *refusal;
    struct refusal ignored;
    AUTO_PLACE(place);
    /* A failure that no rule caused, such as a full disk, leaves what a plain file system would. */
    if (!path || !refusal->rule || !gate_find(edits->gate, path, true, S_IFREG, &place, &ignored))
        return false;
    if (edit->is_new && !gate_remove(edits->gate, path, &ignored))
        say("%s", ignored.error.text);
    AUTO_CLAIM(claim, edits->gate, path);
    if (edit->has_landed && edit->original >= 0)
        put_back(edit, path, &place);
    return false;
}

/* Without its rule, since the refusal is in the audit log already. */
static bool fail_again(const struct edit *edit, struct refusal *refusal)
{
    *refusal = (struct refusal){.code = edit->refusal.code, .error = edit->refusal.error};
    return false;
}

/* CLEAN to EMPTIED. The draft starts with `kept` bytes of the file, or with -1 all of it. */
static bool begin_draft(struct edits *edits, struct edit *edit, off_t kept, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (!gate_find(edits->gate, name_of(edit), true, S_IFREG, &place, refusal))
        return false;
    /* Others may have replaced the file since it was opened. */
    if (edit->path && place.status.st_mode) {
        int file = place_open(&place, O_RDONLY);
        if (file < 0)
            return refusal_from_errno(refusal, edit->path);
        replace_current(edit, file);
    }
    AUTO_CLOSE int draft = draft_new(place.folder);
    if (draft < 0 || !draft_copy(draft, edit->current, 0, kept))
        return refusal_from_errno(refusal, name_of(edit));
    if (!edit->has_landed)
        known_add(&edit->known, fcntl(edit->current, F_DUPFD_CLOEXEC, 0));
    if (kept == 0 && edit->original < 0 && !edit->is_new)
        edit->original = fd_take(&edit->current);
    replace_current(edit, fd_take(&draft));
    edit->state = EDIT_EMPTIED;
    edit->flushes = 0;
    return true;
}

/* After a rule has refused a range of a new file: to HELD, if the file that it seems to copy may hold that range. */
static bool hold(struct edits *edits, struct edit *edit, off_t start, off_t end, struct refusal *refusal)
{
    if (!edit->is_new || !refusal->rule)
        return false;
    if (!edit->intended)
        edit->intended = edits_lend(edits, edit->path, &edit->lent);
    if (!gate_allows_content(edits->gate, edit->intended, edit->current, start, end, &edit->lent, refusal))
        return false;
    edit->state = EDIT_HELD;
    return true;
}

static bool allows_range(const struct edits *edits, struct edit *edit, off_t start, off_t end, struct refusal *refusal)
{
    return !edit->path ||
           gate_allows_content(edits->gate, edit->path, edit->current, start, end, &edit->known, refusal);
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
    if (!edit->path || !gate_find(gate, edit->path, true, S_IFREG, &place, &ignored) || place.status.st_nlink != 1 ||
        !gate_allows_size(gate, edit->path, place.status.st_size + (off_t)length, &ignored))
        return false;
    off_t tail;
    AUTO_KNOWN none = {0};
    AUTO_CLOSE int file = place_open(&place, O_RDWR | O_APPEND);
    AUTO_CLOSE int joined = file < 0 || content_is_wide(file) ? -1 : join_tail(&place, file, data, length, &tail);
    if (joined < 0 || !gate_allows_content(gate, edit->path, joined, tail, tail + (off_t)length, &none, &ignored))
        return false;
    AUTO_CLAIM(claim, gate, edit->path);
    if (!fd_write_all(file, data, length)) {
        if (ftruncate(file, place.status.st_size) < 0)
            say("%s ends in part of a failed write", edit->path);
        return false;
    }
    replace_current(edit, fd_take(&file));
    edit->is_new = false;
    edit_note_landed(edits, edit);
    return true;
}

/* Whether the file is still the one at its path, and has no other name. */
static bool is_in_place(const struct edits *edits, const struct edit *edit, struct place *place)
{
    struct refusal ignored;
    struct stat own;
    return edit->path && gate_find(edits->gate, edit->path, true, S_IFREG, place, &ignored) &&
           fstat(edit->current, &own) == 0 && own.st_ino == place->status.st_ino &&
           own.st_dev == place->status.st_dev && own.st_nlink == 1;
}

/* A new file is read while it grows too, and a draft would cost a second file. */
static bool try_fill(struct edits *edits, struct edit *edit, const char *data, size_t length, off_t offset)
{
    struct gate *gate = edits->gate;
    struct refusal ignored;
    AUTO_PLACE(place);
    bool is_first = edit->state == EDIT_CLEAN;
    if ((is_first && (!edit->is_new || edit->has_landed || offset > 0)) || !is_in_place(edits, edit, &place) ||
        offset != place.status.st_size || !gate_allows_size(gate, edit->path, offset + (off_t)length, &ignored) ||
        !content_is_harmless(gate->filter, edit->current, offset, data, length))
        return false;
    AUTO_CLOSE int file = place_open(&place, O_WRONLY | O_APPEND);
    AUTO_CLAIM(claim, gate, edit->path);
    if (file < 0 || !fd_write_all(file, data, length))
        return (void)!ftruncate(file, offset), false;
    edit->state = EDIT_FILLING;
    edit->is_piecemeal = !is_first;
    return true;
}

/* FILLING to WRITTEN. The file is empty again, so that what it had vouches for nothing. */
static bool take_back(struct edits *edits, struct edit *edit, struct refusal *refusal)
{
    AUTO_PLACE(place);
    bool is_there = is_in_place(edits, edit, &place);
    if (!is_there && !gate_find(edits->gate, name_of(edit), true, S_IFREG, &place, refusal))
        return false;
    AUTO_CLOSE int draft = draft_new(place.folder);
    AUTO_CLOSE int file = is_there ? place_open(&place, O_WRONLY) : -1;
    AUTO_CLAIM(claim, edits->gate, name_of(edit));
    if (draft < 0 || !draft_copy(draft, edit->current, 0, -1) || (is_there && ftruncate(file, 0) < 0))
        return refusal_from_errno(refusal, name_of(edit));
    replace_current(edit, fd_take(&draft));
    edit->state = EDIT_WRITTEN;
    return true;
}

static bool write_draft(struct edits *edits, struct edit *edit, const char *data, size_t length, off_t offset,
                        struct refusal *refusal)
{
    off_t end = offset + (off_t)length;
    if (!gate_allows_size(edits->gate, name_of(edit), end, refusal))
        return false;
    if (offset < 0 || !fd_write_all(edit->current, data, length))
        return refusal_from_errno(refusal, name_of(edit));
    if (edit->state == EDIT_EMPTIED || edit->state == EDIT_RESTORED)
        edit->state = EDIT_WRITTEN;
    return allows_range(edits, edit, offset, end, refusal) || hold(edits, edit, offset, end, refusal);
}

bool edit_write(struct edits *edits, struct edit *edit, const char *data, size_t length, off_t offset, bool appends,
                struct refusal *refusal)
{
    if (edit->state == EDIT_FAILED)
        return fail_again(edit, refusal);
    if (edit->state == EDIT_CLEAN && appends && try_append(edits, edit, data, length))
        return true;
    if ((edit->state == EDIT_CLEAN || edit->state == EDIT_FILLING) && !appends &&
        try_fill(edits, edit, data, length, offset))
        return true;
    if (edit->state == EDIT_FILLING && !take_back(edits, edit, refusal))
        return edit_abandon(edits, edit, refusal);
    if (edit->state == EDIT_CLEAN && !begin_draft(edits, edit, -1, refusal))
        return edit_abandon(edits, edit, refusal);
    offset = lseek(edit->current, appends ? 0 : offset, appends ? SEEK_END : SEEK_SET);
    return write_draft(edits, edit, data, length, offset, refusal) || edit_abandon(edits, edit, refusal);
}

bool edit_truncate(struct edits *edits, struct edit *edit, off_t size, struct refusal *refusal)
{
    if (edit->state == EDIT_FAILED)
        return fail_again(edit, refusal);
    if (!gate_allows_size(edits->gate, name_of(edit), size, refusal) ||
        (edit->state == EDIT_FILLING && !take_back(edits, edit, refusal)) ||
        (edit->state == EDIT_CLEAN && !begin_draft(edits, edit, size, refusal)))
        return false;
    if ((edit->state == EDIT_EMPTIED && size > 0) || edit->state == EDIT_RESTORED)
        edit->state = EDIT_WRITTEN;
    return ftruncate(edit->current, size) == 0 || refusal_from_errno(refusal, name_of(edit));
}

bool edit_install(struct edits *edits, struct edit *edit, const char *path, mode_t mode, bool durable,
                  struct refusal *refusal)
{
    struct change change = {path, edit->current, mode, &edit->known, durable};
    if (!gate_write(edits->gate, &change, refusal))
        return false;
    /* If placeholders were restored, the file is now another than the draft, and the writer's offsets do not fit it. */
    AUTO_CLOSE int installed = beneath_open(edits->gate->root, path);
    struct stat file, draft;
    bool differs = fstat(installed, &file) == 0 && fstat(edit->current, &draft) == 0 && file.st_size != draft.st_size;
    if (installed >= 0 && !differs)
        replace_current(edit, fd_take(&installed));
    edit->state = differs ? EDIT_RESTORED : EDIT_CLEAN;
    return true;
}

static bool commit_draft(struct edits *edits, struct edit *edit, bool durable, struct refusal *refusal)
{
    /* Replacing old content without a flush could leave neither after a power cut. */
    if (edit_install(edits, edit, edit->path, 0, durable || !edit->is_new, refusal)) {
        edit_note_landed(edits, edit);
        return true;
    }
    /* Some content is refused only when it is judged whole. */
    bool may_be_copy = refusal->rule && edit->is_new && !allows_range(edits, edit, 0, 0, refusal);
    return (may_be_copy && hold(edits, edit, 0, 0, refusal)) || edit_abandon(edits, edit, refusal);
}

bool edit_commit(struct edits *edits, struct edit *edit, bool durable, struct refusal *refusal)
{
    if (edit->state == EDIT_FAILED)
        return fail_again(edit, refusal);
    if (!edit->path || edit->state == EDIT_HELD)
        return true;
    if (edit->state == EDIT_FILLING && (!edit->is_piecemeal || content_is_clean(edits->gate->filter, edit->current))) {
        edit->state = EDIT_CLEAN;
        edit_note_landed(edits, edit);
    }
    if (edit->state == EDIT_FILLING && !take_back(edits, edit, refusal))
        return edit_abandon(edits, edit, refusal);
    if (edit_has_draft(edit) && edit->state != EDIT_RESTORED)
        return commit_draft(edits, edit, durable, refusal);
    if (durable && fsync(edit->current) < 0)
        return refusal_from_errno(refusal, edit->path);
    return !durable || gate_sync(edits->gate, edit->path, refusal);
}
