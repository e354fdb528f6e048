/* Puts back refs, indexes, configs and the state of operations. */
#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/git/allowed.h"
#include "workspace/git/locate.h"
#include "workspace/git/lock.h"
#include "workspace/git/refs.h"
#include "workspace/git/settings.h"
#include "workspace/store.h"
#include "workspace/undo/snapshot.h"

#include <string.h>

#define MOVED_ON "you have committed or switched there since"

struct git_reverting {
    struct reverting *work;
    bool has_kept_commits;
    json_t *
        busy; /* as a set of paths: the git folder, HEAD and branch of each working tree where the person has gone on */
};

static void find_busy(const struct git_reverting *git)
{
    FOR_EACH_NOTE (git->work->view->notes, NOTE_HEAD, key, folder, noted) {
        AUTO_FREE char *now = record_head_of(folder);
        if (text_equal(now, noted))
            continue;
        AUTO_FREE char *value = pair_first(now);
        AUTO_FREE char *common = git_common_of(folder);
        AUTO_FREE char *head = path_join(folder, "HEAD");
        AUTO_FREE char *branch = path_join(common, ref_target(value) ? ref_target(value) : "-");
        map_set(git->busy, folder, "");
        map_set(git->busy, head, "");
        map_set(git->busy, branch, "");
    }
}

/* The person's `git gc` may have pruned them. */
static bool has_objects(const char *git_folder, const struct buffer *names)
{
    AUTO_FREE char *objects = path_join(git_folder, "objects");
    AUTO_BUFFER answer = {0};
    struct git_call call = {{objects}, .input = names, .output = &answer};
    struct error ignored;
    settings_read_format(git_folder, &call.format);
    return !names->length || call.format.is_partial ||
           (GIT(&call, &ignored, "cat-file", "--batch-check", "--buffer") && !strstr(buffer_text(&answer), " missing"));
}

static bool keep_commit(struct git_reverting *git, const struct undo_ref *ref)
{
    if (!ref->after || !git_is_object_name(ref->after))
        return true;
    AUTO_FREE char *kept = text_format(KEPT_REFS "undone/%s-%.8s",
                                       ref->name + (text_starts(ref->name, "refs/") ? strlen("refs/") : 0), ref->after);
    git->has_kept_commits = true;
    return ref_update(ref->folder, kept, NULL, ref->after) || errno == EAGAIN;
}

static void revert_ref(void *context, const struct undo_ref *ref)
{
    struct git_reverting *git = context;
    struct reverting *work = git->work;
    AUTO_FREE char *path = path_join(ref->folder, ref->name);
    AUTO_FREE char *log = text_format("%s/logs/%s", ref->folder, ref->name);
    AUTO_FREE char *present = ref_read(ref->folder, ref->name);
    AUTO_BUFFER commit = {0};
    if (ref->before && git_is_object_name(ref->before))
        buffer_printf(&commit, "%s\n", ref->before);
    /* A new submodule or worktree keeps its HEAD, without which git would call it damaged. */
    if (!disk_has(ref->folder, "HEAD") ||
        (!ref->before && text_equal(ref->name + git_worktree_length(ref->name), "HEAD")) ||
        text_same(present, ref->before))
        return (void)json_object_del(work->view->notes, ref->key);
    if (!text_same(present, ref->after))
        return revert_leave(work, path, "you have moved it since");
    if (json_object_get(git->busy, path))
        return revert_leave(work, path, MOVED_ON);
    if (!has_objects(ref->folder, &commit))
        return revert_leave(work, path, "git no longer has its earlier commit");
    if (!keep_commit(git, ref) || !ref_update(ref->folder, ref->name, ref->after, ref->before))
        return revert_leave(work, path, NULL);
    /* The log of that one is the list of stashes, which is put back as a file. */
    if (!text_equal(ref->name, "refs/stash") && !ref->before)
        disk_remove(log);
    else if (!text_equal(ref->name, "refs/stash") && commit.length)
        ref_log(ref->folder, ref->name, ref->after, ref->before, "sharness-ai undo");
    work->refs++;
    json_object_del(work->view->notes, ref->key);
}

/* What the person has staged since stays staged. Returns whether it is done. */
static bool revert_index(struct reverting *work, const char *path, const char *pair)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *common = git_common_of(folder);
    AUTO_FREE char *objects = path_join(common, "objects");
    AUTO_FREE char *first = pair_first(pair);
    AUTO_FREE char *second = pair_second(pair);
    struct git_format format = {objects};
    AUTO_INDEX(before);
    AUTO_INDEX(after);
    AUTO_INDEX(now);
    AUTO_INDEX(merged);
    AUTO_LIST clashes = {0};
    AUTO_BUFFER file = {0};
    AUTO_BUFFER blobs = {0};
    AUTO_LOCK(lock);
    struct error ignored;
    if (!disk_has(folder, "HEAD"))
        return true;
    settings_read_format(common, &format);
    if (!lock_take(path, &lock) || (disk_status(path).st_mode && !revert_keep(work, path)))
        return revert_leave(work, path, NULL), false;
    if (!notes_load_index(first, path, &format, &before) || !notes_load_index(second, path, &format, &after) ||
        !index_load(path, folder, &format, &now, &ignored))
        return revert_leave(work, path, "it or its copy is damaged"), false;
    index_merge(&after, &now, &before, &merged, &clashes);
    for (size_t i = 0; i < merged.count; i++) {
        const struct index_entry *entry = &merged.entries[i], *present = index_find(&now, entry->path);
        if ((present && index_entry_equal(entry, present)) || entry->mode == INDEX_GITLINK ||
            entry->flags & INDEX_INTENT_TO_ADD)
            continue;
        AUTO_FREE char *name = index_object_name(entry, format.is_sha256);
        buffer_printf(&blobs, "%s\n", name);
    }
    if (!has_objects(common, &blobs))
        return revert_leave(work, path, "git no longer has all that was staged in it"), false;
    index_write(&merged, format.is_sha256, &file);
    /* So old a time makes git compare each file's content once. */
    return lock_commit(&lock, file.data, file.length, &(struct timespec){1}) || (revert_leave(work, path, NULL), false);
}

/* Returns whether it is done. */
static bool revert_other_file(const struct git_reverting *git, const char *path, const char *pair)
{
    struct reverting *work = git->work;
    AUTO_FREE char *before = pair_first(pair);
    AUTO_FREE char *after = pair_second(pair);
    AUTO_FREE char *present = version_of(path);
    if (text_same(version_digest(present), version_digest(before)))
        return true;
    if (!notes_is_lasting(path) && (!text_same(version_digest(present), after) || set_covers(git->busy, path)))
        return true;
    if (!text_same(version_digest(present), after))
        return revert_leave(work, path, "you have changed it too; `changes` shows what it held"), false;
    /* All of a new worktree's folder goes with the file that names its tree. */
    AUTO_FREE char *target = !before && glob_path("**/worktrees/*/gitdir", path) ? path_parent(path) : text_copy(path);
    if ((present && !revert_keep(work, target)) ||
        !(before ? store_restore(ENCLOSED_STORE, before, target) : disk_remove(target)))
        return revert_leave(work, path, NULL), false;
    if (!before)
        disk_prune(target, "");
    return true;
}

static void revert_other_files(const struct git_reverting *git, bool takes_removed)
{
    json_t *notes = git->work->view->notes;
    FOR_EACH_NOTE (notes, NOTE_FILE, key, path, pair)
        if (text_ends(pair, "\t") == takes_removed && revert_other_file(git, path, pair))
            json_object_del(notes, key);
}

void revert_git(struct reverting *work)
{
    json_t *notes = work->view->notes;
    AUTO(json_t) *busy = map_new();
    struct git_reverting git = {work, .busy = busy};
    find_busy(&git);
    /* A removed worktree's folder may hold refs. */
    revert_other_files(&git, true);
    undo_view_refs(work->view, revert_ref, &git);
    FOR_EACH_NOTE (notes, NOTE_INDEX, key, path, pair) {
        AUTO_FREE char *folder = path_parent(path);
        /* An index belongs with its branch. */
        if (json_object_get(busy, folder))
            revert_leave(work, path, MOVED_ON);
        else if (!work->may_retry && revert_index(work, path, pair))
            json_object_del(notes, key);
    }
    revert_other_files(&git, false);
    if (git.has_kept_commits)
        say("the session's commits are kept under " KEPT_REFS "undone/");
    /* For another try, what this has moved is not the person's doing. */
    FOR_EACH_NOTE (notes, NOTE_HEAD, key, folder, noted) {
        AUTO_FREE char *now = json_object_get(busy, folder) ? text_copy(noted) : record_head_of(folder);
        json_object_iter_set_new(notes, json_object_key_to_iter(key), json_string_nocheck(now));
    }
}
