/* Whatever the person's git could take for a git folder, and that has no private one. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/git/locate.h"
#include "workspace/store.h"
#include "workspace/sync/sync.h"

#include <string.h>

/* Each private folder costs a launch some milliseconds. */
enum { MOST_ADOPTED = 200 };

void strays_suspect(struct sync *sync, const char *path)
{
    if (!json_object_get(sync->suspects, path))
        map_set(sync->suspects, path, "");
}

struct verdict {
    bool is_done;    /* it needs no further look */
    bool is_wanting; /* something in it is yet to be taken */
};

static bool lies_in_git_folder(const struct sync *sync, const char *path)
{
    for (void *at = json_object_iter(sync->in_place); at; at = json_object_iter_next(sync->in_place, at))
        if (path_within(path, json_object_iter_key(at)))
            return true;
    return repositories_include(sync, path);
}

static bool is_sessions(const struct sync *sync, const char *path)
{
    return sync->has_looked ? sync->is_active : recovery_doubts(sync, path);
}

static void adopt(struct sync *sync, const char *folder)
{
    struct error error;
    if (json_object_size(sync->adopted) >= MOST_ADOPTED)
        map_set(sync->in_place, folder, "1");
    else if (!repositories_adopt(sync, folder, &error))
        sync_fail(sync, &error);
    if (sync->has_looked)
        news_ask_about(sync, folder, COMPANY_NONE);
}

static struct verdict judge_folder(struct sync *sync, const char *path, bool is_due)
{
    AUTO_FREE char *identity = disk_identity(path);
    /* The person has moved it, since no session can. */
    bool was_adopted = identity && json_object_get(sync->adopted, identity);
    if (!was_adopted && is_sessions(sync, path))
        map_set(sync->in_place, path, "1");
    else if (is_due || repositories_can_adopt(path))
        adopt(sync, path);
    else
        return (struct verdict){0};
    return (struct verdict){.is_done = true};
}

/* Each git folder that is known is checked as a whole, and its submodules and worktrees with it. */
static bool is_known_target(const struct sync *sync, const char *target)
{
    AUTO_FREE char *parent = path_parent(target);
    AUTO_FREE char *above = path_parent(parent);
    if (!disk_has(target, "HEAD"))
        return false;
    if (repositories_find(sync, target) ||
        (text_equal(path_name(parent), "worktrees") && repositories_find(sync, above)))
        return true;
    for (void *at = json_object_iter(sync->in_place); at; at = json_object_iter_next(sync->in_place, at)) {
        const char *folder = json_object_iter_key(at),
                   *name = path_within(target, folder) ? target + strlen(folder) : "-";
        if (!*name || text_starts(name, "/modules/") || text_starts(name, "/worktrees/"))
            return true;
    }
    return false;
}

/* The watcher may have met it while it was still empty, and must protect what that config names in this tree. */
static void note_pointer(struct sync *sync, const char *path, const char *target, enum company company)
{
    if (text_same(target, member_text(sync->pointers, path)))
        return;
    repositories_mark(sync, NULL);
    if (sync->has_looked)
        news_ask_about(sync, path, company);
    map_set(sync->pointers, path, target);
}

static void trust_pointer(struct sync *sync, const char *path, const char *stamp)
{
    AUTO_FREE char *target = git_follow(path, "gitdir: ");
    AUTO_FREE char *version = store_keep(ENCLOSED_STORE, path);
    map_set(sync->theirs, path, version);
    map_set(sync->checked, path, stamp);
    note_pointer(sync, path, target, sync->is_active ? COMPANY_BACKGROUND : COMPANY_NONE);
    sync->has_new_baseline = true;
}

/* A file or a link. The session's must lead to a git folder that is known, for as long as it is there. */
static struct verdict judge_pointer(struct sync *sync, const char *path, const struct stat *status, bool is_patient)
{
    AUTO_FREE char *stamp = status_stamp(status);
    if (text_equal(stamp, member_text(sync->checked, path)))
        return (struct verdict){0};
    AUTO_FREE char *top = path_parent(path);
    AUTO_FREE char *version = version_of(path);
    const char *theirs = member_text(sync->theirs, path);
    bool is_theirs = !json_object_get(sync->tops, top) && !is_sessions(sync, path);
    if (is_theirs && sync->has_looked && presence_of_others(sync, PRESENCE_ACTIVE))
        return (struct verdict){0};
    if (status->st_nlink > 1 && !is_theirs && !is_patient && disk_copy(path, path))
        return (struct verdict){.is_wanting = true};
    if (is_theirs || text_equal(version, theirs) || shelf_has(ENCLOSED_STORE, "approved", path, version, sync->began))
        return trust_pointer(sync, path, stamp), (struct verdict){0};
    AUTO_FREE char *target = git_follow(path, "gitdir: ");
    if (!theirs)
        map_set(sync->tops, top, "");
    if (target && is_known_target(sync, target))
        return note_pointer(sync, path, target, COMPANY_BACKGROUND), (struct verdict){0};
    return (struct verdict){.is_wanting = is_patient || !holds_take(sync, path, theirs)};
}

static bool is_newer_than_session(const struct sync *sync, const char *folder)
{
    AUTO_PLACE(place);
    return disk_find(folder, &place) && !time_is_before(place_birth(&place), sync->began);
}

/* With `objects` and `refs` beside it, a HEAD makes any folder a git folder. A checkout could bring those later. */
static bool could_be_head(const char *path, const char *folder)
{
    int parts = disk_has(folder, "objects") + disk_has(folder, "refs");
    AUTO_BUFFER start = {0};
    bool names_ref = !disk_read(path, PATH_MAX, &start) || text_starts(buffer_text(&start), "ref:") ||
                     strspn(buffer_text(&start), "0123456789abcdefABCDEF") >= 40;
    return parts == 2 || disk_has(folder, "commondir") || (names_ref && (parts || disk_has(folder, "config")));
}

static struct verdict judge_head(struct sync *sync, const char *path, bool is_patient)
{
    AUTO_FREE char *folder = path_parent(path);
    if (lies_in_git_folder(sync, folder))
        return (struct verdict){.is_done = repositories_include(sync, folder)};
    bool is_old =
        sync->has_looked ? time_is_before(disk_status(path).st_ctim, sync->began) : !recovery_doubts(sync, folder);
    bool is_whole = (disk_has(folder, "objects") && disk_has(folder, "refs")) || disk_has(folder, "commondir");
    /* The session may add the rest later. */
    if (!is_whole && (is_old || !could_be_head(path, folder)))
        return (struct verdict){0};
    AUTO_FREE char *identity = disk_identity(folder);
    bool is_theirs =
        sync->has_looked ? identity && json_object_get(sync->adopted, identity) : !recovery_doubts(sync, folder);
    /* A private folder would not hold the files that git tracks there. */
    if (is_theirs && !json_object_get(sync->theirs, path))
        adopt(sync, folder);
    else if (is_theirs || (!text_equal(folder, sync->workspace) && is_newer_than_session(sync, folder)))
        map_set(sync->in_place, folder, "1");
    else
        return (struct verdict){.is_wanting = is_patient || !holds_take(sync, path, NULL)};
    return (struct verdict){0};
}

static bool has_waited_less(const char *since, int patience_ms)
{
    return (since && *since ? clock_ms() - strtoll(since, NULL, 10) : 0) < patience_ms;
}

static void note_wanting(json_t *map, const char *path, bool is_wanting)
{
    AUTO_FREE char *now = text_format("%lld", (long long)clock_ms());
    if (!is_wanting || !json_string_length(json_object_get(map, path)))
        map_set(map, path, is_wanting ? now : "");
}

static void sweep_one(struct sync *sync, const char *path, int patience_ms, bool is_due)
{
    struct stat status = disk_status(path);
    bool is_patient = has_waited_less(member_text(sync->suspects, path), patience_ms);
    struct verdict verdict = {.is_done = true};
    if (!text_equal(path_name(path), ".git"))
        verdict = status.st_mode && !S_ISDIR(status.st_mode) ? judge_head(sync, path, is_patient) : verdict;
    else if (S_ISDIR(status.st_mode))
        verdict = lies_in_git_folder(sync, path) ? verdict : judge_folder(sync, path, is_due);
    else if (status.st_mode)
        verdict = judge_pointer(sync, path, &status, is_patient);
    note_wanting(sync->suspects, path, verdict.is_wanting);
    if (verdict.is_done)
        map_set(sync->suspects, path, NULL);
}

static void sweep_in_place(struct sync *sync, int patience_ms)
{
    AUTO_LIST folders = {0};
    map_keys(sync->in_place, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i], *mark = member_text(sync->in_place, folder);
        if (!S_ISDIR(disk_status(folder).st_mode)) {
            map_set(sync->in_place, folder, NULL);
            map_set(sync->waiting, folder, NULL);
        } else if (*mark) {
            bool is_settled =
                in_place_sweep(sync, folder, has_waited_less(member_text(sync->waiting, folder), patience_ms));
            note_wanting(sync->waiting, folder, !is_settled);
            map_set(sync->in_place, folder, is_settled ? "" : "1");
        }
    }
}

void strays_sweep(struct sync *sync, int patience_ms, bool is_due)
{
    AUTO_LIST paths = {0};
    map_keys(sync->suspects, &paths);
    /* In this order, since each kind may lie in the one before, or lead to it. */
    enum { FOLDERS, HEADS, POINTERS };
    for (int kind = FOLDERS; kind <= POINTERS; kind++) {
        for (size_t i = 0; i < paths.count; i++) {
            const char *path = paths.items[i];
            if (json_object_get(sync->suspects, path) &&
                kind == (!text_equal(path_name(path), ".git")                      ? HEADS
                         : kind == POINTERS || !S_ISDIR(disk_status(path).st_mode) ? POINTERS
                                                                                   : FOLDERS))
                sweep_one(sync, path, patience_ms, is_due);
        }
        if (kind == HEADS)
            sweep_in_place(sync, patience_ms);
    }
}

void strays_take_link(struct sync *sync, const char *path, struct timespec since)
{
    AUTO_PLACE(place);
    AUTO_FREE char *version = version_of(path);
    if (disk_find(path, &place) && link_may_enter_home(&place) && !time_is_before(place.status.st_ctim, since) &&
        !shelf_has(ENCLOSED_STORE, "approved", path, version, sync->began))
        holds_take(sync, path, NULL);
}

struct digging {
    struct sync *sync;
    const char *folder;
    struct list *pointers;
};

static bool dig(void *context, const struct walk_entry *entry)
{
    const struct digging *digging = context;
    bool is_folder = S_ISDIR(entry->place.status.st_mode), is_git = text_equal(entry->place.name, ".git");
    bool is_trap = S_ISLNK(entry->place.status.st_mode) && link_may_enter_home(&entry->place);
    if (!is_git && !is_trap && (is_folder || !text_equal(entry->place.name, "HEAD")))
        return is_folder;
    AUTO_FREE char *path = path_join(digging->folder, entry->path);
    AUTO_FREE char *parent = path_parent(path);
    if (is_trap)
        strays_take_link(digging->sync, path, digging->sync->buried_since);
    else if (is_git && !is_folder)
        list_add(digging->pointers, path);
    else if (is_git || could_be_head(path, parent))
        map_set(digging->sync->in_place, is_git ? path : parent, "1");
    return false;
}

void strays_sweep_dependencies(struct sync *sync, struct timespec since)
{
    AUTO_LIST pointers = {0};
    sync->buried_since = since;
    for (void *at = json_object_iter(sync->dependencies); at; at = json_object_iter_next(sync->dependencies, at))
        disk_walk(json_object_iter_key(at), dig, &(struct digging){sync, json_object_iter_key(at), &pointers});
    sweep_in_place(sync, 0);
    sync->buried_since = (struct timespec){0};
    for (size_t i = 0; i < pointers.count; i++) {
        AUTO_FREE char *target = git_follow(pointers.items[i], "gitdir: ");
        struct timespec changed = disk_status(pointers.items[i]).st_ctim;
        if (!time_is_before(changed, since) && undo_may_have_written(sync->undo, changed) &&
            !(target && is_known_target(sync, target)))
            holds_take(sync, pointers.items[i], NULL);
    }
}

char *strays_original_of(const struct sync *sync, const char *path, bool *is_sessions_tree, bool *is_gone)
{
    AUTO_FREE char *pointer = text_format("%s/.git", path);
    for (const char *slash = strrchr(path, '/'); slash && (size_t)(slash - path) > strlen(sync->workspace);
         slash = memrchr(path, '/', (size_t)(slash - path))) {
        memcpy(pointer + (slash - path), "/.git", sizeof "/.git");
        if (!json_object_get(sync->pointers, pointer))
            continue;
        AUTO_FREE char *top = path_parent(pointer);
        *is_sessions_tree = json_object_get(sync->tops, top);
        *is_gone = !disk_status(pointer).st_mode;
        return text_format("%s%s", sync->workspace, slash);
    }
    return NULL;
}
