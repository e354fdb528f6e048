#include "files/gate.h"

#include "files/own.h"

#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static bool accept_verdict(const struct content_verdict *verdict, const char *path, struct refusal *refusal)
{
    if (verdict->kind == CONTENT_SECRET)
        return gate_refuse(
            refusal, EACCES, "allow_secrets", path,
            "the write would bring a secret, %s, into this file; read it from the environment instead, or "
            "the person can list the path in fs.allow_secrets",
            verdict->placeholder);
    if (verdict->kind == CONTENT_PLACEHOLDER)
        return gate_refuse(
            refusal, EACCES, "placeholder", path,
            "the write holds %s, which stands for a secret that this file does not hold, so it cannot be "
            "restored; leave it out, or change only the lines around it",
            verdict->placeholder);
    return verdict->kind != CONTENT_UNREADABLE || refusal_from_errno(refusal, path);
}

bool gate_allows_content(const struct gate *gate, const char *path, int fd, off_t start, off_t end, struct known *known,
                         struct refusal *refusal)
{
    struct content_question question = {gate->filter, known, path_allows_secrets(&gate->rules, path), start, end};
    struct content_verdict verdict = content_judge(&question, fd);
    return accept_verdict(&verdict, path, refusal);
}

/* Judges content that is to replace what is at `place`. If it has placeholders, *restored is a draft without them. */
static bool prepare_content(const struct content_question *question, const char *path, const struct place *place,
                            int fd, int *restored, struct refusal *refusal)
{
    if (S_ISREG(place->status.st_mode))
        known_add(question->known, place_open(place, O_RDONLY));
    struct content_verdict verdict = content_judge(question, fd);
    if (verdict.kind != CONTENT_RESTORE)
        return accept_verdict(&verdict, path, refusal);
    *restored = draft_new(place->folder);
    return (*restored >= 0 && content_restore(question, fd, *restored)) || refusal_from_errno(refusal, path);
}

static bool allows_size_of(const struct gate *gate, const char *path, int fd, struct refusal *refusal)
{
    struct stat status;
    return fstat(fd, &status) < 0 ? refusal_from_errno(refusal, path)
                                  : gate_allows_size(gate, path, status.st_size, refusal);
}

bool gate_write(struct gate *gate, const struct change *change, struct refusal *refusal)
{
    const char *path = change->path;
    AUTO_PLACE(place);
    if (!gate_find(gate, path, true, S_IFREG, &place, refusal) || !allows_size_of(gate, path, change->draft, refusal) ||
        (!place.status.st_mode && !gate_allows_another(gate, path, refusal)))
        return false;
    AUTO_KNOWN own = {0};
    AUTO_CLOSE int restored = -1;
    struct content_question question = {gate->filter, change->known ? change->known : &own,
                                        path_allows_secrets(&gate->rules, path)};
    if (!prepare_content(&question, path, &place, change->draft, &restored, refusal) ||
        (restored >= 0 && !allows_size_of(gate, path, restored, refusal)) ||
        !gate_allows_loss(gate, path, &place, restored >= 0 ? restored : change->draft, refusal))
        return false;
    AUTO_CLAIM(claim, gate, path);
    mode_t before = S_ISREG(place.status.st_mode) ? place.status.st_mode : 0, usual = before ? before : 0644;
    mode_t mode = gate_mode(gate, before, change->mode ? change->mode : usual);
    if (!draft_install(restored >= 0 ? restored : change->draft, &place, mode, change->durable))
        return refusal_from_errno(refusal, path);
    gate->created += !place.status.st_mode;
    return true;
}

bool gate_make(struct gate *gate, const char *path, mode_t mode, const char *target, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (!gate_find(gate, path, true, mode, &place, refusal) ||
        (!place.status.st_mode && !gate_allows_another(gate, path, refusal)))
        return false;
    AUTO_CLAIM(claim, gate, path);
    int made = S_ISDIR(mode)   ? mkdirat(place.folder, place.name, mode & ACCESSPERMS)
               : S_ISLNK(mode) ? symlinkat(target, place.folder, place.name)
                               : mknodat(place.folder, place.name, S_IFREG | gate_mode(gate, 0, mode), 0);
    if (made < 0)
        return refusal_from_errno(refusal, path);
    gate->created++;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each missing folder */
bool gate_make_folders(struct gate *gate, const char *path, struct refusal *refusal)
{
    struct stat status;
    if (!*path || (beneath_stat(gate->root, path, &status) && S_ISDIR(status.st_mode)))
        return true;
    AUTO_FREE char *parent = path_folder(path);
    return (!beneath_is_valid(path) || gate_make_folders(gate, parent, refusal)) &&
           gate_make(gate, path, S_IFDIR | 0755, NULL, refusal) && gate_sync(gate, path, refusal);
}

bool gate_remove(struct gate *gate, const char *path, struct refusal *refusal)
{
    AUTO_PLACE(place);
    if (!gate_find(gate, path, true, 0, &place, refusal) || !gate_allows_loss(gate, path, &place, -1, refusal))
        return false;
    AUTO_CLAIM(claim, gate, path);
    if (unlinkat(place.folder, place.name, S_ISDIR(place.status.st_mode) ? AT_REMOVEDIR : 0) < 0)
        return refusal_from_errno(refusal, path);
    gate->created -= gate->created > 0;
    return true;
}

/* A file's secrets move with it, unless allow_secrets is all that let them in. */
static bool carries_secrets(const struct gate *gate, const char *from, const char *to)
{
    return path_allows_secrets(&gate->rules, to) || !path_allows_secrets(&gate->rules, from);
}

static bool allows_as_new(const struct gate *gate, const struct place *source, const char *to, struct refusal *refusal)
{
    AUTO_CLOSE int fd = place_open(source, O_RDONLY);
    AUTO_KNOWN none = {0};
    return fd < 0 ? refusal_from_errno(refusal, to) : gate_allows_content(gate, to, fd, 0, 0, &none, refusal);
}

/* A file takes another name, or one more. */
static bool allows_leaving(const struct gate *gate, const char *from, const struct place *source, const char *to,
                           struct refusal *refusal)
{
    return gate_allows_loss(gate, from, source, -1, refusal) &&
           (!S_ISREG(source->status.st_mode) || gate_allows_bytes(gate, to, source->status.st_size, refusal));
}

/* NOLINTNEXTLINE(misc-no-recursion): the limit on a path's length bounds the depth */
static bool allows_contents_move(const struct gate *gate, const char *from, const char *to, struct refusal *refusal)
{
    AUTO_PLACE(place);
    AUTO_LIST names = {0};
    if (!place_find(gate->root, from, &place) || !place_names(&place, &names))
        return refusal_from_errno(refusal, from);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *old_path = path_join(from, names.items[i]);
        AUTO_FREE char *new_path = path_join(to, names.items[i]);
        if (!gate_find(gate, old_path, true, 0, &place, refusal) ||
            !allows_leaving(gate, old_path, &place, new_path, refusal) ||
            !gate_admit(gate, new_path, place.status.st_mode, true, refusal))
            return false;
        if (S_ISREG(place.status.st_mode) && !carries_secrets(gate, old_path, new_path) &&
            !allows_as_new(gate, &place, new_path, refusal))
            return false;
        place_close(&place);
        if (S_ISDIR(place.status.st_mode) && !allows_contents_move(gate, old_path, new_path, refusal))
            return false;
    }
    return true;
}

static bool find_both(const struct gate *gate, const char *from, const char *to, struct place *source,
                      struct place *target, struct refusal *refusal)
{
    if (!gate_find(gate, from, true, 0, source, refusal))
        return false;
    if (!source->status.st_mode)
        return refusal_from_code(refusal, ENOENT, from);
    AUTO_CLOSE int content = place_open(source, O_RDONLY);
    return allows_leaving(gate, from, source, to, refusal) &&
           gate_find(gate, to, true, source->status.st_mode, target, refusal) &&
           gate_allows_loss(gate, to, target, content, refusal);
}

/* Content matters when a file replaces another, whose secrets its placeholders may stand for, or leaves the list. */
static bool prepare_move(const struct gate *gate, const char *from, const char *to, const struct place *source,
                         const struct place *target, int *restored, struct refusal *refusal)
{
    bool carries = carries_secrets(gate, from, to);
    if (carries && !S_ISREG(target->status.st_mode))
        return true;
    AUTO_CLOSE int fd = place_open(source, O_RDONLY);
    AUTO_KNOWN known = {0};
    struct content_question question = {gate->filter, &known, carries};
    return fd < 0 ? refusal_from_errno(refusal, from) : prepare_content(&question, to, target, fd, restored, refusal);
}

bool gate_rename(struct gate *gate, const char *from, const char *to, unsigned flags, struct refusal *refusal)
{
    AUTO_PLACE(source);
    AUTO_PLACE(target);
    AUTO_CLOSE int restored = -1;
    if (!find_both(gate, from, to, &source, &target, refusal))
        return false;
    mode_t mode = source.status.st_mode;
    bool replaces = !flags && !text_equal(from, to);
    if ((S_ISDIR(mode) && !allows_contents_move(gate, from, to, refusal)) ||
        (S_ISREG(mode) && !prepare_move(gate, from, to, &source, &target, &restored, refusal)))
        return false;
    AUTO_CLAIM(claim, gate, to);
    bool moved = restored >= 0 && replaces ? draft_install(restored, &target, mode & ACCESSPERMS, true) &&
                                                 unlinkat(source.folder, source.name, 0) == 0
                                           : !renameat2(source.folder, source.name, target.folder, target.name, flags);
    if (!moved)
        return refusal_from_errno(refusal, to);
    if (gate->spans)
        own_note_span(gate->spans, claim.began, own_path_number(from));
    gate->created -= replaces && target.status.st_mode && gate->created > 0;
    return true;
}

bool gate_link(struct gate *gate, const char *from, const char *to, struct refusal *refusal)
{
    AUTO_PLACE(source);
    AUTO_PLACE(target);
    if (!find_both(gate, from, to, &source, &target, refusal) || !gate_allows_another(gate, to, refusal) ||
        (S_ISREG(source.status.st_mode) && !allows_as_new(gate, &source, to, refusal)))
        return false;
    AUTO_CLAIM(claim, gate, to);
    if (linkat(source.folder, source.name, target.folder, target.name, 0) < 0)
        return refusal_from_errno(refusal, to);
    gate->created++;
    return true;
}

bool gate_sync(const struct gate *gate, const char *path, struct refusal *refusal)
{
    AUTO_PLACE(place);
    return (place_find(gate->root, path, &place) && place_sync(&place)) || refusal_from_errno(refusal, path);
}
