#include "workspace/store.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/record.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

char *store_path(const char *state, const char *workspace)
{
    AUTO_FREE char *digest = digest_of(workspace, strlen(workspace));
    return text_format("%s/workspaces/%.16s", state, digest);
}

void store_list_workspaces(const char *state, struct list *workspaces)
{
    AUTO_FREE char *folder = path_join(state, "workspaces");
    AUTO_LIST names = {0};
    disk_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *about = text_format("%s/%s/about", folder, names.items[i]);
        struct error ignored;
        (void)!record_load(about, workspaces, &ignored);
    }
}

bool store_make(const char *store, const char *workspace, struct error *error)
{
    AUTO_FREE char *path = path_join(store, "about");
    AUTO_LIST about = {0};
    if (access(path, F_OK) == 0)
        return record_load(path, &about, error);
    list_add(&about, workspace);
    AUTO_FREE char *marks = path_join(store, "own");
    return folder_make(marks, 0700, error) && record_save(path, &about, error);
}

bool store_is_running(const char *store, const char *id)
{
    AUTO_FREE char *path = text_format("%s/sessions/%s/lock", store, id);
    AUTO_CLOSE int lock = disk_open(path);
    return lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) < 0;
}

struct span store_read_beat(const char *store, const char *id)
{
    /* The time between two beats, and for its commands to be ended. */
    enum { SLACK_SECONDS = 2 };
    AUTO_FREE char *path = text_format("%s/sessions/%s/beat", store, id);
    AUTO_CLOSE int file = disk_open(path);
    struct span beat;
    if (read(file, &beat, sizeof beat) != sizeof beat || !beat.to.tv_sec)
        return (struct span){0};
    beat.to.tv_sec += SLACK_SECONDS;
    return beat;
}

bool store_awaits_launch(const char *store)
{
    AUTO_FREE char *sessions = path_join(store, "sessions");
    AUTO_LIST ids = {0};
    disk_names(sessions, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *folder = path_join(sessions, ids.items[i]);
        if (!store_is_running(store, ids.items[i]) && disk_has(folder, "repositories"))
            return true;
    }
    return false;
}

void store_note_gap(const char *store, const char *cause)
{
    AUTO_FREE char *path = path_join(store, "gap");
    if (disk_has(store, "undo"))
        (void)!disk_write(path, cause, strlen(cause), 0600);
}

bool store_is_spent(const char *store)
{
    AUTO_FREE char *held = path_join(store, "held");
    AUTO_FREE char *sessions = path_join(store, "sessions");
    AUTO_LIST names = {0};
    disk_names(held, &names);
    disk_names(sessions, &names);
    return !names.count;
}

char *store_name_kept(const char *store)
{
    enum { MOST_KEPT = 10 };
    AUTO_FREE char *folder = path_join(store, "undone");
    AUTO_LIST names = {0};
    disk_names(folder, &names);
    for (size_t i = 0; i + MOST_KEPT <= names.count; i++) {
        AUTO_FREE char *old = path_join(folder, names.items[i]);
        disk_remove(old);
    }
    char now[TIMESTAMP_SIZE];
    clock_timestamp(now);
    return path_join(folder, now);
}

static char *name_version(mode_t mode, int content)
{
    AUTO_FREE char *digest = content < 0 ? NULL : disk_digest(content);
    return text_format("%o %s", mode & (S_IFMT | ACCESSPERMS), digest ? digest : "unreadable");
}

char *version_of(const char *path)
{
    AUTO_PLACE(place);
    if (!disk_find(path, &place) || !place.status.st_mode || S_ISDIR(place.status.st_mode))
        return NULL;
    AUTO_CLOSE int content = place_open_content(&place);
    return name_version(place.status.st_mode, content);
}

mode_t version_mode(const char *version)
{
    return version ? (mode_t)strtoul(version, NULL, 8) : 0;
}

char *store_blob(const char *store, const char *version)
{
    return text_format("%s/blobs/%s", store, path_name(strchrnul(version, ' ') + (strchr(version, ' ') != NULL)));
}

char *store_keep(const char *store, const char *path)
{
    AUTO_PLACE(place);
    AUTO_CLOSE int content = disk_find(path, &place) ? place_open_content(&place) : -1;
    if (content < 0)
        return NULL;
    AUTO_FREE char *version = name_version(place.status.st_mode, content);
    AUTO_FREE char *blob = store_blob(store, version);
    /* A fresh time keeps it from being collected before a record names it. */
    if (utimensat(AT_FDCWD, blob, NULL, 0) == 0)
        return TAKE(version);
    AUTO_FREE char *blobs = path_join(store, "blobs");
    AUTO_CLOSE int folder = disk_make_folders(blobs) ? open(blobs, O_PATH | O_CLOEXEC) : -1;
    AUTO_CLOSE int draft = folder < 0 ? -1 : draft_new(folder);
    if (draft < 0 || !draft_copy_sparse(draft, content))
        return NULL;
    /* The file may have changed since it was first read. */
    AUTO_FREE char *copied = name_version(place.status.st_mode, draft);
    return draft_install(draft, &(struct place){folder, strchr(copied, ' ') + 1}, 0600, false) ? TAKE(copied) : NULL;
}

bool store_restore(const char *store, const char *version, const char *path)
{
    AUTO_PLACE(place);
    if (!version)
        return disk_find(path, &place) ? unlinkat(place.folder, place.name, 0) == 0 || errno == ENOENT
                                       : errno == ENOENT || errno == ENOTDIR;
    AUTO_FREE char *blob = store_blob(store, version);
    AUTO_CLOSE int content = disk_open(blob);
    return content >= 0 && disk_install(path, content, version_mode(version), NULL);
}

static char *shelf_path(const char *store, const char *shelf, const char *path, const char *version)
{
    AUTO_FREE char *both = text_format("%s %s", version ? version : VERSION_NONE, path);
    AUTO_FREE char *digest = digest_of(both, strlen(both));
    return text_format("%s/%s/%s", store, shelf, digest);
}

bool shelf_add(const char *store, const char *shelf, const char *path, const char *version)
{
    AUTO_FREE char *file = shelf_path(store, shelf, path, version);
    AUTO(json_t) *record = map_new();
    map_set(record, "path", path);
    map_set(record, "version", version);
    return map_save(file, record);
}

bool shelf_remove(const char *store, const char *shelf, const char *path, const char *version)
{
    AUTO_FREE char *file = shelf_path(store, shelf, path, version);
    return unlink(file) == 0;
}

bool shelf_has(const char *store, const char *shelf, const char *path, const char *version, struct timespec time)
{
    AUTO_FREE char *file = shelf_path(store, shelf, path, version);
    struct stat status = disk_status(file);
    return status.st_mode && !time_is_before(status.st_mtim, time);
}

static int compare_held(const void *left_item, const void *right_item)
{
    const struct held *left = left_item, *right = right_item;
    int order = strcmp(left->path, right->path);
    return order ? order : time_is_before(right->time, left->time) ? -1 : 1;
}

void held_load(const char *store, struct held_list *list)
{
    AUTO_FREE char *folder = path_join(store, "held");
    AUTO_LIST names = {0};
    disk_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *file = path_join(folder, names.items[i]);
        AUTO(json_t) *record = map_load(file);
        const char *path = member_text(record, "path"), *version = member_text(record, "version");
        if (!path || !path_is_normal(path))
            continue;
        list->items = array_grow(list->items, list->count, sizeof *list->items);
        list->items[list->count++] =
            (struct held){text_copy(path), version ? text_copy(version) : NULL, disk_status(file).st_mtim};
    }
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_held);
}

void held_list_free(struct held_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].path);
        free(list->items[i].version);
    }
    free(list->items);
    *list = (struct held_list){0};
}
