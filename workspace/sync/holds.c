/* Keeps the person's version at each protected path, and the session's in the store. */
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/git/locate.h"
#include "workspace/git/settings.h"
#include "workspace/store.h"
#include "workspace/sync/sync.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { MOST_RETURNS = 5, RETURN_MEMORY_MS = 60 * 1000, MOST_FROZEN = 1000 };

struct guard {
    char *path;
    bool is_protected;     /* else it was only taken, by the caller of holds_take */
    char *version;         /* the person's; or what was left in place of the one taken */
    char *stamp;           /* of the file when it was last seen to be that version */
    nlink_t links;         /* the same */
    char *frozen_in;       /* while it is frozen: the disk_identity of its folder */
    int64_t changed_ms;    /* when the session's change was first seen, or 0 */
    bool is_held, is_lent; /* this session has a version on the shelf; that is in place for now */
    bool is_stale;         /* that version is from before the person's last checkout, and git is not to see it */
    char *held;
    int returns;
    int64_t returned_ms;
};

static struct guard *find(const struct sync *sync, const char *path)
{
    const json_t *number = json_object_get(sync->guard_numbers, path);
    return number ? &sync->guards[json_integer_value(number)] : NULL;
}

/* It moves the others. */
static struct guard *find_or_add(struct sync *sync, const char *path)
{
    if (find(sync, path))
        return find(sync, path);
    json_object_set_new_nocheck(sync->guard_numbers, path, json_integer((json_int_t)sync->guard_count));
    sync->guards = array_grow(sync->guards, sync->guard_count, sizeof *sync->guards);
    sync->guards[sync->guard_count] = (struct guard){text_copy(path), .links = 1};
    return &sync->guards[sync->guard_count++];
}

static void replace_text(char **text, const char *value)
{
    char *copy = value ? text_copy(value) : NULL;
    free(*text);
    *text = copy;
}

bool holds_guard(const struct sync *sync, const char *path)
{
    return find(sync, path) && find(sync, path)->is_protected;
}

void holds_notice(struct sync *sync, const char *path)
{
    find_or_add(sync, path)->is_protected = true;
}

void holds_assume(struct sync *sync, const char *path, const char *version)
{
    struct guard *guard = find_or_add(sync, path);
    guard->is_protected = sync->has_new_baseline = true;
    guard->changed_ms = 0;
    replace_text(&guard->version, version);
    replace_text(&guard->stamp, NULL);
    replace_text(&guard->frozen_in, NULL);
}

void holds_know(struct sync *sync, const char *path)
{
    struct stat status = disk_status(path);
    bool is_file = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    AUTO_FREE char *version = is_file ? store_keep(ENCLOSED_STORE, path) : version_of(path);
    struct error error;
    /* Without a copy it could not be put back. */
    if (is_file && !version && errno != ENOENT && sync_order(sync, ORDER_FIX, path, NULL) < 0) {
        error_set_errno(&error, "cannot protect %s", path);
        return sync_fail(sync, &error);
    }
    AUTO_FREE char *uncopied = version ? NULL : version_of(path);
    holds_assume(sync, path, version ? version : uncopied);
    find(sync, path)->links = status.st_nlink ? status.st_nlink : 1;
}

/* With no room for a copy, it is only moved out of the tools' way. */
static bool set_aside(struct sync *sync, const char *path)
{
    AUTO_FREE char *cause = text_copy(strerror(errno));
    AUTO_FREE char *identity = disk_identity(path);
    AUTO_FREE char *aside =
        identity ? text_format("%s/.sharness-held-%ld", sync->workspace, strtol(identity, NULL, 10)) : NULL;
    AUTO_PLACE(place);
    if (!aside || !disk_find(path, &place) || renameat(place.folder, place.name, AT_FDCWD, aside) < 0)
        return !aside;
    sync_tell(sync, "held", path, "could not be copied to the state folder (%s), and was moved to %s", cause,
              path_name(aside));
    return true;
}

static bool shelve(struct sync *sync, const char *path)
{
    mode_t mode = disk_status(path).st_mode;
    /* A pipe or a socket holds nothing. */
    if (mode && !S_ISREG(mode) && !S_ISLNK(mode))
        return true;
    AUTO_FREE char *version = mode ? store_keep(ENCLOSED_STORE, path) : NULL;
    if ((mode && !version) || !shelf_add(ENCLOSED_STORE, "held", path, version))
        return set_aside(sync, path);
    struct guard *guard = find_or_add(sync, path);
    bool is_again = guard->is_lent && text_same(guard->held, version);
    if (guard->is_lent && !is_again)
        shelf_remove(ENCLOSED_STORE, "held", path, guard->held);
    if (!is_again)
        sync_tell(sync, "held", path, "is protected, so %s is held for the person's review (`sharness-ai changes%s`)",
                  version ? "the change" : "its removal", session_review_flags(sync->session));
    if (!is_again && version)
        tell_answers(sync, path, guard->version);
    replace_text(&guard->held, version);
    guard->is_held = true;
    guard->is_lent = guard->is_stale = false;
    return true;
}

struct taking {
    struct sync *sync;
    const char *folder;
    bool is_whole;
};

static bool shelve_entry(void *context, const struct walk_entry *entry)
{
    struct taking *taking = context;
    AUTO_FREE char *path = path_join(taking->folder, entry->path);
    taking->is_whole &= S_ISDIR(entry->place.status.st_mode) || shelve(taking->sync, path);
    return true;
}

/* A file or a link may have taken the name of a folder on the way. */
static bool clear_way(struct sync *sync, const char *path)
{
    for (const char *slash = path + strlen(sync->workspace); (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = text_slice(path, (size_t)(slash - path));
        mode_t mode = disk_status(folder).st_mode;
        if (mode && !S_ISDIR(mode))
            return shelve(sync, folder) && disk_remove(folder);
    }
    return true;
}

bool holds_take(struct sync *sync, const char *path, const char *version)
{
    AUTO_FREE char *wanted = version ? text_copy(version) : NULL;
    struct taking taking = {sync, path, true};
    bool is_folder = S_ISDIR(disk_status(path).st_mode);
    bool is_taken = (!wanted || clear_way(sync, path)) &&
                    (is_folder ? disk_walk(path, shelve_entry, &taking) && taking.is_whole && disk_remove(path)
                               : shelve(sync, path));
    /* Removed first if need be, since the session's must go even if there is no room for the person's. */
    if (!is_taken || !(store_restore(ENCLOSED_STORE, wanted, path) ||
                       (disk_remove(path) && store_restore(ENCLOSED_STORE, wanted, path)))) {
        sync_tell(sync, "waiting", path, "cannot be put back as it was, and will be tried again: %s", strerror(errno));
        return false;
    }
    struct guard *guard = find(sync, path);
    if (guard) {
        replace_text(&guard->version, wanted);
        guard->changed_ms = 0;
    }
    return true;
}

static void drop_held(struct guard *guard)
{
    shelf_remove(ENCLOSED_STORE, "held", guard->path, guard->held);
    guard->is_held = guard->is_lent = false;
}

static bool is_still_frozen(const struct guard *guard)
{
    AUTO_FREE char *parent = guard->frozen_in ? path_parent(guard->path) : NULL;
    AUTO_FREE char *identity = parent ? disk_identity(parent) : NULL;
    return text_equal(identity, guard->frozen_in);
}

/* A linked working tree may have what the person has in their own, and may be removed as a whole. */
static bool is_as_in_own_tree(const struct sync *sync, const char *path, const char *version, bool *is_sessions)
{
    bool is_gone = false;
    AUTO_FREE char *original = strays_original_of(sync, path, is_sessions, &is_gone);
    const struct guard *guard = original ? find(sync, original) : NULL;
    if (!version)
        return is_gone;
    /* The umask is all that sets a checkout's other bits. */
    return guard && guard->version && text_equal(strchr(guard->version, ' '), strchr(version, ' ')) &&
           !((version_mode(guard->version) ^ version_mode(version)) & (S_IFMT | S_IXUSR));
}

/* Another session will hold its own change, so nothing counts as the person's while one may be writing here. */
static void take_as_persons(struct sync *sync, size_t number, const char *stamp)
{
    struct guard *guard = &sync->guards[number];
    AUTO_FREE char *version = disk_status(guard->path).st_mode ? store_keep(ENCLOSED_STORE, guard->path) : NULL;
    if (presence_of_others(sync, guard->version ? PRESENCE_UNFROZEN : PRESENCE_ACTIVE))
        return;
    struct stat status = disk_status(guard->path);
    AUTO_FREE char *after = status_stamp(&status);
    if (!text_equal(stamp, after))
        return;
    if (version)
        holds_assume(sync, guard->path, version);
    else
        holds_know(sync, guard->path);
    guard->links = status.st_nlink ? status.st_nlink : 1;
}

static void note_unchanged(struct sync *sync, struct guard *guard, const struct stat *status, const char *stamp)
{
    /* Through another name it could be changed while the session seems to be idle. */
    if (sync->is_active && S_ISREG(status->st_mode) && status->st_nlink > guard->links &&
        disk_copy(guard->path, guard->path))
        return replace_text(&guard->frozen_in, NULL);
    guard->changed_ms = 0;
    replace_text(&guard->stamp, disk_is_settled(status) && !guard->is_lent ? stamp : NULL);
}

/* Returns whether a change was held. */
static bool examine(struct sync *sync, size_t number, int patience_ms)
{
    struct guard *guard = &sync->guards[number];
    const char *path = guard->path;
    struct stat status = disk_status(path);
    AUTO_FREE char *stamp = status_stamp(&status);
    if (text_equal(stamp, guard->stamp))
        return false;
    AUTO_FREE char *version = version_of(path);
    if (text_same(version, guard->version))
        return note_unchanged(sync, guard, &status, stamp), false;
    bool is_sessions = false;
    if (is_as_in_own_tree(sync, path, version, &is_sessions) ||
        shelf_has(ENCLOSED_STORE, "approved", path, version, sync->began)) {
        guard->is_lent = false;
        return holds_know(sync, path), false;
    }
    if (!is_sessions && !guard->changed_ms && (!sync_may_have_changed(sync, &status) || is_still_frozen(guard)))
        return take_as_persons(sync, number, stamp), false;
    guard->changed_ms = guard->changed_ms ? guard->changed_ms : clock_ms();
    return clock_ms() - guard->changed_ms >= patience_ms && holds_take(sync, path, guard->version);
}

static bool keeps_returning(struct guard *guard)
{
    guard->returns = clock_ms() - guard->returned_ms < RETURN_MEMORY_MS ? guard->returns + 1 : 1;
    guard->returned_ms = clock_ms();
    return guard->returns % MOST_RETURNS == 0;
}

bool holds_sweep(struct sync *sync, int patience_ms, bool counts)
{
    bool is_stubborn = false;
    /* New files first: one may be in the way of a file of the person's. */
    for (int is_theirs = 0; is_theirs <= 1; is_theirs++)
        for (size_t i = 0; i < sync->guard_count; i++) {
            if (!sync->guards[i].is_protected || !!sync->guards[i].version != is_theirs ||
                !examine(sync, i, patience_ms) || !counts || !keeps_returning(&sync->guards[i]))
                continue;
            sync_tell(sync, "stopped", sync->guards[i].path,
                      "was put back %d times, so the session's commands were stopped", MOST_RETURNS);
            is_stubborn = true;
        }
    /* What was lent and has not been taken again, the session has withdrawn. */
    for (size_t i = 0; !patience_ms && i < sync->guard_count; i++)
        if (sync->guards[i].is_lent && !sync->guards[i].changed_ms)
            drop_held(&sync->guards[i]);
    return is_stubborn;
}

static bool is_as_in_index(const struct sync *sync, const struct guard *guard)
{
    size_t length = 0;
    AUTO_FREE char *nearest = git_folder_over(guard->path, &length);
    const char *folder = nearest && length >= strlen(sync->workspace) ? nearest : sync->own_git_name;
    if (folder != nearest)
        length = strlen(sync->workspace) - (sync->subfolder ? strlen(sync->subfolder) + 1 : 0);
    if (!folder)
        return false;
    AUTO_FREE char *common = git_common_of(folder);
    AUTO_FREE char *path = path_join(folder, "index");
    AUTO_FREE char *blob = guard->held ? store_blob(ENCLOSED_STORE, guard->held) : NULL;
    struct git_format format = {0};
    unsigned char object[GIT_HASH_BYTES] = {0};
    struct error ignored;
    AUTO_INDEX(index);
    AUTO_PLACE(place);
    settings_read_format(common, &format);
    if (!index_load(path, folder, &format, &index, &ignored))
        return false;
    const struct index_entry *entry = index_find(&index, guard->path + length + 1);
    if (!entry || !blob)
        return !entry && !blob;
    return disk_find(blob, &place) && git_name_blob(&place, format.is_sha256 ? SHA256_BYTES : SHA1_BYTES, object) &&
           memcmp(object, entry->object, sizeof object) == 0;
}

static void find_stale(struct sync *sync)
{
    for (size_t i = 0; sync->has_new_checkout && i < sync->guard_count; i++)
        sync->guards[i].is_stale = sync->guards[i].is_held && !is_as_in_index(sync, &sync->guards[i]);
    sync->has_new_checkout = false;
}

void holds_lend(struct sync *sync)
{
    find_stale(sync);
    for (size_t i = 0; i < sync->guard_count; i++) {
        struct guard *guard = &sync->guards[i];
        guard->is_held =
            guard->is_held && shelf_has(ENCLOSED_STORE, "held", guard->path, guard->held, (struct timespec){0});
        if (!guard->is_held || guard->is_lent || guard->is_stale)
            continue;
        AUTO_FREE char *present = version_of(guard->path);
        AUTO_FREE char *folder = path_parent(guard->path);
        guard->is_lent = text_same(present, guard->version) && S_ISDIR(disk_status(folder).st_mode) &&
                         store_restore(ENCLOSED_STORE, guard->held, guard->path);
    }
}

bool holds_mask(struct sync *sync, bool will_lend)
{
    AUTO(json_t) *before = sync->masked;
    sync->masked = map_new();
    find_stale(sync);
    for (size_t i = 0; !will_lend && i < sync->guard_count; i++) {
        const struct guard *guard = &sync->guards[i];
        if (guard->is_held && guard->is_protected && !guard->is_lent && !guard->is_stale &&
            shelf_has(ENCLOSED_STORE, "held", guard->path, guard->held, (struct timespec){0}))
            map_set(sync->masked, guard->path, "");
    }
    if (json_equal(before, sync->masked))
        return false;
    repositories_mark(sync, NULL);
    return true;
}

void holds_inherit(struct sync *sync)
{
    /* The person's version is put back just after the change is held. */
    enum { PUT_BACK_SECONDS = 1 };
    CLEANUP(held_list_free) struct held_list list = {0};
    held_load(ENCLOSED_STORE, &list);
    for (size_t i = 0; i < list.count; i++) {
        const struct held *held = &list.items[i];
        const char *inner = sync_relative(sync, held->path);
        struct timespec put_back = {held->time.tv_sec + PUT_BACK_SECONDS, held->time.tv_nsec};
        if (inner == held->path || path_in_git(inner) ||
            path_judge(&sync->rules, inner, S_IFREG).class != PATH_PROTECTED ||
            !time_is_before(disk_status(held->path).st_ctim, put_back) || (i && text_equal(held->path, held[-1].path)))
            continue;
        struct guard *guard = find_or_add(sync, held->path);
        if (!guard->is_held)
            replace_text(&guard->held, held->version);
        guard->is_held = guard->is_protected = sync->has_new_checkout = true;
    }
}

/* A descriptor from before the mount would still write. Only a file that has none can be leased. */
static bool is_closed_to_writers(const char *path)
{
    AUTO_CLOSE int fd = disk_open(path);
    return fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
}

static void freeze(struct sync *sync, struct guard *guard)
{
    AUTO_FREE char *parent = path_parent(guard->path);
    AUTO_FREE char *folder = disk_identity(parent);
    AUTO_FREE char *before = disk_identity(guard->path);
    if (sync_order(sync, ORDER_FREEZE, guard->path, NULL) < 0 || !is_closed_to_writers(guard->path))
        return;
    AUTO_FREE char *after = disk_identity(guard->path);
    AUTO_FREE char *version = version_of(guard->path);
    if (text_equal(before, after) && text_equal(version, guard->version) && disk_status(guard->path).st_nlink == 1)
        guard->frozen_in = TAKE(folder);
}

void holds_freeze(struct sync *sync, bool freezes)
{
    if (!freezes && sync->is_frozen)
        sync_order(sync, ORDER_THAW, NULL, NULL);
    sync->is_frozen = freezes;
    bool is_whole = true;
    for (size_t i = 0, count = 0; i < sync->guard_count; i++) {
        struct guard *guard = &sync->guards[i];
        if (!freezes)
            replace_text(&guard->frozen_in, NULL);
        if (!freezes || !guard->is_protected || !S_ISREG(version_mode(guard->version)))
            continue;
        if (!guard->frozen_in && count++ < MOST_FROZEN)
            freeze(sync, guard);
        is_whole &= guard->frozen_in != NULL;
    }
    presence_set(sync, PRESENCE_UNFROZEN, sync->is_active && !(freezes && is_whole));
}

void holds_baseline(const struct sync *sync, json_t *record)
{
    for (size_t i = 0; i < sync->guard_count; i++)
        if (sync->guards[i].is_protected)
            map_set(record, sync->guards[i].path, sync->guards[i].version);
}

void holds_name_all(struct sync *sync)
{
    for (size_t i = 0; i < sync->guard_count; i++) {
        struct guard *guard = &sync->guards[i];
        AUTO_FREE char *git_folder = text_slice(guard->path, path_git_length(guard->path));
        /* The session has removed the repository that it was for. */
        if (guard->is_held && *git_folder && guard->path[strlen(git_folder)] && !disk_status(git_folder).st_mode)
            drop_held(guard);
        if (!guard->is_held || !shelf_has(ENCLOSED_STORE, "held", guard->path, guard->held, (struct timespec){0}))
            continue;
        if (sync->session->is_staged)
            sync_tell_at_exit(sync, "held", guard->path, "was left out of the stage, since git could run it");
        else
            sync_tell_at_exit(sync, "held", guard->path, "has a change that is held: `sharness-ai changes%s` shows it",
                              session_review_flags(sync->session));
    }
}
