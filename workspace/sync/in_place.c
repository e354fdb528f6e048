/* A git folder that a session writes directly. Each file that has changed must be inert, or it is held. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/git/allowed.h"
#include "workspace/git/index.h"
#include "workspace/git/refs.h"
#include "workspace/git/settings.h"
#include "workspace/store.h"
#include "workspace/sync/flow.h"

#include <string.h>

struct sweep {
    struct sync *sync;
    const char *folder;
    bool is_patient, is_settled;
};

/* `git worktree remove` deletes the folder that this names. */
bool in_place_allows_gitdir(const struct sync *sync, const char *content)
{
    AUTO_FREE char *path = text_slice(content, strcspn(content, "\n"));
    AUTO_FREE char *top = path_parent(path);
    return path_is_normal(path) && text_ends(path, "/.git") && path_within(top, sync->workspace) &&
           !text_equal(top, sync->workspace) && !path_in_git(sync_relative(sync, top));
}

static bool has_head(const void *folder, const char *inner)
{
    AUTO_FREE char *path = path_join(folder, inner);
    return disk_has(path, "HEAD");
}

/* The person's git looks into each submodule that the index names, also where the watcher does not. */
static bool is_safe_index(const char *path, const char *git_folder)
{
    AUTO_FREE char *objects = path_join(git_folder, "objects");
    AUTO_FREE char *folder = path_parent(path);
    struct git_format format = {objects};
    AUTO_INDEX(index);
    struct error ignored;
    settings_read_format(git_folder, &format);
    if (!index_load(path, folder, &format, &index, &ignored) || !index_is_safe(&index))
        return false;
    for (size_t i = 0; i < index.count; i++)
        if (index.entries[i].mode == INDEX_GITLINK && path_in_dependency(index.entries[i].path))
            return false;
    return true;
}

/* Returns whether all of it is inert. If not, `version` becomes that of a config with only the inert keys. */
static bool is_inert_config(const struct buffer *content, char **version)
{
    AUTO_BUFFER kept = {0};
    if (settings_keep_inert(content, &kept))
        return true;
    AUTO_FREE char *scratch = git_scratch("config");
    *version = disk_write(scratch, buffer_text(&kept), kept.length, 0644) ? store_keep(ENCLOSED_STORE, scratch) : NULL;
    return false;
}

static bool is_inert(struct sync *sync, const char *path, const char *name, mode_t mode, char **replacement)
{
    enum git_need need = git_file_need(name, mode);
    AUTO_FREE char *git_folder = text_slice(path, strlen(path) - strlen(name) - 1);
    AUTO_BUFFER content = {0};
    if (need == GIT_NEEDS_INDEX)
        return is_safe_index(path, git_folder);
    if (need == GIT_NEEDS_NOTHING || need == GIT_NEEDS_TO_GO || !disk_read(path, LIMIT_GIT_FILE_BYTES, &content))
        return need == GIT_NEEDS_NOTHING;
    if (need == GIT_NEEDS_CONFIG)
        return is_inert_config(&content, replacement);
    return git_content_is_inert(name, buffer_text(&content), content.length) &&
           (!glob_path("worktrees/*/gitdir", name) || in_place_allows_gitdir(sync, buffer_text(&content)));
}

/* A clone of a private folder borrows what that borrows, by a path that only the session has. */
static bool stop_borrowing(const struct sync *sync, const char *path)
{
    AUTO_FREE char *objects = text_slice(path, strlen(path) - strlen("/info/alternates"));
    AUTO_FREE char *git_folder = path_parent(objects);
    AUTO_FREE char *shallow = path_join(git_folder, "shallow");
    AUTO(json_t) *refs = refs_read(git_folder);
    AUTO_BUFFER revisions = {0};
    for (void *at = json_object_iter(refs); at; at = json_object_iter_next(refs, at))
        if (git_is_object_name(json_string_value(json_object_iter_value(at))))
            buffer_printf(&revisions, "%s\n", json_string_value(json_object_iter_value(at)));
    struct git_format format = {objects, .shallow = shallow};
    struct error ignored;
    settings_read_format(git_folder, &format);
    return refs && objects_fetch(&(struct object_route){format, format, sync->folder}, &revisions, &ignored) &&
           disk_remove(path);
}

static void check_file(struct sweep *sweep, const char *path, const char *name, const struct stat *status)
{
    struct sync *sync = sweep->sync;
    AUTO_FREE char *stamp = status_stamp(status);
    AUTO_FREE char *replacement = NULL;
    bool is_buried = sync->buried_since.tv_sec && path_in_dependency(sync_relative(sync, path));
    if (text_equal(stamp, member_text(sync->checked, path)) || holds_guard(sync, path) ||
        (is_buried &&
         (time_is_before(status->st_ctim, sync->buried_since) || !undo_may_have_written(sync->undo, status->st_ctim))))
        return;
    if (is_inert(sync, path, name, status->st_mode, &replacement)) {
        /* Git rewrites some files in place, and so would rewrite what has another name. */
        if (status->st_nlink > 1 && !git_is_object_file(name) && sync->has_looked && !sweep->is_patient)
            sweep->is_settled &= disk_copy(path, path);
        else if (disk_is_settled(status) && status->st_nlink == 1)
            map_set(sync->checked, path, stamp);
        return;
    }
    /* Nothing else of a session's can write in a `.git`. */
    bool is_theirs = !is_buried && (!sync->has_looked || path_in_git(sync_relative(sync, path))) &&
                     !sync_may_have_changed(sync, status);
    AUTO_FREE char *version = version_of(path);
    if (shelf_has(ENCLOSED_STORE, "approved", path, version, sync->began) ||
        (is_theirs && (!sync->has_looked || !presence_of_others(sync, PRESENCE_ACTIVE))))
        holds_know(sync, path);
    else
        sweep->is_settled &=
            !is_theirs && !sweep->is_patient &&
            ((text_equal(name, "objects/info/alternates") && S_ISREG(status->st_mode) && stop_borrowing(sync, path)) ||
             holds_take(sync, path, replacement));
}

static bool on_entry(void *context, const struct walk_entry *entry)
{
    struct sweep *sweep = context;
    struct place place = entry->place;
    AUTO_FREE char *path = path_join(sweep->folder, entry->path);
    if (S_ISDIR(place.status.st_mode))
        sweep->is_settled &= sync_watch(sweep->sync, &place, sweep->folder);
    else if (place_look(&place))
        check_file(sweep, path, git_name_within(entry->path, has_head, sweep->folder), &place.status);
    return true;
}

bool in_place_sweep(struct sync *sync, const char *folder, bool is_patient)
{
    struct sweep sweep = {sync, folder, is_patient};
    AUTO_PLACE(place);
    sweep.is_settled = disk_find(folder, &place) && sync_watch(sync, &place, folder);
    return disk_walk(folder, on_entry, &sweep) && sweep.is_settled;
}
