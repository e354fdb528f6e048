/* Puts back what a session changed. Nothing is replaced before a copy of it is kept. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/store.h"
#include "workspace/undo/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static const char *relative(const struct reverting *work, const char *path)
{
    return path + (path_within(path, work->scope->workspace) ? strlen(work->scope->workspace) + 1 : 0);
}

void revert_leave(struct reverting *work, const char *path, const char *reason)
{
    say("left %s: %s", relative(work, path),
        reason            ? reason
        : errno == EEXIST ? "a git holds its lock"
                          : strerror(errno));
    work->may_retry |= !reason;
    work->left++;
}

bool revert_keep(const struct reverting *work, const char *path)
{
    AUTO_FREE char *copy = path_join(work->kept, relative(work, path) + (*relative(work, path) == '/'));
    return disk_copy_tree(path, copy);
}

/* A folder where a file was has been emptied by now, unless it holds something that was never recorded. */
static bool put_back(const struct reverting *work, const struct undo_change *change)
{
    const char *path = change->path;
    mode_t mode = disk_status(path).st_mode;
    if (mode && !revert_keep(work, path))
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

static bool has_lost_large_file(const struct reverting *work)
{
    FOR_EACH_NOTE (work->view->notes, NOTE_LOST, key, path, identity)
        if (json_object_get(work->view->changes, path))
            return true;
    return false;
}

static void revert_file(struct reverting *work, const struct undo_change *change)
{
    const char *path = change->path;
    bool is_named = list_has(work->paths, path);
    AUTO_FREE char *blob = change->before ? store_blob(ENCLOSED_STORE, change->before) : NULL;
    if (!json_object_get(work->view->changes, path) || snapshot_matches(path, change->before)) {
        json_object_del(work->view->changes, path);
    } else if (change->is_persons && !is_named) {
        list_add(&work->theirs, relative(work, path));
    } else if (!is_named && !snapshot_matches(path, change->after)) {
        revert_leave(work, path, "you have changed it since; name it to put it back all the same");
    } else if (!is_named && !blob && strstr(change->after, " large:") && has_lost_large_file(work)) {
        revert_leave(work, path, "it may be the only copy of a file that was not recorded; name it to remove it");
    } else if (blob && !disk_status(blob).st_mode) {
        revert_leave(work, path,
                     strstr(change->before, " git:") ? "git no longer has its content"
                                                     : "it was not recorded, being too large, hidden or ignored");
    } else if (!put_back(work, change)) {
        revert_leave(work, path, NULL);
    } else {
        json_object_del(work->view->changes, path);
        work->files++;
    }
}

struct search {
    const char *workspace;
    json_t *lost;  /* an inode's number: the path where that was */
    json_t *found; /* such a path: where its inode is now */
};

static bool find_lost(void *context, const struct walk_entry *entry)
{
    const struct search *search = context;
    AUTO_FREE char *inode = text_format("%llu", (unsigned long long)entry->place.status.st_ino);
    AUTO_FREE char *path = member_text(search->lost, inode) ? path_join(search->workspace, entry->path) : NULL;
    if (path)
        map_set(search->found, member_text(search->lost, inode), path);
    return !text_equal(entry->place.name, ".git");
}

static bool move(const char *from, const char *to)
{
    AUTO_FREE char *folder = path_parent(to);
    AUTO_PLACE(source);
    AUTO_PLACE(target);
    return disk_make_folders(folder) && disk_find(from, &source) && disk_find(to, &target) &&
           renameat2(source.folder, source.name, target.folder, target.name, RENAME_NOREPLACE) == 0;
}

static void move_back(struct reverting *work, const char *from, const char *to)
{
    struct undo_view *view = work->view;
    if (!move(from, to))
        return say("left %s, which was %s: %s", relative(work, from), relative(work, to), strerror(errno));
    disk_prune(from, work->scope->workspace);
    json_object_del(view->changes, to);
    for (size_t i = 0; i < view->count; i++) {
        struct undo_change *change = &view->items[i];
        if (!path_within(change->path, from))
            continue;
        free(TAKE(change->after));
        if (!change->before || text_ends(change->before, " unrecorded"))
            json_object_del(view->changes, change->path);
    }
    note_set(view->notes, NOTE_LOST, to, NULL);
    work->files++;
}

/* What has no copy may only have been moved. */
static void move_lost_back(struct reverting *work)
{
    AUTO(json_t) *lost = map_new();
    AUTO(json_t) *found = map_new();
    FOR_EACH_NOTE (work->view->notes, NOTE_LOST, key, path, identity)
        json_object_setn_new_nocheck(lost, identity, strcspn(identity, " "), json_string_nocheck(path));
    if (json_object_size(lost))
        disk_walk(work->scope->workspace, find_lost, &(struct search){work->scope->workspace, lost, found});
    const char *path;
    json_t *value;
    json_object_foreach (found, path, value) {
        const char *now = json_string_value(value);
        AUTO_FREE char *identity = disk_identity(now);
        if (text_equal(identity, note_get(work->view->notes, NOTE_LOST, path)) &&
            (paths_select(work->paths, path) || paths_select(work->paths, now)))
            move_back(work, now, path);
    }
    AUTO_LIST gone = {0};
    FOR_EACH_NOTE (work->view->notes, NOTE_LOST, key, name, identity)
        if (paths_select(work->paths, name) && !json_object_get(work->view->changes, name))
            list_add(&gone, relative(work, name));
    AUTO_FREE char *some = list_name_some(&gone);
    if (gone.count)
        say("git ignores these, so they were not recorded and cannot be brought back: %s", some);
}

/* The deepest first, since a mode may close a folder. */
static void restore_folder_modes(const struct reverting *work, const struct list *missing)
{
    for (size_t i = missing->count; i-- > 0;) {
        const char *mode = note_get(work->view->notes, NOTE_FOLDER, missing->items[i]);
        AUTO_PLACE(place);
        if (disk_find(missing->items[i], &place) && S_ISDIR(place.status.st_mode))
            (void)!place_set_mode(&place, version_mode(mode) & ALLPERMS);
    }
}

static void save_rest(struct reverting *work)
{
    struct undo_view *view = work->view;
    AUTO_FREE char *notes = undo_path(view->id, "notes");
    AUTO_FREE char *changes = undo_path(view->id, "changes");
    if (!work->paths->count && !work->may_retry)
        note_set(view->notes, NOTE_UNDONE, "", "");
    if (!map_save(changes, view->changes) || !map_save(notes, view->notes))
        revert_leave(work, notes, NULL);
}

size_t undo_revert(const struct undo_scope *scope, struct undo_view *view, const struct list *paths,
                   const char *host_store)
{
    AUTO_FREE char *kept = store_name_kept(ENCLOSED_STORE);
    AUTO_LIST sessions = {0};
    AUTO_LIST missing = {0};
    disk_names(ENCLOSED_STORE "/sessions", &sessions);
    struct reverting work = {scope, view, paths, kept, sessions.count};
    FOR_EACH_NOTE (view->notes, NOTE_FOLDER, key, folder, mode)
        if (!S_ISDIR(disk_status(folder).st_mode))
            list_add(&missing, folder);
    undo_view_fetch(view, paths, false);
    move_lost_back(&work);
    /* New files first, deepest first: they may be in the way. */
    for (int restores = 0; restores <= 1; restores++)
        for (size_t i = view->count; i-- > 0;)
            if (!!view->items[i].before == restores && paths_select(paths, view->items[i].path))
                revert_file(&work, &view->items[i]);
    restore_folder_modes(&work, &missing);
    AUTO_FREE char *theirs = list_name_some(&work.theirs);
    if (work.theirs.count)
        say("left what was last changed outside the session; name a file to put it back all the same: %s", theirs);
    list_free(&work.theirs);
    if (!paths->count)
        revert_git(&work);
    if (!view->is_running)
        save_rest(&work);
    say("put back %zu files and %zu refs", work.files, work.refs);
    if (disk_status(kept).st_mode)
        say("what that replaced is in %s%s", host_store, kept + strlen(ENCLOSED_STORE));
    return work.left;
}
