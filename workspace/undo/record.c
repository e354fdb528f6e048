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

static void load_cache(struct inventory *cache)
{
    AUTO_LIST ids = {0};
    undo_list(&ids);
    AUTO_FREE char *path = ids.count ? undo_path(ids.items[0], "before") : NULL;
    if (path)
        inventory_load(cache, path);
}

struct timespec record_began(const json_t *notes)
{
    const char *text = member_text(notes, "began");
    return text && strchr(text, '.')
               ? (struct timespec){strtoll(text, NULL, 10), strtol(strchr(text, '.') + 1, NULL, 10)}
               : (struct timespec){0};
}

struct undo *undo_begin(const struct undo_scope *scope, const char *id, struct list *unrecorded, struct error *error)
{
    AUTO_INVENTORY cache = {0};
    AUTO_INVENTORY before = {0};
    AUTO_FREE char *before_path = undo_path(id, "before");
    AUTO(json_t) *notes = map_new();
    load_cache(&cache);
    if (!snapshot_take(scope, &cache, &before, notes, unrecorded, error))
        return NULL;
    /* Nothing that is there already may seem to be newer. */
    struct timespec began = clock_of_files();
    while (!time_is_before(began, clock_of_files()))
        poll(NULL, 0, 1);
    began = clock_of_files();
    AUTO_FREE char *text = text_format("%012lld.%09ld", (long long)began.tv_sec, began.tv_nsec);
    map_set(notes, "began", text);
    if (!inventory_save(&before, before_path) || !save(id, "notes", notes))
        return error_set_errno(error, "cannot write in the state folder"), NULL;
    struct undo *undo = allocate(sizeof *undo);
    *undo = (struct undo){*scope, text_copy(id), before, TAKE(notes), open_spans(id)};
    before = (struct inventory){0};
    return undo;
}

void undo_note_span(struct undo *undo, struct timespec from)
{
    if (undo)
        own_note_span(undo->spans, from, 0);
}

void undo_save_notes(struct undo *undo)
{
    if (undo && undo->has_new_notes)
        undo->has_new_notes = !save(undo->id, "notes", undo->notes);
}

json_t *record_compare(const struct undo_scope *scope, const char *id, const struct inventory *before,
                       struct list *ignored, struct error *error)
{
    AUTO_FREE char *notes_path = undo_path(id, "notes");
    AUTO(json_t) *notes = map_load(notes_path);
    struct timespec began = record_began(notes);
    struct span beat = store_read_beat(ENCLOSED_STORE, id);
    AUTO_CLOSE int file = open_spans(id);
    AUTO_BUFFER spans = {0};
    if (beat.to.tv_sec)
        buffer_append(&spans, &beat, sizeof beat);
    if (file < 0 || !fd_read_all(file, LIMIT_BUFFER_BYTES, &spans, error))
        return error_set_errno(error, "cannot read when the session wrote"), NULL;
    json_t *changes = spans.length ? snapshot_compare(scope, before, began, ignored, error) : map_new();
    if (changes && spans.length)
        persons_apply(notes, &spans, began, changes);
    return changes;
}

void undo_finish(struct undo *undo, undo_teller *tell, void *context)
{
    if (!undo)
        return;
    AUTO_LIST ignored = {0};
    struct error error;
    undo_save_notes(undo);
    AUTO(json_t) *changes = record_compare(&undo->scope, undo->id, &undo->before, &ignored, &error);
    record_finish_notes(undo->notes);
    if (changes && save(undo->id, "notes", undo->notes) && save(undo->id, "changes", changes))
        return summary_tell(undo, changes, &ignored, tell, context);
    AUTO_FREE char *sentence =
        text_format("what the session changed could not be listed, which `sharness-ai changes%s` tries again: %s",
                    undo->scope.review_flags, changes ? strerror(errno) : error.text);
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
    AUTO_INVENTORY before = {0};
    inventory_load(&before, before_path);
    struct error ignored;
    AUTO(json_t) *changes = record_compare(scope, id, &before, NULL, &ignored);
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
    inventory_free(&undo->before);
    json_decref(undo->notes);
    buffer_free(&undo->known_spans);
    fd_close(&undo->spans);
    free(undo);
}
