/* Refs, reflogs, the state of operations, and the files that only flow in. */
#include "base/bounds.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/lock.h"
#include "workspace/git/refs.h"
#include "workspace/git/settings.h"
#include "workspace/sync/flow.h"

#include <string.h>

enum { MOST_SINGLE_CHECKS = 200 };

/* The content is read once, so what was judged is what is written. NULL if it stays. */
static json_t *read_outgoing(const struct round *round, const char *name, enum git_kind kind)
{
    const char *value = member_text(round->now[OWN], name), *inner = name + git_worktree_length(name);
    if (!value)
        return text_equal(inner, "HEAD") || text_equal(inner, "commondir") ? NULL : json_null();
    AUTO_FREE char *path = round_path(round, OWN, name);
    AUTO_BUFFER content = {0};
    if (!(kind == GIT_REF ? buffer_append_text(&content, value) : disk_read(path, LIMIT_GIT_FILE_BYTES, &content)) ||
        !git_content_is_inert(name, buffer_text(&content), content.length) ||
        (text_equal(inner, "gitdir") && !in_place_allows_gitdir(round->sync, buffer_text(&content))))
        return NULL;
    return json_stringn_nocheck(buffer_text(&content), content.length);
}

void flow_gather(struct round *round)
{
    AUTO(json_t) *read = map_new();
    for (size_t i = 0; i < round->names.count; i++) {
        const char *name = round->names.items[i];
        if (!round_has_changed(round, OWN, name))
            continue;
        enum git_kind kind = git_kind_of(name);
        bool is_ours = text_starts(name, KEPT_REFS) || text_starts(name, "logs/" KEPT_REFS) ||
                       (round->sync->subfolder && text_ends(name, "info/sparse-checkout"));
        if (is_ours || (kind != GIT_REF && kind != GIT_LOG && kind != GIT_STATE))
            continue;
        json_t *content = read_outgoing(round, name, kind);
        if (content)
            json_object_set_new_nocheck(read, name, content);
        else if (git_operation_length(name))
            list_adopt(&round->blocked, text_slice(name, git_operation_length(name)));
    }
    for (size_t i = 0; i < round->names.count; i++) {
        const char *name = round->names.items[i];
        size_t length = git_worktree_length(name);
        AUTO_FREE char *pointer = length ? text_format("%.*sgitdir", (int)length, name) : NULL;
        if (pointer && !json_object_get(round->now[REAL], pointer) && !json_is_string(json_object_get(read, pointer)))
            list_adopt(&round->blocked, text_slice(name, length));
        if (json_object_get(read, name) && round_may_leave(round, name))
            json_object_set_nocheck(round->outgoing, name, json_object_get(read, name));
    }
}

static bool add_revision(const struct round *round, const char *name, struct buffer *revisions)
{
    const char *value = member_text(round->outgoing, name);
    bool is_commit = text_starts(name, "refs/heads/") || text_equal(name + git_worktree_length(name), "HEAD");
    return value && git_kind_of(name) == GIT_REF && git_is_object_name(value) &&
           buffer_printf(revisions, "%s%s\n", value, is_commit ? "^{commit}" : "");
}

static void keep_back(struct round *round, const char *name)
{
    AUTO_FREE char *log =
        text_format("%.*slogs/%s", (int)git_worktree_length(name), name, name + git_worktree_length(name));
    json_object_del(round->outgoing, name);
    json_object_del(round->outgoing, log);
}

/* Each HEAD that names a branch which stays, and each log that may name its commits. */
static void keep_heads_back(struct round *round, const char *branch)
{
    for (size_t i = 0; i < round->names.count; i++) {
        const char *name = round->names.items[i], *inner = name + git_worktree_length(name);
        if (text_equal(inner, "logs/HEAD") || text_equal(inner, "ORIG_HEAD") ||
            text_equal(ref_target(member_text(round->outgoing, name)), branch))
            json_object_del(round->outgoing, name);
    }
}

void flow_check_objects(struct round *round)
{
    AUTO_BUFFER all = {0};
    struct error error;
    for (size_t i = 0; json_object_size(round->outgoing) && i < round->names.count; i++)
        add_revision(round, round->names.items[i], &all);
    if (!all.length || round_has_objects(round, &all, &error))
        return;
    /* Objects that wait hold back everything, so that the refs, the index and the state still fit each other. */
    if (round->is_unfinished) {
        json_object_clear(round->outgoing);
        list_add(&round->blocked, "");
    }
    for (size_t i = 0, count = 0; i < round->names.count; i++) {
        const char *name = round->names.items[i];
        AUTO_BUFFER one = {0};
        if (!add_revision(round, name, &one) ||
            (count++ < MOST_SINGLE_CHECKS && round_has_objects(round, &one, &error)))
            continue;
        keep_back(round, name);
        keep_heads_back(round, name);
        AUTO_FREE char *path = round_path(round, REAL, name);
        sync_tell(round->sync, "stayed", path, "stays in the session, since its objects are not whole: %s", error.text);
    }
}

static bool set_ref(struct round *round, enum side side, const char *name, const char *value)
{
    const char *folder = round->repository->folders[side];
    AUTO_FREE char *copy = value ? text_copy(value) : NULL;
    if (!(side == OWN && round->repository->is_orphan) &&
        !ref_update(folder, name, member_text(round->now[side], name), value))
        return round_postpone(round, name, NULL);
    AUTO_FREE char *path = round_path(round, side, name);
    AUTO_FREE char *top = text_format("%s/%.*srefs/-", folder, (int)git_worktree_length(name), name);
    if (!value && strstr(name, "refs/")) {
        /* Git needs refs/, and expects the folders in it. */
        AUTO_FREE char *kept = text_slice(path, (size_t)(strchrnul(path + strlen(top) - 1, '/') - path));
        disk_prune(path, kept);
    }
    map_set(round->now[side], name, copy);
    return true;
}

/* The session's value of a ref that the person has moved too, with its log. */
static bool keep_apart(struct round *round, const char *name, const char *value)
{
    AUTO_FREE char *path = round_path(round, REAL, name);
    if (!value || !git_is_object_name(value)) {
        sync_tell(round->sync, "conflict", path,
                  "was changed both inside the session and outside; the change from outside holds");
        return true;
    }
    AUTO_FREE char *kept =
        text_format(KEPT_REFS "%s-%.8s", name + (text_starts(name, "refs/") ? strlen("refs/") : 0), value);
    if (!set_ref(round, REAL, kept, value) || !set_ref(round, OWN, kept, value))
        return false;
    round_agree(round, kept);
    AUTO_FREE char *log_name = text_format("logs/%s", name);
    AUTO_FREE char *kept_log = text_format("%s/logs/%s", round->repository->folders[REAL], kept);
    const json_t *log = json_object_get(round->outgoing, log_name);
    if (json_is_string(log) && !disk_write(kept_log, json_string_value(log), json_string_length(log), 0644))
        return round_postpone(round, log_name, NULL);
    json_object_del(round->outgoing, log_name);
    sync_tell(round->sync, "conflict", path,
              "was moved both inside the session and outside; the session's is kept as %s", kept);
    sync_tell_at_exit(round->sync, "conflict", path, "was moved on both sides; the session's is kept as %s", kept);
    return true;
}

char *flow_keep_autostash(struct round *round, const char *operation)
{
    AUTO_FREE char *name = text_format("%sautostash", operation);
    AUTO_FREE char *commit = ref_read(round->repository->folders[OWN], name);
    AUTO_BUFFER revision = {0};
    struct error ignored;
    if (!commit || !git_is_object_name(commit))
        return NULL;
    AUTO_FREE char *kept = text_format(KEPT_REFS "autostash-%.8s", commit);
    buffer_printf(&revision, "%s^{commit}\n", commit);
    settings_read_format(round->repository->folders[REAL], &round->route.to);
    return objects_are_whole(&round->route.to, &revision, &ignored) && set_ref(round, REAL, kept, commit) ? TAKE(kept)
                                                                                                          : NULL;
}

void flow_ref(struct round *round, const char *name)
{
    const char *theirs = member_text(round->now[REAL], name), *ours = member_text(round->now[OWN], name);
    bool leaves = json_object_get(round->outgoing, name), they_moved = round_has_changed(round, REAL, name);
    if (text_same(theirs, ours))
        return round_agree(round, name);
    if (leaves && !they_moved && (theirs || !refs_collide(round->now[REAL], name))) {
        undo_note_ref(round->sync->undo, round->repository->folders[REAL], name, theirs, ours);
        if (set_ref(round, REAL, name, ours))
            round_agree(round, name);
        else
            keep_back(round, name);
        return;
    }
    /* What stays in the session is not overwritten while it may yet come out. */
    if (!leaves && ours && round_has_changed(round, OWN, name) && (!they_moved || list_has(&round->blocked, "")))
        return;
    if (leaves && !keep_apart(round, name, ours))
        return keep_back(round, name);
    if (theirs && !ours && refs_collide(round->now[OWN], name))
        round->is_unfinished = true;
    else if (set_ref(round, OWN, name, theirs))
        round_agree(round, name);
}

/* The person's lines, and then those that only the session has. */
static void merge_logs(const char *real, const json_t *ours, struct buffer *merged)
{
    AUTO(json_t) *seen = map_new();
    AUTO_LIST lines = {0};
    if (disk_read(real, LIMIT_GIT_FILE_BYTES, merged))
        list_split(&lines, buffer_text(merged), '\n');
    size_t their_count = lines.count;
    list_split(&lines, json_string_value(ours), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (i < their_count)
            map_set(seen, lines.items[i], "");
        else if (!json_object_get(seen, lines.items[i]))
            buffer_printf(merged, "%s\n", lines.items[i]);
}

static bool put_file(struct round *round, enum side side, const char *name, const char *content, size_t length)
{
    AUTO_FREE char *path = round_path(round, side, name);
    AUTO_FREE char *before =
        json_object_get(round->now[side], name) ? text_copy(member_text(round->now[side], name)) : NULL;
    {
        AUTO_LOCK(lock);
        if (!lock_take(path, &lock))
            return round_postpone(round, name, NULL);
        round_look_again(round, side, name);
        if (side == REAL)
            round_note_file(round, name, content, length);
        errno = EAGAIN;
        if (!text_same(before, member_text(round->now[side], name)) || !lock_commit(&lock, content, length, NULL))
            return round_postpone(round, name, NULL);
    }
    if (!content)
        disk_prune(path, round->repository->folders[side]);
    round_look_again(round, side, name);
    return true;
}

static void flow_in(struct round *round, const char *name)
{
    AUTO_FREE char *real = round_path(round, REAL, name);
    AUTO_FREE char *own = round_path(round, OWN, name);
    struct stat status = disk_status(real);
    bool is_file = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    if (is_file && (uint64_t)status.st_size > LIMIT_GIT_FILE_BYTES)
        sync_tell(round->sync, "left-out", real, "is larger than %zu MiB, so the session does not see it",
                  LIMIT_GIT_FILE_BYTES / MIB);
    bool is_shown = is_file && (uint64_t)status.st_size <= LIMIT_GIT_FILE_BYTES && !round_is_hidden(round, name);
    if (round->repository->is_orphan)
        return;
    if (!is_shown || S_ISDIR(disk_status(own).st_mode))
        disk_remove(own);
    if (!is_shown)
        disk_prune(own, round->repository->folders[OWN]);
    if (is_shown && !disk_copy(real, own) && errno != ENOENT && errno != EACCES)
        return (void)round_postpone(round, name, NULL);
    round_look_again(round, OWN, name);
    round_agree(round, name);
}

void flow_file(struct round *round, const char *name)
{
    const json_t *ours = json_object_get(round->outgoing, name);
    bool they_changed = round_has_changed(round, REAL, name);
    AUTO_FREE char *real = round_path(round, REAL, name);
    AUTO_BUFFER merged = {0};
    if (ours && !they_changed) {
        if (put_file(round, REAL, name, json_string_value(ours), json_string_length(ours)))
            round_agree(round, name);
    } else if (json_is_string(ours) && git_kind_of(name) == GIT_LOG) {
        merge_logs(real, ours, &merged);
        if (put_file(round, REAL, name, buffer_text(&merged), merged.length))
            flow_in(round, name);
    } else if (they_changed && !list_has(&round->blocked, "")) {
        flow_in(round, name);
    }
}
