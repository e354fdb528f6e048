/*
 * With `mount: bind` nothing stands between the app and its files, so it can write a placeholder over the secret that
 * the model saw it for. The syncer remembers each file's secrets, and puts them back. While it has files to
 * read, sharness.llm shows the model no placeholder.
 */
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "files/content.h"
#include "filter/table.h"
#include "workspace/sync/sync.h"

#include <fcntl.h>
#include <string.h>

#define LIMIT_REMEMBERED_FILE_BYTES LIMIT_UNDO_FILE_BYTES
enum { SNIFFED_BYTES = 512, SLICE_MS = 5 };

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

/* A file that has held the secret for this placeholder: one that is still there, if any is. */
static const char *holder_of(const struct originals *originals, const char *placeholder)
{
    const char *path, *gone = NULL;
    json_t *values;
    json_object_foreach (originals->values, path, values) {
        if (!json_is_string(json_object_get(values, placeholder)))
            continue;
        if (disk_status(path).st_mode)
            return path;
        gone = path;
    }
    return gone;
}

/* If no file that held the secret is left, it has moved here, by a rename or by a copy and a removal. Else NULL. */
static json_t *inherit(struct sync *sync, const char *path, const char *placeholder)
{
    const char *holder = holder_of(&sync->originals, placeholder);
    if (holder && !disk_status(holder).st_mode)
        return json_object_get(json_object_get(sync->originals.values, holder), placeholder);
    if (holder && !json_object_get(sync->originals.borrowers, path))
        sync_tell(sync, "unrestored", path, "has the placeholder of a secret of %s, and not the secret",
                  sync_relative(sync, holder));
    if (holder)
        map_set(sync->originals.borrowers, path, "");
    return NULL;
}

/* Adds what the file holds now to what it has held. */
static void add_present(struct sync *sync, const char *path, json_t *held, json_t *present, bool is_written)
{
    const char *placeholder;
    json_t *value;
    bool has_lost = false, has_stranger = false;
    json_object_foreach (held, placeholder, value)
        has_lost |= json_is_string(value) && !json_object_get(present, placeholder);
    json_object_foreach (present, placeholder, value) {
        json_t *earlier = json_object_get(held, placeholder);
        if (json_is_null(value) && json_is_string(earlier))
            continue;
        json_t *secret = json_is_string(value) ? value : is_written ? inherit(sync, path, placeholder) : NULL;
        has_stranger |= !secret && !earlier;
        json_object_set_nocheck(held, placeholder, secret ? secret : value);
    }
    if (has_lost && has_stranger)
        sync_tell(sync, "unrestored", path, "has lost a secret, and has a placeholder that stands for none of its own");
}

static void examine(struct sync *sync, const char *path)
{
    struct originals *originals = &sync->originals;
    AUTO_CLOSE int fd = disk_open(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !is_text(fd, &status))
        return;
    AUTO_KNOWN present = {0};
    json_t *earlier = json_object_get(originals->values, path);
    AUTO_KNOWN held = {.values = earlier ? json_incref(earlier) : must(json_object())};
    known_add(&present, fcntl(fd, F_DUPFD_CLOEXEC, 0));
    add_present(sync, path, held.values, known_values(&(struct content_question){originals->filter, &present}),
                !time_is_before(status.st_ctim, sync->began));
    if (!has_secret(held.values))
        return;
    json_object_set_nocheck(originals->values, path, held.values);
    const struct content_question question = {originals->filter, &held, .any_secret = true};
    bool is_done = content_judge(&question, fd).kind != CONTENT_RESTORE || put_back(sync, &question, path, fd, &status);
    AUTO_FREE char *stamp = status_stamp(&status);
    map_set(originals->stamps, path, is_done && disk_is_settled(&status) ? stamp : "");
}

static void note_reading(struct originals *originals)
{
    bool is_reading = originals->unread.count > 0;
    if (is_reading != originals->is_reading)
        originals->table->readers += is_reading ? 1 : -1;
    originals->is_reading = is_reading;
}

void originals_notice(struct sync *sync, const char *path)
{
    if (!sync->originals.filter)
        return;
    list_add(&sync->originals.unread, path);
    note_reading(&sync->originals);
}

static char *take_next(struct list *unread)
{
    unread->count--;
    return TAKE(unread->items[unread->count]);
}

static void read_one(struct sync *sync, const char *path)
{
    struct list *unread = &sync->originals.unread;
    const char *inner = text_equal(path, sync->workspace) ? "" : sync_relative(sync, path);
    mode_t type = disk_status(path).st_mode & S_IFMT;
    if (path_in_git(inner) || path_judge(&sync->rules, inner, type).class != PATH_OPEN)
        return;
    AUTO_LIST names = {0};
    if (S_ISDIR(type))
        disk_names(path, &names);
    else
        examine(sync, path);
    for (size_t i = 0; i < names.count; i++)
        list_adopt(unread, path_join(path, names.items[i]));
}

void originals_read_some(struct sync *sync)
{
    for (int64_t until_ms = clock_ms() + SLICE_MS; sync->originals.unread.count && clock_ms() < until_ms;) {
        AUTO_FREE char *path = take_next(&sync->originals.unread);
        read_one(sync, path);
    }
    note_reading(&sync->originals);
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
    bool has_gone = false;
    const char *path;
    json_t *earlier;
    json_object_foreach (originals->stamps, path, earlier) {
        struct stat status = disk_status(path);
        AUTO_FREE char *stamp = status_stamp(&status);
        if (text_equal(stamp, json_string_value(earlier)))
            continue;
        has_gone |= !status.st_mode;
        if (status.st_mode)
            list_add(&paths, path);
        else
            map_set(originals->stamps, path, stamp);
    }
    if (has_gone)
        map_keys(originals->borrowers, &paths);
    for (size_t i = 0; i < paths.count; i++)
        examine(sync, paths.items[i]);
}

void originals_end(struct sync *sync)
{
    struct list *unread = &sync->originals.unread;
    if (!sync->originals.filter)
        return;
    /* Only a file that was written needs to be read now. */
    while (unread->count) {
        AUTO_FREE char *path = take_next(unread);
        if (!time_is_before(disk_status(path).st_ctim, sync->began))
            read_one(sync, path);
    }
    originals_sweep(sync);
}

bool originals_begin(struct sync *sync, struct value_table *table, struct error *error)
{
    struct filter *filter = filter_new(sync->manifest, table->filter_key, error);
    if (!filter)
        return false;
    filter_use_table(filter, table);
    sync->originals = (struct originals){filter,    map_new(),      map_new(),
                                         map_new(), .table = table, .known_count = filter_known_count(filter)};
    originals_notice(sync, sync->workspace);
    originals_read_some(sync);
    return true;
}
