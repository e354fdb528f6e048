/* One session's record, from its launch to its end. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/store.h"
#include "workspace/undo/snapshot.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

enum { MOST_NAMED = 8 };

struct undo {
    struct undo_scope scope;
    char *id;
    json_t *before, *notes;
    int spans;
    bool has_new_notes;
};

static int open_spans(const char *id)
{
    AUTO_CLOSE int marks = open(ENCLOSED_STORE "/own", O_PATH | O_CLOEXEC);
    return own_open_spans(marks, id);
}

static bool save(const char *id, const char *name, json_t *map)
{
    AUTO_FREE char *path = undo_path(id, name);
    return map_save(path, map);
}

static json_t *load_cache(void)
{
    AUTO_LIST ids = {0};
    undo_list(&ids);
    AUTO_FREE char *path = ids.count ? undo_path(ids.items[0], "before") : NULL;
    return path ? map_load(path) : map_new();
}

static struct timespec began_of(const json_t *notes)
{
    const char *text = member_text(notes, "began");
    return text && strchr(text, '.')
               ? (struct timespec){strtoll(text, NULL, 10), strtol(strchr(text, '.') + 1, NULL, 10)}
               : (struct timespec){0};
}

struct undo *undo_begin(const struct undo_scope *scope, const char *id, struct list *unrecorded, struct error *error)
{
    AUTO(json_t) *cache = load_cache();
    AUTO(json_t) *before = map_new();
    AUTO(json_t) *notes = map_new();
    if (!snapshot_take(scope, cache, before, notes, unrecorded, error))
        return NULL;
    /* Nothing that is there already may seem to be newer. */
    struct timespec began = clock_of_files();
    while (!time_is_before(began, clock_of_files()))
        poll(NULL, 0, 1);
    began = clock_of_files();
    AUTO_FREE char *text = text_format("%012lld.%09ld", (long long)began.tv_sec, began.tv_nsec);
    map_set(notes, "began", text);
    if (!save(id, "before", before) || !save(id, "notes", notes))
        return error_set_errno(error, "cannot write in the state folder"), NULL;
    struct undo *undo = allocate(sizeof *undo);
    *undo = (struct undo){*scope, text_copy(id), TAKE(before), TAKE(notes), open_spans(id)};
    return undo;
}

void undo_note_span(struct undo *undo, struct timespec from)
{
    if (undo)
        own_note_span(undo->spans, from);
}

void undo_note_ref(struct undo *undo, const char *git_folder, const char *name, const char *before, const char *after)
{
    if (!undo)
        return;
    AUTO_FREE char *key = text_format(NOTE_REF "%s\n%s", git_folder, name);
    const char *noted = member_text(undo->notes, key);
    AUTO_FREE char *first = pair_first(noted);
    AUTO_FREE char *last = pair_second(noted);
    /* If the person has moved it in between, theirs is the value to go back to. */
    const char *start = noted && text_same(last, before) ? first : before;
    AUTO_FREE char *pair = text_same(start, after) ? NULL : pair_join(start, after);
    map_set(undo->notes, key, pair);
    undo->has_new_notes = true;
}

void undo_note_index(struct undo *undo, const char *path)
{
    AUTO_FREE char *key = text_format(NOTE_INDEX "%s", path);
    if (!undo || json_object_get(undo->notes, key))
        return;
    AUTO_FREE char *version = store_keep(ENCLOSED_STORE, path);
    AUTO_FREE char *pair = version || errno == ENOENT ? pair_join(version, NULL) : NULL;
    map_set(undo->notes, key, pair);
    undo->has_new_notes = true;
}

void undo_save_notes(struct undo *undo)
{
    if (undo && undo->has_new_notes)
        undo->has_new_notes = !save(undo->id, "notes", undo->notes);
}

void record_finish_notes(json_t *notes)
{
    for (void *at = json_object_iter(notes); at; at = json_object_iter_next(notes, at)) {
        if (!text_starts(json_object_iter_key(at), NOTE_INDEX))
            continue;
        AUTO_FREE char *before = pair_first(json_string_value(json_object_iter_value(at)));
        AUTO_FREE char *after = store_keep(ENCLOSED_STORE, json_object_iter_key(at) + strlen(NOTE_INDEX));
        AUTO_FREE char *pair = pair_join(before, after);
        json_object_iter_set_new(notes, at, json_string_nocheck(pair));
    }
}

static bool is_in_spans(const struct buffer *spans, struct timespec time)
{
    struct span span;
    for (size_t at = 0; at + sizeof span <= spans->length; at += sizeof span) {
        memcpy(&span, spans->data + at, sizeof span);
        if (!time_is_before(time, span.from) && !time_is_before(span.to, time))
            return true;
    }
    return false;
}

json_t *record_compare(const struct undo_scope *scope, const char *id, json_t *before, struct list *ignored,
                       struct error *error)
{
    AUTO_FREE char *notes_path = undo_path(id, "notes");
    AUTO(json_t) *notes = map_load(notes_path);
    struct timespec began = began_of(notes);
    struct span beat = store_read_beat(ENCLOSED_STORE, id);
    AUTO_CLOSE int file = open_spans(id);
    AUTO_BUFFER spans = {0};
    if (beat.to.tv_sec)
        buffer_append(&spans, &beat, sizeof beat);
    if (file < 0 || !fd_read_all(file, LIMIT_BUFFER_BYTES, &spans, error))
        return error_set_errno(error, "cannot read when the session wrote"), NULL;
    json_t *changes = spans.length ? snapshot_compare(scope, before, began, ignored, error) : map_new();
    for (void *at = json_object_iter(changes); at; at = json_object_iter_next(changes, at)) {
        AUTO_PLACE(place);
        if (!disk_find(json_object_iter_key(at), &place) || !place.status.st_mode)
            continue;
        struct timespec changed = S_ISDIR(place.status.st_mode) ? place_birth(&place) : place.status.st_ctim;
        AUTO_FREE char *marked = text_format("!%s", json_string_value(json_object_iter_value(at)));
        if (!time_is_before(changed, began) && !is_in_spans(&spans, changed))
            json_object_iter_set_new(changes, at, json_string_nocheck(marked));
    }
    return changes;
}

static void tell_list(undo_teller *tell, void *context, const char *kind, const char *start, const struct list *names)
{
    AUTO_BUFFER text = {0};
    buffer_append_text(&text, start);
    for (size_t i = 0; i < names->count && i < MOST_NAMED; i++)
        buffer_printf(&text, "%s %s", i ? "," : ":", names->items[i]);
    if (names->count > MOST_NAMED)
        buffer_printf(&text, " and %zu more", names->count - MOST_NAMED);
    if (names->count)
        tell(context, kind, text.data);
}

struct search {
    struct timespec began;
    bool is_found;
};

static bool find_newer(void *context, const struct walk_entry *entry)
{
    struct search *search = context;
    struct place place = entry->place;
    /* Python writes its caches whenever it runs. */
    if (search->is_found || text_equal(place.name, "__pycache__") || text_equal(place.name, ".cache"))
        return false;
    search->is_found =
        !S_ISDIR(place.status.st_mode) && place_look(&place) && !time_is_before(place.status.st_ctim, search->began);
    return true;
}

static bool has_changed_code(const char *folder, const char *inner, struct timespec began)
{
    struct search search = {began};
    if (path_in_dependency(inner) || disk_has(folder, "pyvenv.cfg") || disk_has(folder, "bin") ||
        text_equal(path_name(inner), "vendor"))
        disk_walk(folder, find_newer, &search);
    return search.is_found;
}

static bool is_dotfile(const char *inner)
{
    return (*inner == '.' || strstr(inner, "/.")) && !path_in_git(inner);
}

static void tell_findings(const struct undo *undo, json_t *changes, struct list *ignored, undo_teller *tell,
                          void *context)
{
    size_t skipped = strlen(undo->scope.workspace) + 1, count = 0;
    struct timespec began = began_of(undo->notes);
    AUTO_LIST dotfiles = {0};
    AUTO_LIST folders = {0};
    AUTO_LIST lost = {0};
    const char *path;
    json_t *pair;
    json_object_foreach (changes, path, pair) {
        if (*json_string_value(pair) == '!')
            continue;
        count++;
        if (is_dotfile(path + skipped))
            list_add(&dotfiles, path + skipped);
        if (strstr(json_string_value(pair), " unrecorded\t"))
            list_add(&lost, path + skipped);
    }
    for (size_t i = 0; i < ignored->count; i++) {
        char *entry = ignored->items[i];
        bool is_folder = text_ends(entry, "/");
        entry[strlen(entry) - is_folder] = '\0';
        if (strlen(entry) <= skipped)
            continue;
        if (is_folder && has_changed_code(entry, entry + skipped, began))
            list_printf(&folders, "%s/", entry + skipped);
        else if (!is_folder && is_dotfile(entry + skipped) && !time_is_before(disk_status(entry).st_ctim, began))
            list_add(&dotfiles, entry + skipped);
    }
    tell_list(tell, context, "dotfiles", "dotfiles were changed, which your tools may act on", &dotfiles);
    tell_list(tell, context, "ignored", "ignored folders that can run code were changed, and cannot be undone",
              &folders);
    tell_list(tell, context, "unrecorded", "changed files were too large to record, or ignored, and cannot be undone",
              &lost);
    AUTO_FREE char *sentence =
        text_format("%zu file%s changed: `sharness-ai changes` shows how, and `sharness-ai undo` puts all back", count,
                    count == 1 ? "" : "s");
    if (count)
        tell(context, "undo", sentence);
}

void undo_finish(struct undo *undo, bool ran_commands, undo_teller *tell, void *context)
{
    if (!undo)
        return;
    AUTO_LIST ignored = {0};
    struct error error;
    AUTO(json_t) *changes =
        record_compare(&undo->scope, undo->id, undo->before, ran_commands ? &ignored : NULL, &error);
    record_finish_notes(undo->notes);
    if (changes && save(undo->id, "notes", undo->notes) && save(undo->id, "changes", changes))
        return tell_findings(undo, changes, &ignored, tell, context);
    AUTO_FREE char *sentence =
        text_format("what the session changed could not be listed, which `sharness-ai changes` tries again: %s",
                    changes ? strerror(errno) : error.text);
    tell(context, "unrecorded", sentence);
}

void undo_finish_dead(const struct undo_scope *scope, const char *id)
{
    AUTO_FREE char *notes_path = undo_path(id, "notes");
    AUTO_FREE char *before_path = undo_path(id, "before");
    AUTO_FREE char *changes_path = undo_path(id, "changes");
    if (!disk_status(notes_path).st_mode || disk_status(changes_path).st_mode)
        return;
    AUTO(json_t) *notes = map_load(notes_path);
    AUTO(json_t) *before = map_load(before_path);
    struct error ignored;
    AUTO(json_t) *changes = record_compare(scope, id, before, NULL, &ignored);
    record_finish_notes(notes);
    if (changes && map_save(notes_path, notes))
        (void)!map_save(changes_path, changes);
}

struct undo *undo_resume(const char *id)
{
    AUTO_FREE char *path = undo_path(id, "notes");
    if (!disk_status(path).st_mode)
        return NULL;
    struct undo *undo = allocate(sizeof *undo);
    *undo = (struct undo){.id = text_copy(id), .notes = map_load(path), .spans = -1};
    return undo;
}

void undo_free(struct undo *undo)
{
    if (!undo)
        return;
    free(undo->id);
    json_decref(undo->before);
    json_decref(undo->notes);
    fd_close(&undo->spans);
    free(undo);
}
