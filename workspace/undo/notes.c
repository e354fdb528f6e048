/* What a session changes in the person's git folders. */
#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/enclosure.h"
#include "workspace/git/allowed.h"
#include "workspace/git/locate.h"
#include "workspace/git/refs.h"
#include "workspace/store.h"
#include "workspace/undo/snapshot.h"

#include <string.h>

bool notes_next(json_t *notes, const char *kind, const char **next, const char **found[3])
{
    for (const char *key; (key = *next);) {
        void *at = json_object_key_to_iter(key);
        *next = json_object_iter_key(json_object_iter_next(notes, at));
        if (!text_starts(key, kind))
            continue;
        *found[0] = key;
        *found[1] = key + strlen(kind);
        *found[2] = json_string_value(json_object_iter_value(at));
        return true;
    }
    return false;
}

const char *note_get(const json_t *notes, const char *kind, const char *name)
{
    AUTO_FREE char *key = text_format("%s%s", kind, name);
    return member_text(notes, key);
}

void note_set(json_t *notes, const char *kind, const char *name, const char *text)
{
    AUTO_FREE char *key = text_format("%s%s", kind, name);
    map_set(notes, key, text);
}

static void note(struct undo *undo, const char *kind, const char *name, const char *text)
{
    note_set(undo->notes, kind, name, text);
    undo->has_new_notes = true;
}

void undo_note_doubt(struct undo *undo)
{
    if (undo && !note_get(undo->notes, NOTE_DOUBT, ""))
        note(undo, NOTE_DOUBT, "", "");
}

void undo_note_ref(struct undo *undo, const char *git_folder, const char *name, const char *before, const char *after)
{
    if (!undo)
        return;
    AUTO_FREE char *both = text_format("%s\n%s", git_folder, name);
    const char *noted = note_get(undo->notes, NOTE_REF, both);
    AUTO_FREE char *first = pair_first(noted);
    AUTO_FREE char *last = pair_second(noted);
    /* If the person has moved it in between, theirs is the value to go back to. */
    const char *start = noted && text_same(last, before) ? first : before;
    AUTO_FREE char *pair = text_same(start, after) ? NULL : pair_join(start, after);
    note(undo, NOTE_REF, both, pair);
}

static void note_index_as(struct undo *undo, const char *path, const char *file)
{
    AUTO_FREE char *version = store_keep(ENCLOSED_STORE, file);
    AUTO_FREE char *pair = version || errno == ENOENT ? pair_join(version, NULL) : NULL;
    note(undo, NOTE_INDEX, path, pair);
}

void undo_note_index(struct undo *undo, const char *path)
{
    if (undo && !note_get(undo->notes, NOTE_INDEX, path))
        note_index_as(undo, path, path);
}

bool notes_load_index(const char *version, const char *path, const struct git_format *format, struct index *index)
{
    AUTO_FREE char *blob = version ? store_blob(ENCLOSED_STORE, version) : NULL;
    AUTO_FREE char *folder = path_parent(path);
    struct error ignored;
    return !version || (disk_status(blob).st_mode && index_load(blob, folder, format, index, &ignored));
}

void undo_note_staged(struct undo *undo, const char *path, const struct index *base, const struct index *now,
                      const struct git_format *format)
{
    const char *noted = undo ? note_get(undo->notes, NOTE_INDEX, path) : NULL;
    AUTO_FREE char *version = pair_first(noted);
    AUTO_FREE char *scratch = git_scratch("earlier-index");
    AUTO_INDEX(before);
    AUTO_INDEX(merged);
    AUTO_LIST clashes = {0};
    AUTO_BUFFER file = {0};
    if (!noted || !notes_load_index(version, path, format, &before))
        return;
    index_merge(base, now, &before, &merged, &clashes);
    index_write(&merged, format->is_sha256, &file);
    if (disk_write(scratch, file.data, file.length, 0644))
        note_index_as(undo, path, scratch);
}

void undo_note_checkout(struct undo *undo, const char *git_folder, const char *head_name, const char *value)
{
    if (!undo)
        return;
    AUTO_FREE char *index = text_format("%s/%.*sindex", git_folder, (int)git_worktree_length(head_name), head_name);
    AUTO_FREE char *head = text_format("%s\n%s", git_folder, head_name);
    AUTO_FREE char *branch = text_format("%s\n%s", git_folder, ref_target(value) ? ref_target(value) : "");
    AUTO_FREE char *start = pair_first(note_get(undo->notes, NOTE_REF, branch));
    note(undo, NOTE_INDEX, index, NULL);
    note(undo, NOTE_REF, head, NULL);
    /* The branch that they are on must not be removed. */
    if (!start)
        note(undo, NOTE_REF, branch, NULL);
}

const char *version_digest(const char *version)
{
    return version ? strchrnul(version, ' ') + (strchr(version, ' ') != NULL) : NULL;
}

void undo_note_file(struct undo *undo, const char *path, const char *content, size_t length)
{
    if (!undo)
        return;
    const char *noted = note_get(undo->notes, NOTE_FILE, path);
    AUTO_FREE char *present = store_keep(ENCLOSED_STORE, path);
    if (!present && disk_status(path).st_mode)
        return;
    AUTO_FREE char *first = pair_first(noted);
    AUTO_FREE char *last = pair_second(noted);
    AUTO_FREE char *digest = content ? digest_of(content, length) : NULL;
    /* Once both have changed it, it is shown from the start, and matches nothing that `undo` would replace. */
    bool is_mixed = noted && !text_same(last, version_digest(present));
    const char *start = noted && (!is_mixed || notes_is_lasting(path)) ? first : present;
    AUTO_FREE char *pair = text_same(version_digest(start), digest)
                               ? NULL
                               : pair_join(start, is_mixed && notes_is_lasting(path) ? "mixed" : digest);
    note(undo, NOTE_FILE, path, pair);
}

bool notes_is_lasting(const char *path)
{
    return git_kind_of(path_name(path)) == GIT_CONFIG || text_ends(path, "/logs/refs/stash");
}

struct removal {
    struct undo *undo;
    const char *folder;
};

static bool note_removed(void *context, const struct walk_entry *entry)
{
    const struct removal *removal = context;
    AUTO_FREE char *path = path_join(removal->folder, entry->path);
    if (S_ISREG(entry->place.status.st_mode))
        undo_note_file(removal->undo, path, NULL, 0);
    return !text_equal(entry->path, "modules");
}

void undo_note_removal(struct undo *undo, const char *folder)
{
    AUTO_FREE char *pointer = path_join(folder, "gitdir");
    const char *noted = undo ? note_get(undo->notes, NOTE_FILE, pointer) : NULL;
    if (!noted || *noted != '\t')
        return (void)disk_walk(folder, note_removed, &(struct removal){undo, folder});
    /* The session had made it. */
    FOR_EACH_NOTE (undo->notes, NOTE_FILE, key, path, pair)
        if (path_within(path, folder))
            note(undo, NOTE_FILE, path, NULL);
}

char *record_head_of(const char *git_folder)
{
    AUTO_FREE char *common = git_common_of(git_folder);
    AUTO_FREE char *head = ref_read(git_folder, "HEAD");
    AUTO_FREE char *commit = ref_target(head) ? ref_read(common, ref_target(head)) : NULL;
    return pair_join(head, commit);
}

void record_finish_notes(json_t *notes)
{
    AUTO_LIST folders = {0};
    FOR_EACH_NOTE (notes, NOTE_INDEX, key, path, text) {
        AUTO_FREE char *before = pair_first(text);
        AUTO_FREE char *after = store_keep(ENCLOSED_STORE, path);
        AUTO_FREE char *pair = pair_join(before, after);
        json_object_iter_set_new(notes, json_object_key_to_iter(key), json_string_nocheck(pair));
        list_adopt(&folders, path_parent(path));
    }
    FOR_EACH_NOTE (notes, NOTE_REF, key, both, text) {
        const char *name = strrchr(both, '\n') + 1;
        size_t length = git_worktree_length(name);
        AUTO_FREE char *folder =
            text_format("%.*s%s%.*s", (int)(name - 1 - both), both, length ? "/" : "", (int)(length - !!length), name);
        list_add_once(&folders, folder);
    }
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *head = record_head_of(folders.items[i]);
        note_set(notes, NOTE_HEAD, folders.items[i], head);
    }
    FOR_EACH_NOTE (notes, NOTE_LOST, key, path, identity)
        if (disk_status(path).st_mode)
            json_object_del(notes, key);
}

bool notes_have_news(json_t *notes)
{
    static const char *const kinds[] = {NOTE_REF, NOTE_INDEX, NOTE_FILE, NOTE_LOST};
    for (size_t i = 0; i < COUNT(kinds); i++)
        FOR_EACH_NOTE (notes, kinds[i], key, name, text)
            return true;
    return false;
}
