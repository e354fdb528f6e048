/* Keeps the store within its limits. */
#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/store.h"
#include "workspace/undo/snapshot.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

char *undo_path(const char *id, const char *name)
{
    return text_format(ENCLOSED_STORE "/undo/%s%s%s", id, *name ? "/" : "", name);
}

void undo_list(struct list *ids)
{
    AUTO_LIST names = {0};
    AUTO_LIST dated = {0};
    disk_names(ENCLOSED_STORE "/undo", &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = undo_path(names.items[i], "notes");
        AUTO(json_t) *notes = map_load(path);
        list_printf(&dated, "%s/%s", member_text(notes, "began") ? member_text(notes, "began") : "0", names.items[i]);
    }
    list_sort(&dated);
    for (size_t i = dated.count; i-- > 0;)
        list_add(ids, path_name(dated.items[i]));
}

/* Adds each digest in a map's keys and texts to a set. Returns the size of the blobs that this adds. */
static off_t need_all(json_t *map, json_t *needed)
{
    enum { DIGEST_DIGITS = 64 };
    off_t size = 0;
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value)
        for (const char *at = text_starts(key, NOTE_BLOB) ? key : json_string_value(value); (at = strchr(at, ' '));
             at++) {
            AUTO_FREE char *digest =
                strspn(at + 1, "0123456789abcdef") == DIGEST_DIGITS ? text_slice(at + 1, DIGEST_DIGITS) : NULL;
            AUTO_FREE char *blob =
                digest && !json_object_get(needed, digest) ? path_join(ENCLOSED_STORE "/blobs", digest) : NULL;
            struct stat status;
            size += blob && stat(blob, &status) == 0 ? status.st_size : 0;
            if (blob)
                map_set(needed, digest, "");
        }
    return size;
}

static void need_file(const char *path, json_t *needed)
{
    AUTO(json_t) *map = map_load(path);
    need_all(map, needed);
}

static void need_each(const char *folder, const char *name, json_t *needed)
{
    AUTO_LIST names = {0};
    disk_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = text_format("%s/%s%s", folder, names.items[i], name);
        need_file(path, needed);
    }
}

static void drop_blob_notes(json_t *notes)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (notes, next, key, value)
        if (text_starts(key, NOTE_BLOB))
            json_object_del(notes, key);
}

static void keep_records(json_t *needed)
{
    AUTO_LIST ids = {0};
    AUTO_CLOSE int marks = open(ENCLOSED_STORE "/own", O_PATH | O_CLOEXEC);
    undo_list(&ids);
    off_t size = 0;
    for (size_t i = 0, kept = 0; i < ids.count; i++) {
        AUTO_FREE char *folder = undo_path(ids.items[i], "");
        AUTO_FREE char *before = path_join(folder, "before");
        AUTO_FREE char *notes_path = path_join(folder, "notes");
        AUTO_FREE char *changes_path = path_join(folder, "changes");
        AUTO(json_t) *notes = map_load(notes_path);
        AUTO(json_t) *changes = map_load(changes_path);
        bool is_finished = disk_status(changes_path).st_mode,
             has_news = !is_finished || json_object_size(changes) || notes_have_news(notes);
        if (is_finished)
            own_remove_spans(marks, ids.items[i]);
        if (i && is_finished && disk_status(before).st_mode) {
            drop_blob_notes(notes);
            if (map_save(notes_path, notes))
                disk_remove(before);
        }
        AUTO(json_t) *more = json_copy(needed);
        off_t added = need_all(notes, more) + need_all(changes, more);
        size += kept ? added : 0;
        if (i && (!has_news || kept >= LIMIT_UNDO_SESSIONS || size > LIMIT_UNDO_BYTES)) {
            disk_remove(folder);
            continue;
        }
        json_object_update(needed, more);
        kept += has_news;
    }
}

void undo_collect(const char *own_id)
{
    AUTO_CLOSE int turn = open(ENCLOSED_STORE "/about", O_RDONLY | O_CLOEXEC);
    AUTO_LIST names = {0};
    if (flock(turn, LOCK_EX | LOCK_NB) < 0)
        return;
    disk_names(ENCLOSED_STORE "/sessions", &names);
    for (size_t i = 0; i < names.count; i++)
        if (!text_equal(names.items[i], own_id) && store_is_running(ENCLOSED_STORE, names.items[i]))
            return;
    AUTO(json_t) *needed = map_new();
    keep_records(needed);
    need_each(ENCLOSED_STORE "/held", "", needed);
    need_each(ENCLOSED_STORE "/sessions", "/record", needed);
    disk_remove(ENCLOSED_STORE "/approved");
    list_free(&names);
    disk_names(ENCLOSED_STORE "/blobs", &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *blob = path_join(ENCLOSED_STORE "/blobs", names.items[i]);
        if (!json_object_get(needed, names.items[i]))
            unlink(blob);
    }
}
