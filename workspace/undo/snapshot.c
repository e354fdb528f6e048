#include "workspace/undo/snapshot.h"

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/store.h"
#include "workspace/undo/listing.h"

#include <sodium.h>
#include <string.h>

enum { MOST_IGNORED = 10 * 1000 };

char *pair_join(const char *first, const char *second)
{
    return text_format("%s\t%s", first ? first : "", second ? second : "");
}

char *pair_first(const char *pair)
{
    return pair && *pair != '\t' ? text_slice(pair, strcspn(pair, "\t")) : NULL;
}

char *pair_second(const char *pair)
{
    const char *tab = pair ? strchr(pair, '\t') : NULL;
    return tab && tab[1] ? text_copy(tab + 1) : NULL;
}

/* An open folder, and its path with the last slash. */
struct level {
    char *folder;
    struct place place;
};

/* Files come in order, so most share their folder with the one before, and most folders share theirs. */
struct cursor {
    struct level inner, outer;
};

#define CURSOR_NONE                                                                                                    \
    {                                                                                                                  \
        .inner.place.folder = -1, .outer.place.folder = -1                                                             \
    }

static void cursor_close(struct cursor *cursor)
{
    free(cursor->inner.folder);
    free(cursor->outer.folder);
    place_close(&cursor->inner.place);
    place_close(&cursor->outer.place);
}

/* Names the folder that holds `name`, which points into `path`. True if that is another than before. */
static bool level_move(struct level *level, const char *path, const char *name)
{
    size_t length = (size_t)(name - path);
    if (level->folder && strlen(level->folder) == length && memcmp(level->folder, path, length) == 0)
        return false;
    free(level->folder);
    level->folder = text_slice(path, length);
    return true;
}

static void cursor_enter(struct cursor *cursor, const char *path, const char *name)
{
    const char *slash = memrchr(path, '/', (size_t)(name - 1 - path));
    const char *rest = slash ? slash + 1 : name;
    if (level_move(&cursor->outer, path, rest)) {
        AUTO_FREE char *any = path_join(cursor->outer.folder, "-");
        (void)!disk_find(any, &cursor->outer.place);
    }
    (void)!place_find(cursor->outer.place.folder, rest, &cursor->inner.place);
}

static const struct place *cursor_find(struct cursor *cursor, const char *path)
{
    const char *name = path_name(path);
    if (level_move(&cursor->inner, path, name))
        cursor_enter(cursor, path, name);
    cursor->inner.place.name = name;
    (void)!place_look(&cursor->inner.place);
    return &cursor->inner.place;
}

static bool is_file(mode_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode);
}

struct taking {
    const struct undo_scope *scope;
    const struct inventory *cache;
    struct inventory *before;
    json_t *notes;
    struct list *unrecorded;
    struct cursor cursor, folders;
    off_t copied;
    struct list unchecked; /* clean files whose blobs may not be their content, as when git has filtered that */
    struct buffer objects; /* their names, one on each line */
};

static void put(struct taking *taking, const char *path, const struct stat *status, const char *version)
{
    AUTO_FREE char *stamp = status_stamp(status);
    /* One that might not show the very next change is made to match nothing. */
    AUTO_FREE char *pair = text_format(
        "%s%s\t%s", stamp, disk_is_settled(status) || text_ends(version, " unrecorded") ? "" : "?", version);
    inventory_set(taking->before, path, pair);
}

static void copy(struct taking *taking, const char *path, const struct stat *status, const char *cached)
{
    const struct undo_scope *scope = taking->scope;
    bool is_hidden =
        scope->rules && path_judge(scope->rules, path + strlen(scope->workspace) + 1, S_IFREG).class == PATH_HIDDEN;
    bool fits =
        !is_hidden && status->st_size <= LIMIT_UNDO_FILE_BYTES && taking->copied + status->st_size <= LIMIT_UNDO_BYTES;
    bool is_cached = cached && !strstr(cached, " git:") && !text_ends(cached, " unrecorded");
    AUTO_FREE char *version = !fits ? NULL : is_cached ? text_copy(cached) : store_keep(ENCLOSED_STORE, path);
    AUTO_FREE char *other =
        version ? text_format(NOTE_BLOB "%s", strchr(version, ' ') + 1) : text_format("%o unrecorded", status->st_mode);
    if (version)
        map_set(taking->notes, other, "");
    else if (!is_hidden)
        list_add(taking->unrecorded, path);
    taking->copied += version ? status->st_size : 0;
    put(taking, path, status, version ? version : other);
}

/* As git decides it, but for the owner and the inode, which differ between sessions. */
static bool is_clean(const struct tree *tree, const struct index_entry *entry, const struct stat *status)
{
    return entry->size == (uint32_t)status->st_size && entry->seconds == (uint32_t)status->st_mtim.tv_sec &&
           time_is_before(status->st_ctim, tree->index.time);
}

static char *name_in_git(mode_t mode, const unsigned char *object, size_t hash_size)
{
    char digits[2 * GIT_HASH_BYTES + 1];
    return text_format("%o git:%s", mode & (S_IFMT | ACCESSPERMS),
                       sodium_bin2hex(digits, sizeof digits, object, hash_size));
}

static bool has_content(const struct place *place, const char *version)
{
    unsigned char object[GIT_HASH_BYTES];
    size_t hash_size = strlen(strchr(version, ':') + 1) / 2;
    AUTO_FREE char *actual =
        git_name_blob(place, hash_size, object) ? name_in_git(place->status.st_mode, object, hash_size) : NULL;
    return text_equal(actual, version);
}

/* Those on the way to a file, but for the ones that the file before it shares. */
static void note_folders(struct taking *taking, const char *path)
{
    const char *known = taking->cursor.inner.folder ? taking->cursor.inner.folder : "";
    for (const char *slash = path + strlen(taking->scope->workspace); (slash = strchr(slash + 1, '/'));) {
        if (strncmp(known, path, (size_t)(slash + 1 - path)) == 0)
            continue;
        AUTO_FREE char *folder = text_slice(path, (size_t)(slash - path));
        mode_t mode = cursor_find(&taking->folders, folder)->status.st_mode;
        AUTO_FREE char *digits = S_ISDIR(mode) && (mode & ALLPERMS) != 0755 ? text_format("%o", mode) : NULL;
        note_set(taking->notes, NOTE_FOLDER, folder, digits);
    }
}

static void take_file(void *context, const struct tree *tree, const char *path, const struct index_entry *entry)
{
    struct taking *taking = context;
    note_folders(taking, path);
    const struct place *place = cursor_find(&taking->cursor, path);
    const struct stat *status = &place->status;
    if (S_ISDIR(status->st_mode) && text_equal(place->name, ".git"))
        return put(taking, path, status, UNDO_REPOSITORY);
    if (!is_file(status->st_mode))
        return;
    AUTO_FREE char *stamp = status_stamp(status);
    const char *pair = inventory_get(taking->cache, path);
    const char *cached =
        pair && text_starts(pair, stamp) && pair[strlen(stamp)] == '\t' ? pair + strlen(stamp) + 1 : NULL;
    AUTO_FREE char *version =
        entry && !entry->stage && !(entry->flags & INDEX_INTENT_TO_ADD)
            ? name_in_git(status->st_mode, entry->object, tree->format.is_sha256 ? SHA256_BYTES : SHA1_BYTES)
            : NULL;
    if (text_equal(cached, version))
        return inventory_set(taking->before, path, pair);
    if (!version || !(is_clean(tree, entry, status) ||
                      (!cached && status->st_size <= LIMIT_UNDO_FILE_BYTES && has_content(place, version))))
        return copy(taking, path, status, cached);
    put(taking, path, status, version);
    list_add(&taking->unchecked, path);
    buffer_printf(&taking->objects, "%s\n", strchr(version, ':') + 1);
}

static bool check_sizes(void *context, const struct tree *tree, struct error *error)
{
    struct taking *taking = context;
    AUTO_FREE char *key = text_format(NOTE_TREE "%s", tree->top);
    AUTO_BUFFER sizes = {0};
    map_set(taking->notes, key, tree->common);
    const struct git_call call = {tree->format, .input = &taking->objects, .output = &sizes};
    /* If git fails, all that it has not answered for is copied. */
    if (taking->unchecked.count && !GIT(&call, error, "cat-file", "--batch-check=%(objectsize)", "--buffer"))
        buffer_append_text(&sizes, "?");
    const char *line = buffer_text(&sizes);
    for (size_t i = 0; i < taking->unchecked.count; i++) {
        const char *path = taking->unchecked.items[i];
        const struct stat *status = &cursor_find(&taking->cursor, path)->status;
        char *end;
        if (strtoll(line, &end, 10) != status->st_size || *end != '\n')
            copy(taking, path, status, NULL);
        line = strchr(line, '\n') ? strchr(line, '\n') + 1 : "";
    }
    list_free(&taking->unchecked);
    buffer_free(&taking->objects);
    return true;
}

static void note_identities(json_t *notes, const struct undo_scope *scope, const struct list *paths)
{
    for (size_t i = 0; i < paths->count && i < MOST_IGNORED; i++) {
        AUTO_FREE char *path = text_slice(paths->items[i], strlen(paths->items[i]) - text_ends(paths->items[i], "/"));
        AUTO_FREE char *identity =
            strlen(path) > strlen(scope->workspace) && !text_ends(path, "/__pycache__") ? disk_identity(path) : NULL;
        note_set(notes, NOTE_LOST, path, identity);
    }
}

bool snapshot_take(const struct undo_scope *scope, const struct inventory *cache, struct inventory *before,
                   json_t *notes, struct list *unrecorded, struct error *error)
{
    struct taking taking = {scope, cache, before, notes, unrecorded, CURSOR_NONE, CURSOR_NONE};
    AUTO_LIST ignored = {0};
    bool is_taken = listing_run((struct listing){scope, NULL, take_file, check_sizes, &taking, &ignored}, error);
    note_identities(notes, scope, unrecorded);
    note_identities(notes, scope, &ignored);
    cursor_close(&taking.cursor);
    cursor_close(&taking.folders);
    return is_taken;
}

char *snapshot_version_of(const char *path)
{
    struct stat status = disk_status(path);
    if (S_ISDIR(status.st_mode) && text_equal(path_name(path), ".git"))
        return text_copy(UNDO_REPOSITORY);
    if (S_ISREG(status.st_mode) && status.st_size > LIMIT_UNDO_FILE_BYTES)
        return text_format("%o large:%lld:%lld.%09ld", status.st_mode, (long long)status.st_size,
                           (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    return is_file(status.st_mode) ? version_of(path) : NULL;
}

/* It changes with each commit, branch and setting. */
static bool add_stamp(void *stamps, const struct walk_entry *entry)
{
    struct place place = entry->place;
    AUTO_FREE char *stamp = S_ISREG(place.status.st_mode) && !text_equal(place.name, "index") && place_look(&place)
                                ? status_stamp(&place.status)
                                : NULL;
    if (stamp)
        list_add(stamps, stamp);
    return !text_equal(entry->path, "objects");
}

static char *version_of_new_repository(const char *path)
{
    AUTO_LIST stamps = {0};
    disk_walk(path, add_stamp, &stamps);
    list_sort(&stamps);
    AUTO_FREE char *joined = list_join(&stamps, ",");
    AUTO_FREE char *digest = digest_of(joined, strlen(joined));
    return text_format(UNDO_REPOSITORY ":%s", digest);
}

bool snapshot_matches(const char *path, const char *version)
{
    AUTO_PLACE(place);
    if (version && strstr(version, " git:"))
        return disk_find(path, &place) && is_file(place.status.st_mode) && has_content(&place, version);
    AUTO_FREE char *now = version && text_starts(version, UNDO_REPOSITORY ":") ? version_of_new_repository(path)
                                                                               : snapshot_version_of(path);
    return text_same(now, version);
}

struct comparing {
    const struct inventory *before;
    json_t *changes;
    json_t *inodes; /* of the files that may have another name now, as a set */
    struct timespec began;
};

static void note_change(const struct comparing *comparing, const char *path, const char *before)
{
    AUTO_FREE char *found = snapshot_version_of(path);
    AUTO_FREE char *after = text_equal(found, UNDO_REPOSITORY) ? version_of_new_repository(path) : TAKE(found);
    AUTO_FREE char *pair = pair_join(before, after);
    if (before || after)
        map_set(comparing->changes, path, pair);
}

/* A file that was there before, and was only ignored then, must not be taken for the session's and removed. */
static void compare_file(void *context, const struct tree *tree, const char *path, const struct index_entry *entry)
{
    (void)tree, (void)entry;
    const struct comparing *comparing = context;
    AUTO_PLACE(place);
    if (inventory_get(comparing->before, path) || !disk_find(path, &place))
        return;
    AUTO_FREE char *inode = text_format("%llu", (unsigned long long)place.status.st_ino);
    AUTO_FREE char *unrecorded = text_format("%o unrecorded", place.status.st_mode);
    struct timespec birth = place_birth(&place);
    bool has_changed = !time_is_before(place.status.st_ctim, comparing->began);
    if (json_object_get(comparing->inodes, inode) ||
        (has_changed && (!birth.tv_sec || !time_is_before(birth, comparing->began))))
        note_change(comparing, path, NULL);
    else if (has_changed && is_file(place.status.st_mode))
        note_change(comparing, path, unrecorded);
}

static void compare_recorded(void *context)
{
    const struct comparing *comparing = context;
    CLEANUP(cursor_close) struct cursor cursor = CURSOR_NONE;
    for (const char *path = NULL; (path = inventory_next(comparing->before, path));) {
        const char *pair = inventory_text(path), *inode = strchrnul(pair, ' ');
        AUTO_FREE char *stamp = status_stamp(&cursor_find(&cursor, path)->status);
        if (text_starts(pair, stamp) && pair[strlen(stamp)] == '\t')
            continue;
        AUTO_FREE char *version = pair_second(pair);
        bool matches = snapshot_matches(path, version);
        if (!matches)
            note_change(comparing, path, version);
        if (*inode && !(matches && text_starts(pair, stamp)))
            json_object_setn_new(comparing->inodes, inode + 1, strcspn(inode + 1, " "), json_true());
    }
}

json_t *snapshot_compare(const struct undo_scope *scope, const struct inventory *before, struct timespec began,
                         struct list *ignored, struct error *error)
{
    AUTO(json_t) *changes = map_new();
    AUTO(json_t) *inodes = map_new();
    struct comparing comparing = {before, changes, inodes, began};
    const struct listing listing = {scope, compare_recorded, compare_file, .context = &comparing, ignored};
    return listing_run(listing, error) ? TAKE(changes) : NULL;
}
