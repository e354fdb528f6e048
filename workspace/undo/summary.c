/* What the exit summary says of a session's record. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/undo/snapshot.h"

#include <string.h>

static void tell_list(undo_teller *tell, void *context, const char *kind, const char *start, const struct list *names)
{
    AUTO_FREE char *some = list_name_some(names);
    AUTO_FREE char *sentence = text_format("%s: %s", start, some);
    if (names->count)
        tell(context, kind, sentence);
}

struct search {
    struct timespec began;
    bool is_code, is_found;
};

static bool holds_code(const char *path)
{
    return path_in_dependency(path) || glob_path("**/bin", path) || glob_path("**/vendor", path);
}

static bool find_newer_code(void *context, const struct walk_entry *entry)
{
    struct search *search = context;
    struct place place = entry->place;
    /* Python writes its caches whenever it runs. */
    if (search->is_found || text_equal(place.name, "__pycache__") || text_equal(place.name, ".cache"))
        return false;
    search->is_found = !S_ISDIR(place.status.st_mode) &&
                       (search->is_code || text_equal(place.name, "pyvenv.cfg") || holds_code(entry->path)) &&
                       place_look(&place) && !time_is_before(place.status.st_ctim, search->began);
    return true;
}

static bool has_changed_code(const char *folder, const char *inner, struct timespec began)
{
    struct search search = {began, holds_code(inner) || disk_has(folder, "pyvenv.cfg")};
    disk_walk(folder, find_newer_code, &search);
    return search.is_found;
}

static bool is_dotfile(const char *inner)
{
    return (*inner == '.' || strstr(inner, "/.")) && !path_in_git(inner);
}

static void tell_totals(const struct undo *undo, size_t files, undo_teller *tell, void *context)
{
    size_t refs = 0;
    FOR_EACH_NOTE (undo->notes, NOTE_REF, key, name, pair)
        refs++;
    AUTO_FREE char *more = refs ? text_format(" and %zu ref%s", refs, refs == 1 ? "" : "s") : text_copy("");
    AUTO_FREE char *sentence = text_format(
        "%zu file%s%s changed: `sharness-ai changes%s` shows how, and `sharness-ai undo%s` puts back what was recorded",
        files, files == 1 ? "" : "s", more, undo->scope.review_flags, undo->scope.review_flags);
    if (files || refs)
        tell(context, "undo", sentence);
}

void summary_tell(const struct undo *undo, json_t *changes, struct list *ignored, undo_teller *tell, void *context)
{
    size_t skipped = strlen(undo->scope.workspace) + 1, count = 0;
    struct timespec began = record_began(undo->notes);
    AUTO_LIST dotfiles = {0};
    AUTO_LIST folders = {0};
    AUTO_LIST unrecorded = {0};
    AUTO_LIST gone = {0};
    const char *path;
    json_t *pair;
    json_object_foreach (changes, path, pair) {
        if (*json_string_value(pair) == '!')
            continue;
        count++;
        if (is_dotfile(path + skipped))
            list_add(&dotfiles, path + skipped);
        if (strstr(json_string_value(pair), " unrecorded\t") && !note_get(undo->notes, NOTE_LOST, path))
            list_add(&unrecorded, path + skipped);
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
    FOR_EACH_NOTE (undo->notes, NOTE_LOST, key, lost, identity)
        list_add(&gone, lost + skipped);
    tell_list(tell, context, "dotfiles", "dotfiles were changed, which your tools may act on", &dotfiles);
    tell_list(tell, context, "ignored", "ignored folders that can run code were changed, and cannot be undone",
              &folders);
    tell_list(tell, context, "unrecorded", "changed files were too large to record, or ignored, and cannot be undone",
              &unrecorded);
    tell_list(tell, context, "unrecorded",
              "ignored or large files are gone, and `undo` brings back only those that were moved", &gone);
    tell_totals(undo, count, tell, context);
}
