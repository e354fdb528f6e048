/* The latest session's changes, as the person asks for them. */
#include "base/bounds.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/git/settings.h"
#include "workspace/store.h"
#include "workspace/undo/snapshot.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

enum { OBJECTS_AT_ONCE = 2000 };

bool paths_select(const struct list *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_within(path, paths->items[i]))
            return true;
    return !paths->count;
}

void undo_view_free(struct undo_view *view)
{
    for (size_t i = 0; i < view->count; i++) {
        free(view->items[i].path);
        free(view->items[i].before);
        free(view->items[i].after);
    }
    free(view->items);
    free(view->id);
    json_decref(view->notes);
    json_decref(view->changes);
    *view = (struct undo_view){0};
}

void undo_view_refs(const struct undo_view *view, undo_ref_visitor *visit, void *context)
{
    AUTO_LIST keys = {0};
    map_keys(view->notes, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i], *name = strrchr(key, '\n');
        if (!text_starts(key, NOTE_REF) || !name)
            continue;
        AUTO_FREE char *folder = text_slice(key + strlen(NOTE_REF), (size_t)(name - key) - strlen(NOTE_REF));
        AUTO_FREE char *before = pair_first(member_text(view->notes, key));
        AUTO_FREE char *after = pair_second(member_text(view->notes, key));
        visit(context, &(struct undo_ref){key, folder, name + 1, before, after});
    }
}

void undo_view_git_files(const struct undo_view *view, undo_ref_visitor *visit, void *context)
{
    FOR_EACH_NOTE (view->notes, NOTE_FILE, key, path, pair) {
        AUTO_FREE char *before = pair_first(pair);
        AUTO_FREE char *after = pair_second(pair);
        if (notes_is_lasting(path))
            visit(context, &(struct undo_ref){key, path, "", before, after});
    }
}

bool undo_view_has(const struct undo_view *view, const char *path)
{
    FOR_EACH_NOTE (view->notes, NOTE_LOST, key, lost, identity)
        if (path_within(lost, path))
            return true;
    for (size_t i = 0; i < view->count; i++)
        if (path_within(view->items[i].path, path))
            return true;
    return false;
}

struct timespec undo_view_began(const struct undo_view *view)
{
    return record_began(view->notes);
}

void undo_view_introduce(const struct undo_view *view)
{
    char began[sizeof "2000-01-01 00:00:00"];
    strftime(began, sizeof began, "%F %T", gmtime(&(time_t){record_began(view->notes).tv_sec}));
    say("the recorded session began at %s UTC", began);
    if (note_get(view->notes, NOTE_DOUBT, ""))
        say("something could write between its commands (a background process, another session, or `mount: bind`), so "
            "your own edits of that "
            "time count as the session's");
}

static bool load(const struct undo_scope *scope, struct undo_view *view, struct error *error)
{
    AUTO_FREE char *notes = undo_path(view->id, "notes");
    AUTO_FREE char *changes = undo_path(view->id, "changes");
    AUTO_FREE char *before_path = undo_path(view->id, "before");
    view->notes = map_load(notes);
    view->is_running = store_is_running(ENCLOSED_STORE, view->id);
    if (disk_status(changes).st_mode)
        return (view->changes = map_load(changes));
    AUTO_INVENTORY before = {0};
    inventory_load(&before, before_path);
    record_finish_notes(view->notes);
    return (view->changes =
                member_text(view->notes, "began") ? record_compare(scope, view->id, &before, NULL, error) : map_new());
}

bool undo_view_open(const struct undo_scope *scope, const struct list *asked, struct undo_view *view,
                    struct error *error)
{
    AUTO_LIST ids = {0};
    undo_list(&ids);
    for (size_t i = 0; i < ids.count && !view->id; i++) {
        AUTO_LIST paths = {0};
        view->id = text_copy(ids.items[i]);
        if (!load(scope, view, error))
            return false;
        map_keys(view->changes, &paths);
        bool is_undone = note_get(view->notes, NOTE_UNDONE, ""), has_news = notes_have_news(view->notes),
             is_asked = false;
        view->items = allocate((paths.count + 1) * sizeof *view->items);
        for (size_t at = 0; at < paths.count; at++) {
            const char *pair = member_text(view->changes, paths.items[at]);
            bool is_persons = *pair == '!';
            has_news |= !is_persons;
            view->items[view->count++] = (struct undo_change){text_copy(paths.items[at]), pair_first(pair + is_persons),
                                                              pair_second(pair), is_persons};
        }
        for (size_t at = 0; at < asked->count; at++)
            is_asked |= undo_view_has(view, asked->items[at]) || path_in_git(asked->items[at]);
        if (asked->count ? !is_asked || !(has_news || is_undone) : !has_news || is_undone)
            undo_view_free(view);
    }
    return true;
}

/* The git folder of the deepest working tree that held a path. */
static const char *repository_of(const struct undo_view *view, const char *path)
{
    AUTO_FREE char *key = text_format(NOTE_TREE "%s", path);
    for (char *slash; (slash = strrchr(key, '/'));) {
        *slash = '\0';
        if (member_text(view->notes, key))
            return member_text(view->notes, key);
    }
    return "";
}

/* `git cat-file --batch` prints each object after a line with its name and size. */
static void unpack(int file)
{
    AUTO_CLOSE int blobs =
        disk_make_folders(ENCLOSED_STORE "/blobs") ? open(ENCLOSED_STORE "/blobs", O_PATH | O_CLOEXEC) : -1;
    char head[128];
    ssize_t length;
    for (off_t at = 0; (length = pread(file, head, sizeof head - 1, at)) > 0;) {
        head[length] = '\0';
        at += (off_t)strcspn(head, "\n") + 1;
        *strchrnul(head, '\n') = '\0';
        const char *size = strstr(head, " blob ");
        if (!size)
            continue;
        off_t count = strtoll(size + strlen(" blob "), NULL, 10);
        AUTO_FREE char *name = text_format("git:%.*s", (int)(size - head), head);
        AUTO_CLOSE int draft = draft_new(blobs);
        if (draft < 0 || !draft_copy(draft, file, at, count) || lseek(draft, 0, SEEK_END) != count ||
            !draft_install(draft, &(struct place){blobs, name}, 0600, false))
            return;
        at += count + 1;
    }
}

static void fetch(const char *git_folder, struct buffer *names)
{
    AUTO_FREE char *objects = path_join(git_folder, "objects");
    AUTO_CLOSE int store = open(ENCLOSED_STORE, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int output = names->length ? draft_new(store) : -1;
    struct git_call call = {{objects}, .input = names, .output_fd = output};
    struct error error;
    if (output < 0)
        return;
    settings_read_format(git_folder, &call.format);
    if (!GIT(&call, &error, "cat-file", "--batch", "--buffer"))
        say("%s", error.text);
    unpack(output);
    buffer_free(names);
}

void undo_view_fetch(const struct undo_view *view, const struct list *paths, bool skips_removed)
{
    AUTO_BUFFER names = {0};
    const char *repository = "";
    for (size_t i = 0, count = 0; i < view->count; i++) {
        const struct undo_change *change = &view->items[i];
        const char *name = change->before ? strstr(change->before, " git:") : NULL;
        if (!name || (skips_removed && !change->after) || !paths_select(paths, change->path))
            continue;
        if (!text_equal(repository, repository_of(view, change->path)) || ++count % OBJECTS_AT_ONCE == 0)
            fetch(repository, &names);
        repository = repository_of(view, change->path);
        buffer_printf(&names, "%s\n", name + strlen(" git:"));
    }
    fetch(repository, &names);
}
