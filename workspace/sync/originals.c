/*
 * With `mount: bind` nothing stands between the app and its files, so it can write a placeholder over the secret that
 * the model saw it for. The syncer remembers each file's secrets, and puts them back. Until it has read
 * the workspace, sharness.llm shows the model no placeholder. A secret never goes into a file that did not hold it.
 */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "files/content.h"
#include "filter/table.h"
#include "workspace/enclosure.h"
#include "workspace/store.h"
#include "workspace/sync/sync.h"

#include <fcntl.h>
#include <string.h>

#define LIMIT_REMEMBERED_FILE_BYTES LIMIT_UNDO_FILE_BYTES
enum { SNIFFED_BYTES = 512, SLICE_MS = 5, REST_PER_READING = 30 };

static bool is_text(int fd, const struct stat *status)
{
    char start[SNIFFED_BYTES];
    ssize_t length = status->st_size <= LIMIT_REMEMBERED_FILE_BYTES ? pread(fd, start, sizeof start, 0) : -1;
    return length >= 0 && (!memchr(start, '\0', (size_t)length) || content_is_wide(fd));
}

static bool has_secret(json_t *values)
{
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at))
        if (json_is_string(json_object_iter_value(at)))
            return true;
    return false;
}

/* False if somebody is writing the file, or has replaced it. Only a file without a writer can be leased. */
static bool put_back(struct sync *sync, const struct content_question *question, const char *path, int fd,
                     const struct stat *status)
{
    AUTO_PLACE(place);
    if ((fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN) || !disk_find(path, &place))
        return false;
    AUTO_CLOSE int draft = draft_new(place.folder);
    bool is_drafted = draft >= 0 && content_restore(question, fd, draft);
    struct stat now = disk_status(path);
    AUTO_FREE char *before = status_stamp(status);
    AUTO_FREE char *after = status_stamp(&now);
    if (!text_equal(before, after))
        return false;
    if (is_drafted && draft_install(draft, &place, status->st_mode & ACCESSPERMS, true))
        sync_tell(sync, "restored", path, "was written with a placeholder, and has its secret back");
    else
        sync_tell(sync, "unrestored", path, "has a placeholder where its secret was, which cannot be put back: %s",
                  strerror(errno));
    return true;
}

/* A file that has the secret for this placeholder now, or NULL. */
static const char *holder_of(const struct originals *originals, const char *placeholder)
{
    const char *path;
    json_t *values;
    json_object_foreach (originals->present, path, values)
        if (json_is_string(json_object_get(values, placeholder)))
            return path;
    return NULL;
}

static void note_stray(struct sync *sync, const char *path, const char *placeholder, bool has_lost)
{
    const char *holder = holder_of(&sync->originals, placeholder);
    value_table_note_stray(sync->originals.table, placeholder);
    if (has_lost)
        sync_tell(sync, "unrestored", path, "has lost a secret, and has a placeholder that stands for none of its own");
    else if (holder)
        sync_tell(sync, "unrestored", path, "has the placeholder of a secret of %s, and not the secret",
                  sync_relative(sync, holder));
}

/* Adds what the file holds now to what it has held. Returns whether any of that is a secret. */
static bool add_present(struct sync *sync, const char *path, json_t *held, json_t *present, bool is_written)
{
    const char *placeholder;
    json_t *value;
    bool has_lost = false;
    json_object_foreach (held, placeholder, value)
        has_lost |= json_is_string(value) && !json_object_get(present, placeholder);
    json_object_foreach (present, placeholder, value) {
        if (json_is_null(value) && json_object_get(held, placeholder))
            continue;
        if (json_is_null(value) && is_written)
            note_stray(sync, path, placeholder, has_lost);
        json_object_set_nocheck(held, placeholder, value);
    }
    return has_secret(held);
}

/* What it has held under this name, or under its last one. */
static json_t *recall(const struct originals *originals, const char *path, const char *identity)
{
    json_t *held = json_object_get(originals->held, path);
    const char *last = identity ? member_text(originals->paths, identity) : NULL;
    held = held ? json_incref(held) : must(json_object());
    if (last && !text_equal(last, path))
        json_object_update_missing(held, json_object_get(originals->held, last));
    return held;
}

static void read_file(struct sync *sync, const char *path)
{
    struct originals *originals = &sync->originals;
    AUTO_CLOSE int fd = disk_open(path);
    struct stat status;
    json_object_del(originals->present, path);
    if (fd < 0 || fstat(fd, &status) < 0 || !is_text(fd, &status))
        return;
    AUTO_KNOWN present = {0};
    known_add(&present, fcntl(fd, F_DUPFD_CLOEXEC, 0));
    if (!json_object_size(known_values(&(struct content_question){originals->filter, &present})))
        return;
    AUTO_FREE char *identity = disk_identity(path);
    AUTO_KNOWN held = {.values = recall(originals, path, identity)};
    if (!add_present(sync, path, held.values, present.values, !time_is_before(status.st_ctim, sync->began)))
        return;
    json_object_set_nocheck(originals->held, path, held.values);
    json_object_set_nocheck(originals->present, path, present.values);
    if (identity)
        map_set(originals->paths, identity, path);
    /* A change to a protected file is held, and applying it puts the secret back. */
    bool is_protected = path_judge(&sync->rules, sync_relative(sync, path), S_IFREG).class == PATH_PROTECTED;
    const struct content_question question = {originals->filter, &held, .any_secret = true};
    bool is_done = is_protected || content_judge(&question, fd).kind != CONTENT_RESTORE ||
                   put_back(sync, &question, path, fd, &status);
    AUTO_FREE char *stamp = status_stamp(&status);
    map_set(originals->stamps, path, is_done && disk_is_settled(&status) ? stamp : "");
}

/* A large log that keeps growing must not take all the time that commands wait for. */
static void examine(struct sync *sync, const char *path)
{
    struct originals *originals = &sync->originals;
    int64_t began_ms = clock_ms();
    bool rests = began_ms < json_integer_value(json_object_get(originals->rests, path));
    map_set(originals->waiting, path, rests ? "" : NULL);
    if (rests)
        return;
    read_file(sync, path);
    int64_t spent_ms = clock_ms() - began_ms;
    if (spent_ms > SLICE_MS && disk_status(path).st_size > (off_t)(256 * KIB))
        json_object_set_new_nocheck(originals->rests, path, json_integer(began_ms + spent_ms * REST_PER_READING));
}

void originals_notice(struct sync *sync, const char *path)
{
    struct originals *originals = &sync->originals;
    if (!originals->filter)
        return;
    list_add(&originals->unread, path);
    if (text_equal(path, sync->workspace) && !originals->is_reading) {
        originals->is_reading = true;
        originals->table->readers++;
    }
}

/* With `only_written`, it passes over what has not changed during the session. */
static void read_next(struct sync *sync, bool only_written)
{
    struct list *unread = &sync->originals.unread;
    unread->count--;
    AUTO_FREE char *path = TAKE(unread->items[unread->count]);
    const char *inner = text_equal(path, sync->workspace) ? "" : sync_relative(sync, path);
    struct stat status = disk_status(path);
    if (path_in_git(inner) || (only_written && time_is_before(status.st_ctim, sync->began)))
        return;
    AUTO_LIST names = {0};
    if (!S_ISDIR(status.st_mode))
        examine(sync, path);
    else if (path_judge(&sync->rules, inner, S_IFDIR).class != PATH_HIDDEN)
        disk_names(path, &names);
    for (size_t i = 0; i < names.count; i++)
        list_adopt(unread, path_join(path, names.items[i]));
}

void originals_read_some(struct sync *sync)
{
    struct originals *originals = &sync->originals;
    for (int64_t until_ms = clock_ms() + SLICE_MS; originals->unread.count && clock_ms() < until_ms;)
        read_next(sync, false);
    if (originals->is_reading && !originals->unread.count) {
        originals->is_reading = false;
        originals->table->readers--;
    }
}

void originals_sweep(struct sync *sync)
{
    struct originals *originals = &sync->originals;
    if (!originals->filter)
        return;
    /* A value that is known only now may stand in any file. */
    if (originals->known_count != filter_known_count(originals->filter))
        originals_notice(sync, sync->workspace);
    originals->known_count = filter_known_count(originals->filter);
    AUTO_LIST paths = {0};
    for (void *at = json_object_iter(originals->stamps); at; at = json_object_iter_next(originals->stamps, at)) {
        struct stat status = disk_status(json_object_iter_key(at));
        AUTO_FREE char *stamp = status_stamp(&status);
        if (text_equal(stamp, json_string_value(json_object_iter_value(at))))
            continue;
        list_add(&paths, json_object_iter_key(at));
        json_object_iter_set_new(originals->stamps, at, json_string(disk_is_settled(&status) ? stamp : ""));
    }
    map_keys(originals->waiting, &paths);
    for (size_t i = 0; i < paths.count; i++)
        examine(sync, paths.items[i]);
}

/* Keeps each secret that no file has any more, if some file was given its placeholder. */
static void rescue(struct sync *sync)
{
    const struct originals *originals = &sync->originals;
    AUTO_WIPED text = {0};
    const char *path, *placeholder;
    json_t *held, *secret;
    json_object_foreach (originals->held, path, held)
        json_object_foreach (held, placeholder, secret)
            if (json_is_string(secret) && value_table_has_stray(originals->table, placeholder) &&
                !holder_of(originals, placeholder))
                buffer_printf(&text, "# %s from %s\n%s\n", placeholder, sync_relative(sync, path),
                              json_string_value(secret));
    if (!text.length)
        return;
    AUTO_FREE char *kept = text_format(ENCLOSED_STORE "/rescued/%s", sync->id);
    AUTO_FREE char *store = store_path(sync->session->state, sync->workspace);
    if (disk_write(kept, text.data, text.length, 0600))
        sync_tell_at_exit(
            sync, "unrestored", "",
            "only a placeholder is left of a secret that was moved: copy it from %s%s, and delete that file", store,
            kept + strlen(ENCLOSED_STORE));
    else
        sync_tell_at_exit(sync, "unrestored", "",
                          "only a placeholder is left of a secret that was moved, which cannot be kept: %s",
                          strerror(errno));
}

void originals_end(struct sync *sync)
{
    struct originals *originals = &sync->originals;
    if (!originals->filter)
        return;
    json_object_clear(originals->rests);
    while (originals->unread.count)
        read_next(sync, true);
    json_object_clear(originals->rests);
    originals_sweep(sync);
    /* A stage has left the real files alone. */
    if (sync->session->state && !sync->session->is_staged)
        rescue(sync);
}

bool originals_begin(struct sync *sync, struct value_table *table, struct error *error)
{
    struct filter *filter = filter_new(sync->manifest, table->filter_key, error);
    if (!filter)
        return false;
    filter_use_table(filter, table);
    sync->originals = (struct originals){filter,    map_new(),      map_new(),
                                         map_new(), map_new(),      map_new(),
                                         map_new(), .table = table, .known_count = filter_known_count(filter)};
    originals_notice(sync, sync->workspace);
    originals_read_some(sync);
    return true;
}
