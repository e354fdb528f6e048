/* Puts back what a session changed. Nothing is replaced before a copy of it is kept. */
#include "base/path.h"
#include "base/process.h"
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

#include <fcntl.h>
#include <string.h>

struct reverting {
    const struct undo_scope *scope;
    struct undo_view *view;
    char *kept; /* a folder in the store */
    bool has_company;
    size_t files, refs, left;
};

static const char *relative(const struct reverting *work, const char *path)
{
    return path + (path_within(path, work->scope->workspace) ? strlen(work->scope->workspace) + 1 : 0);
}

static void leave(struct reverting *work, const char *path, const char *reason)
{
    say("left %s: %s", relative(work, path), reason);
    work->left++;
}

static bool keep(const struct reverting *work, const char *path)
{
    AUTO_FREE char *copy = path_join(work->kept, relative(work, path) + (*relative(work, path) == '/'));
    return disk_copy_tree(path, copy);
}

/* A folder where a file was has been emptied by now, unless it holds something that was never recorded. */
static bool put_back(const struct reverting *work, const struct undo_change *change)
{
    const char *path = change->path;
    mode_t mode = disk_status(path).st_mode;
    if (mode && !keep(work, path))
        return false;
    /* A session that is running must take it for the person's doing. */
    AUTO_FREE char *blob = change->before && work->has_company ? store_blob(ENCLOSED_STORE, change->before) : NULL;
    AUTO_CLOSE int content = blob ? disk_open(blob) : -1;
    AUTO_FREE char *digest = content < 0 ? NULL : disk_digest(content);
    AUTO_FREE char *version = digest ? text_format("%o %s", version_mode(change->before), digest) : NULL;
    if ((work->has_company && !shelf_add(ENCLOSED_STORE, "approved", path, version)) ||
        (S_ISDIR(mode) && !disk_remove(path)) || !store_restore(ENCLOSED_STORE, change->before, path))
        return false;
    if (!change->before)
        disk_prune(path, work->scope->workspace);
    return true;
}

static void revert_file(struct reverting *work, const struct undo_change *change, const struct list *paths)
{
    bool is_named = list_has(paths, change->path);
    AUTO_FREE char *blob = change->before ? store_blob(ENCLOSED_STORE, change->before) : NULL;
    if (snapshot_matches(change->path, change->before)) {
        json_object_del(work->view->changes, change->path);
    } else if (change->is_persons && !is_named) {
        say("left %s: it was last changed outside the session; name it to put it back all the same",
            relative(work, change->path));
    } else if (!is_named && !snapshot_matches(change->path, change->after)) {
        leave(work, change->path, "you have changed it since; name it to put it back all the same");
    } else if (blob && !disk_status(blob).st_mode) {
        leave(work, change->path,
              strstr(change->before, " git:") ? "git no longer has its content"
                                              : "it was not recorded, being too large, hidden or ignored");
    } else if (!put_back(work, change)) {
        leave(work, change->path, strerror(errno));
    } else {
        json_object_del(work->view->changes, change->path);
        work->files++;
    }
}

static void revert_ref(void *context, const struct undo_ref *ref)
{
    struct reverting *work = context;
    AUTO_FREE char *path = path_join(ref->folder, ref->name);
    AUTO_FREE char *log = text_format("%s/logs/%s", ref->folder, ref->name);
    const char *inner = ref->name + git_worktree_length(ref->name);
    /* A new submodule or worktree keeps its HEAD, without which git would call it damaged. */
    bool is_done = !disk_has(ref->folder, "HEAD") || (!ref->before && text_equal(inner, "HEAD"));
    AUTO_FREE char *kept =
        ref->after && git_is_object_name(ref->after)
            ? text_format(KEPT_REFS "undone/%s-%.8s",
                          ref->name + (text_starts(ref->name, "refs/") ? strlen("refs/") : 0), ref->after)
            : NULL;
    if (!is_done && (!kept || ref_update(ref->folder, kept, NULL, ref->after) || errno == EAGAIN) &&
        ref_update(ref->folder, ref->name, ref->after, ref->before)) {
        is_done = ++work->refs;
        if (!ref->before)
            disk_remove(log);
        else if (git_is_object_name(ref->before))
            ref_log(ref->folder, ref->name, ref->after, ref->before, "sharness-ai undo");
    }
    if (!is_done && errno == EAGAIN)
        is_done = ref_update(ref->folder, ref->name, ref->before, ref->before);
    if (is_done)
        json_object_del(work->view->notes, ref->key);
    else
        leave(work, path,
              errno == EAGAIN   ? "you have moved it since"
              : errno == EEXIST ? "a git holds its lock"
                                : strerror(errno));
}

static bool load_index(const char *version, const char *path, const struct git_format *format, struct index *index)
{
    AUTO_FREE char *blob = version ? store_blob(ENCLOSED_STORE, version) : NULL;
    AUTO_FREE char *folder = path_parent(path);
    struct error ignored;
    return !version || (disk_status(blob).st_mode && index_load(blob, folder, format, index, &ignored));
}

/* What the person has staged since stays staged. */
static bool revert_index(const struct reverting *work, const char *path, const char *pair)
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
    AUTO_LOCK(lock);
    struct error ignored;
    if (!disk_has(folder, "HEAD"))
        return true;
    settings_read_format(common, &format);
    if (!lock_take(path, &lock) || !load_index(first, path, &format, &before) ||
        !load_index(second, path, &format, &after) || !index_load(path, folder, &format, &now, &ignored) ||
        (disk_status(path).st_mode && !keep(work, path)))
        return false;
    index_merge(&after, &now, &before, &merged, &clashes);
    index_write(&merged, format.is_sha256, &file);
    /* So old a time makes git compare each file's content once. */
    return lock_commit(&lock, file.data, file.length, &(struct timespec){1});
}

static void revert_git(struct reverting *work)
{
    json_t *notes = work->view->notes, *pair;
    size_t left = work->left;
    const char *key;
    void *next;
    undo_view_refs(work->view, revert_ref, work);
    /* An index belongs with its branch. */
    json_object_foreach_safe (notes, next, key, pair) {
        if (!text_starts(key, NOTE_INDEX) || work->left != left)
            continue;
        const char *path = key + strlen(NOTE_INDEX);
        AUTO_FREE char *folder = path_parent(path);
        if (disk_has(folder, "MERGE_HEAD") || disk_has(folder, "rebase-merge") || disk_has(folder, "rebase-apply"))
            say("%s still has a merge or a rebase under way: `git merge --quit` or `git rebase --quit` forgets it",
                relative(work, folder));
        if (revert_index(work, path, json_string_value(pair)))
            json_object_del(notes, key);
        else
            leave(work, path, errno == EEXIST ? "a git holds its lock" : "it cannot be read or written");
    }
}

size_t undo_revert(const struct undo_scope *scope, struct undo_view *view, const struct list *paths,
                   const char *host_store)
{
    AUTO_FREE char *kept = store_name_kept(ENCLOSED_STORE);
    AUTO_LIST sessions = {0};
    disk_names(ENCLOSED_STORE "/sessions", &sessions);
    struct reverting work = {scope, view, kept, sessions.count};
    undo_view_fetch(view, paths, false);
    /* New files first, deepest first: they may be in the way. */
    for (int restores = 0; restores <= 1; restores++)
        for (size_t i = view->count; i-- > 0;)
            if (!!view->items[i].before == restores && paths_select(paths, view->items[i].path))
                revert_file(&work, &view->items[i], paths);
    if (!paths->count)
        revert_git(&work);
    AUTO_FREE char *notes = undo_path(view->id, "notes");
    AUTO_FREE char *changes = undo_path(view->id, "changes");
    if (!view->is_running && !map_save(changes, view->changes))
        leave(&work, changes, strerror(errno));
    if (!view->is_running && !map_save(notes, view->notes))
        leave(&work, notes, strerror(errno));
    say("put back %zu files and %zu refs", work.files, work.refs);
    if (disk_status(kept).st_mode)
        say("what that replaced is in %s%s", host_store, kept + strlen(ENCLOSED_STORE));
    if (work.refs)
        say("the session's commits are kept under " KEPT_REFS "undone/");
    return work.left;
}
