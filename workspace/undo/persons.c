/* Tells the person's changes from the session's, so that `undo` leaves them. */
#include "base/bounds.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/git/ignore.h"
#include "workspace/store.h"
#include "workspace/undo/snapshot.h"

#include <string.h>
#include <sys/file.h>

static struct span span_at(const struct buffer *spans, size_t number)
{
    struct span span;
    memcpy(&span, spans->data + number * sizeof span, sizeof span);
    return span;
}

/* They are in the order of their ends unless the clock was set back, so the order only says where to begin. */
bool spans_include(const struct buffer *spans, struct timespec time)
{
    size_t count = spans->length / sizeof(struct span), first = 0;
    for (size_t end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (time_is_before(span_at(spans, middle).to, time))
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = 0; i < count; i++) {
        struct span span = span_at(spans, first + i < count ? first + i : first + i - count);
        if (!time_is_before(time, span.from) && !time_is_before(span.to, time))
            return true;
    }
    return false;
}

/* The lock waits for a change that sharness.fs has under way. */
static void read_spans(struct undo *undo)
{
    struct buffer *spans = &undo->known_spans;
    char block[1024 * sizeof(struct span)];
    TEMP_FAILURE_RETRY(flock(undo->spans, LOCK_EX));
    for (ssize_t length; (length = pread(undo->spans, block, sizeof block, (off_t)spans->length)) > 0;)
        if (!buffer_append(spans, block, (size_t)length))
            break;
    flock(undo->spans, LOCK_UN);
}

bool undo_may_have_written(struct undo *undo, struct timespec time)
{
    if (undo)
        read_spans(undo);
    return !undo || spans_include(&undo->known_spans, time);
}

/* The paths that sharness.fs has written, as a set of numbers. */
static json_t *written_since(const struct buffer *spans, struct timespec since)
{
    json_t *written = map_new();
    for (size_t i = spans->length / sizeof(struct span); i-- > 0 && !time_is_before(span_at(spans, i).to, since);)
        json_object_setn_new_nocheck(written, (const char *)&(uint64_t){span_at(spans, i).path}, sizeof(uint64_t),
                                     json_true());
    return written;
}

static bool written_has(const json_t *written, const char *inner)
{
    return json_object_getn(written, (const char *)&(uint64_t){own_path_number(inner)}, sizeof(uint64_t));
}

/* The path, or a folder above it. */
static bool written_covers(const json_t *written, const char *inner)
{
    AUTO_FREE char *part = text_copy(inner);
    while (!written_has(written, part) && strchr(part, '/'))
        *strrchr(part, '/') = '\0';
    return written_has(written, part);
}

/* Since the watcher was last asked. */
static bool was_written_meanwhile(struct undo *undo, const char *inner)
{
    read_spans(undo);
    AUTO(json_t) *written = written_since(&undo->known_spans, undo->asked);
    return written_covers(written, inner);
}

struct gathering {
    const char *folder;
    json_t *paths; /* absolute, as a set */
};

static bool gather_entry(void *context, const struct walk_entry *entry)
{
    const struct gathering *gathering = context;
    AUTO_FREE char *path = path_join(gathering->folder, entry->path);
    struct place place = entry->place;
    if (S_ISDIR(place.status.st_mode))
        return !text_equal(place.name, ".git") && !path_in_dependency(entry->path);
    map_set(gathering->paths, path, "");
    return false;
}

/* All that these folders hold, or held. */
static void gather_folders(struct undo *undo, json_t *folders, json_t *paths)
{
    for (void *at = json_object_iter(folders); at; at = json_object_iter_next(folders, at))
        disk_walk(json_object_iter_key(at), gather_entry, &(struct gathering){json_object_iter_key(at), paths});
    for (const char *path = NULL; (path = inventory_next(&undo->before, path));)
        if (set_covers(folders, path))
            map_set(paths, path, "");
    FOR_EACH_NOTE (undo->notes, NOTE_PERSON, key, path, version)
        if (set_covers(folders, path))
            map_set(paths, path, "");
    FOR_EACH_NOTE (undo->notes, NOTE_LOST, key, path, identity)
        if (set_covers(folders, path) && !disk_status(path).st_mode)
            map_set(paths, path, "");
}

static void note_version(struct undo *undo, const char *path)
{
    const char *inner = path + strlen(undo->scope.workspace) + 1;
    struct stat status = disk_status(path);
    if (status.st_mode && path_judge(undo->scope.rules, inner, S_IFREG).class == PATH_HIDDEN)
        return;
    bool fits = (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) && status.st_size <= LIMIT_UNDO_FILE_BYTES &&
                undo->copied + status.st_size <= LIMIT_UNDO_BYTES;
    AUTO_FREE char *kept = fits ? store_keep(ENCLOSED_STORE, path) : NULL;
    AUTO_FREE char *version = kept ? TAKE(kept) : snapshot_version_of(path);
    undo->copied += fits ? status.st_size : 0;
    /* Asked afterwards: then what was copied may be the app's. */
    if (was_written_meanwhile(undo, inner))
        return;
    note_set(undo->notes, NOTE_PERSON, path, version ? version : VERSION_NONE);
    undo->has_new_notes = true;
}

static void note_versions(struct undo *undo, json_t *paths)
{
    const char *workspace = undo->scope.workspace;
    AUTO_LIST unknown = {0};
    for (void *at = json_object_iter(paths); at; at = json_object_iter_next(paths, at)) {
        const char *path = json_object_iter_key(at);
        bool is_there = disk_status(path).st_mode;
        undo->has_new_notes |= !is_there && note_get(undo->notes, NOTE_LOST, path);
        if (!is_there)
            note_set(undo->notes, NOTE_LOST, path, NULL);
        if (inventory_get(&undo->before, path) || note_get(undo->notes, NOTE_PERSON, path))
            note_version(undo, path);
        else if (is_there)
            list_add(&unknown, path + strlen(workspace) + 1);
    }
    AUTO(json_t) *ignored = ignore_find(workspace, note_get(undo->notes, NOTE_TREE, workspace), &unknown);
    for (size_t i = 0; i < unknown.count; i++) {
        AUTO_FREE char *path = path_join(workspace, unknown.items[i]);
        if (!json_object_get(ignored, unknown.items[i]))
            note_version(undo, path);
    }
}

static char *without_slash(const char *path)
{
    return text_slice(path, strlen(path) - text_ends(path, "/"));
}

/* What the session did since the watcher was asked the time before. */
struct recent {
    const struct buffer *spans;
    struct timespec began;
    struct timespec since; /* from then on, `written` names all that it wrote */
    const json_t *written;
};

/* A command's span names no path. */
static struct timespec after_commands(const struct buffer *spans, struct timespec since)
{
    for (size_t i = spans->length / sizeof(struct span); i-- > 0 && !time_is_before(span_at(spans, i).to, since);)
        if (!span_at(spans, i).path)
            return span_at(spans, i).to;
    return since;
}

/* A file is also touched by being opened for writing, and a folder that was moved may be known by its former name. */
static bool is_persons_touch(const struct recent *recent, const char *inner, const struct stat *status, bool has_parent)
{
    if (!status->st_mode || S_ISDIR(status->st_mode))
        return has_parent && !written_covers(recent->written, inner);
    if (time_is_before(status->st_ctim, recent->began))
        return false;
    if (!spans_include(recent->spans, status->st_ctim))
        return true;
    /* The app may have been writing another file. The loss of another link changes no mtime. */
    bool is_fresh = !time_is_before(status->st_ctim, recent->since) && !time_is_before(status->st_mtim, recent->since);
    return is_fresh && status->st_nlink == 1 && !written_covers(recent->written, inner);
}

/* The app may already have written in a folder that the person has made. */
static void add_unless_written(const struct undo *undo, const struct recent *recent, json_t *found, json_t *paths)
{
    for (void *at = json_object_iter(found); at; at = json_object_iter_next(found, at)) {
        const char *path = json_object_iter_key(at);
        if (!written_has(recent->written, path + strlen(undo->scope.workspace) + 1))
            map_set(paths, path, "");
    }
}

void undo_note_touched(struct undo *undo, const struct list *touched, struct timespec asked)
{
    if (!undo)
        return;
    struct timespec since = undo->asked;
    undo->asked = asked;
    if (!touched->count)
        return;
    /* The files first: the app may be changing them again, and a change without its span would pass for the person's.
     */
    AUTO_FREE struct stat *statuses = allocate(touched->count * sizeof *statuses);
    for (size_t i = 0; i < touched->count; i++) {
        AUTO_FREE char *inner = without_slash(touched->items[i]);
        AUTO_FREE char *path = path_join(undo->scope.workspace, inner);
        statuses[i] = disk_status(path);
    }
    read_spans(undo);
    AUTO(json_t) *written = written_since(&undo->known_spans, since);
    const struct recent recent = {&undo->known_spans, record_began(undo->notes),
                                  after_commands(&undo->known_spans, since), written};
    AUTO(json_t) *folders = map_new();
    AUTO(json_t) *paths = map_new();
    for (size_t i = 0; i < touched->count; i++) {
        bool is_folder = text_ends(touched->items[i], "/");
        AUTO_FREE char *inner = without_slash(touched->items[i]);
        AUTO_FREE char *path = path_join(undo->scope.workspace, inner);
        AUTO_FREE char *parent = path_parent(path);
        const struct stat status = statuses[i];
        bool has_parent = status.st_mode || !strchr(inner, '/') || S_ISDIR(disk_status(parent).st_mode);
        if (!is_persons_touch(&recent, inner, &status, has_parent))
            continue;
        if (!is_folder || !path_in_dependency(inner) || !status.st_mode)
            map_set(is_folder ? folders : paths, path, "");
    }
    AUTO(json_t) *found = map_new();
    if (json_object_size(folders))
        gather_folders(undo, folders, found);
    add_unless_written(undo, &recent, found, paths);
    note_versions(undo, paths);
    undo_save_notes(undo);
}

struct search {
    const struct buffer *spans;
    struct timespec began;
    bool is_found;
};

static bool is_persons_time(const struct search *search, struct timespec time)
{
    return !time_is_before(time, search->began) && !spans_include(search->spans, time);
}

/* An editor refreshes the index. */
static bool find_persons_file(void *context, const struct walk_entry *entry)
{
    struct search *search = context;
    struct place place = entry->place;
    search->is_found |= S_ISREG(place.status.st_mode) && !text_equal(place.name, "index") && place_look(&place) &&
                        is_persons_time(search, place.status.st_ctim);
    return !search->is_found;
}

static bool is_persons(const struct buffer *spans, struct timespec began, const char *path)
{
    struct search search = {spans, began};
    struct stat status = disk_status(path);
    if (S_ISDIR(status.st_mode) && text_equal(path_name(path), ".git"))
        disk_walk(path, find_persons_file, &search);
    return search.is_found || (status.st_mode && !S_ISDIR(status.st_mode) && is_persons_time(&search, status.st_ctim));
}

void persons_apply(json_t *notes, const struct buffer *spans, struct timespec began, json_t *changes)
{
    AUTO(json_t) *theirs = map_new();
    FOR_EACH_NOTE (notes, NOTE_PERSON, key, path, text) {
        const char *version = text_equal(text, VERSION_NONE) ? NULL : text;
        AUTO_FREE char *now = snapshot_version_of(path);
        AUTO_FREE char *pair = pair_join(version, now);
        if (text_same(now, version))
            map_set(theirs, path, "");
        else if (!is_persons(spans, began, path))
            map_set(changes, path, pair);
    }
    for (void *at = json_object_iter(changes); at; at = json_object_iter_next(changes, at)) {
        AUTO_FREE char *marked = text_format("!%s", json_string_value(json_object_iter_value(at)));
        if (json_object_get(theirs, json_object_iter_key(at)) || is_persons(spans, began, json_object_iter_key(at)))
            json_object_iter_set_new(changes, at, json_string_nocheck(marked));
    }
}
