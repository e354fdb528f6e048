/*
 * A session's folder in the store, from which another launch can go on.
 *   lock    held for as long as its syncer runs
 *   beat    a struct span while the session may be writing; else zeros
 *   record  a map: the manifest's hash, the time of its start, and for each path that is the person's its version
 *   git/, bases/, repositories, locks   see repositories.c
 */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "files/own.h"
#include "workspace/git/lock.h"
#include "workspace/store.h"
#include "workspace/sync/sync.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#define SESSIONS ENCLOSED_STORE "/sessions"
#define GIT_FOLDER "git folder" /* in place of a version */

static int open_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static void assume_record(struct sync *sync, const char *folder)
{
    AUTO_FREE char *file = path_join(folder, "record");
    json_t *record = map_load(file), *version;
    const char *path;
    json_array_append_new(sync->others, record);
    json_object_foreach (record, path, version)
        if (text_equal(path_name(path), ".git") && !text_equal(json_string_value(version), GIT_FOLDER))
            map_set(sync->theirs, path, json_string_value(version));
        else if (*path == '/' && !text_equal(json_string_value(version), GIT_FOLDER))
            holds_assume(sync, path, json_string_value(version));
}

static void consider(struct sync *sync, const char *id)
{
    AUTO_FREE char *folder = path_join(SESSIONS, id);
    struct span beat = store_read_beat(ENCLOSED_STORE, id);
    bool is_dead = !store_is_running(ENCLOSED_STORE, id);
    if (beat.to.tv_sec)
        assume_record(sync, folder);
    AUTO_PLACE(place);
    if (is_dead && disk_find(folder, &place) &&
        (!sync->dead_since.tv_sec || time_is_before(place_birth(&place), sync->dead_since)))
        sync->dead_since = place_birth(&place);
    if (is_dead && time_is_before(sync->dead_until, beat.to))
        sync->dead_until = beat.to;
    sync->undo = is_dead ? undo_resume(id) : NULL;
    bool is_imported = is_dead && repositories_recover(sync, folder);
    undo_free(TAKE(sync->undo));
    if (is_imported)
        list_add(&sync->recovered, id);
    else if (is_dead)
        sync_tell(sync, "waiting", "",
                  "an earlier session's git work is not all imported yet, and is kept for the next launch");
}

bool recovery_begin(struct sync *sync, struct error *error)
{
    /* Until recovery_finish, so that two launches do not both take over one dead session. */
    sync->turn = open(ENCLOSED_STORE "/about", O_RDONLY | O_CLOEXEC);
    flock(sync->turn, LOCK_EX);
    AUTO_LIST ids = {0};
    disk_names(SESSIONS, &ids);
    sync->folder = path_join(SESSIONS, sync->id);
    if (!disk_make_folders(sync->folder) || (sync->lock = open_in(sync->folder, "lock")) < 0 ||
        flock(sync->lock, LOCK_EX) < 0 || (sync->beat = open_in(sync->folder, "beat")) < 0 ||
        pwrite(sync->beat, &(struct span){0}, sizeof(struct span), 0) < 0)
        return fail_errno(error, "cannot write in the state folder");
    AUTO_FREE char *journal = path_join(sync->folder, "locks");
    locks_journal(journal);
    for (size_t i = 0; i < ids.count; i++)
        consider(sync, ids.items[i]);
    return true;
}

bool recovery_doubts(const struct sync *sync, const char *path)
{
    AUTO_PLACE(place);
    if (!json_array_size(sync->others) || !disk_find(path, &place))
        return false;
    /* A folder changes whenever it is used. */
    struct timespec changed = S_ISDIR(place.status.st_mode) ? place_birth(&place) : place.status.st_ctim;
    bool is_git = S_ISDIR(place.status.st_mode) || text_equal(place.name, ".git");
    for (size_t i = 0; i < json_array_size(sync->others); i++) {
        const json_t *record = json_array_get(sync->others, i);
        const char *began = member_text(record, "began");
        if (!began || text_equal(member_text(record, path), GIT_FOLDER))
            continue;
        /* Under another manifest, an older file was perhaps not protected. */
        if (is_git ? time_is_before(changed, sync->dead_until)
                   : text_equal(member_text(record, "manifest"), sync->manifest->hash) ||
                         changed.tv_sec >= strtoll(began, NULL, 10))
            return true;
    }
    return false;
}

void recovery_finish(struct sync *sync)
{
    for (size_t i = 0; i < sync->recovered.count; i++) {
        AUTO_FREE char *folder = path_join(SESSIONS, sync->recovered.items[i]);
        disk_remove(folder);
    }
    json_array_clear(sync->others);
    sync->dead_since = sync->dead_until = (struct timespec){0};
    presence_set(sync, PRESENCE_RUNNING, true);
    sync->has_looked = sync->has_new_baseline = true;
    fd_close(&sync->turn);
}

static void save_record(struct sync *sync)
{
    AUTO(json_t) *record = map_new();
    AUTO_FREE char *began = text_format("%lld", (long long)sync->began.tv_sec);
    AUTO_FREE char *file = path_join(sync->folder, "record");
    const char *key;
    json_t *value;
    map_set(record, "manifest", sync->manifest->hash);
    map_set(record, "began", began);
    holds_baseline(sync, record);
    json_object_foreach (sync->adopted, key, value)
        map_set(record, json_string_value(value), GIT_FOLDER);
    json_object_foreach (sync->theirs, key, value) {
        AUTO_FREE char *folder = path_parent(key);
        map_set(record, json_string_length(value) ? key : folder,
                json_string_length(value) ? json_string_value(value) : GIT_FOLDER);
    }
    sync->has_new_baseline = !map_save(file, record);
}

void recovery_save(struct sync *sync, const struct timespec *since)
{
    if (sync->has_new_baseline)
        save_record(sync);
    struct span beat = {0};
    if (since)
        beat = (struct span){*since, clock_of_files()};
    (void)!pwrite(sync->beat, &beat, sizeof beat, 0);
}

void recovery_end(struct sync *sync)
{
    disk_remove(sync->folder);
}
