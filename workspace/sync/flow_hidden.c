/* Tells the session's git about the parts of a working tree that it cannot see. */
#include "base/bounds.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"
#include "workspace/git/locate.h"
#include "workspace/sync/flow.h"

#include <string.h>

#define HEADING "# Hidden in this session\n"

char *flow_top_of(const struct round *round, const char *index_name)
{
    const struct sync *sync = round->sync;
    const char *real = round->repository->folders[REAL];
    size_t length = git_worktree_length(index_name);
    AUTO_FREE char *folder = text_format("%s%s%.*s", real, length ? "/" : "", (int)(length - !!length), index_name);
    if (text_equal(folder, sync->own_git_name))
        return text_slice(sync->workspace,
                          strlen(sync->workspace) - (sync->subfolder ? strlen(sync->subfolder) + 1 : 0));
    AUTO_FREE char *file = path_join(folder, "gitdir");
    AUTO_FREE char *pointer = length ? git_follow(file, "") : NULL;
    if (length)
        return pointer ? path_parent(pointer) : NULL;
    if (text_equal(path_name(real), ".git"))
        return path_parent(real);
    const char *path;
    json_t *target;
    json_object_foreach (sync->pointers, path, target)
        if (text_equal(json_string_value(target), real))
            return path_parent(path);
    return NULL;
}

static void append_pattern(struct buffer *text, const char *path, const char *ending)
{
    buffer_append_text(text, "/");
    for (; *path; path++)
        buffer_printf(text, "%s%c", strchr("\\*?[", *path) ? "\\" : "", strchr(" \t\r\n", *path) ? '?' : *path);
    buffer_printf(text, "%s\n", ending);
}

/* Only what the session's own edits would show as a change is left to be named at exit. */
static void put_own(struct round *round, const char *name, const struct buffer *before, const struct buffer *text)
{
    AUTO_FREE char *path = round_path(round, OWN, name);
    bool was_agreed = !round_has_changed(round, OWN, name);
    if (text_equal(buffer_text(before), buffer_text(text)) || !disk_write(path, buffer_text(text), text->length, 0644))
        return;
    round_look_again(round, OWN, name);
    if (was_agreed)
        round_agree(round, name);
}

static void show_only_subfolder(struct round *round)
{
    const struct sync *sync = round->sync;
    const char *real = round->repository->folders[REAL];
    if (!sync->subfolder || !text_equal(real, sync->areas.paths[AREA_GIT]))
        return;
    const char *inner = sync->own_git_name + strlen(real);
    AUTO_FREE char *name = path_join(inner + (*inner == '/'), "info/sparse-checkout");
    AUTO_FREE char *path = round_path(round, OWN, name);
    AUTO_BUFFER before = {0};
    AUTO_BUFFER text = {0};
    (void)!disk_read(path, MIB, &before);
    append_pattern(&text, sync->subfolder, "/");
    put_own(round, name, &before, &text);
}

static void add_hidden(const struct round *round, const char *index_name, const char *ending, struct buffer *patterns)
{
    AUTO_FREE char *top = flow_top_of(round, index_name);
    /* A file whose removal is held would seem to be new. */
    AUTO(json_t) *paths = must(json_copy(round->sync->hidden));
    if (!*ending)
        json_object_update(paths, round->sync->masked);
    const char *path;
    json_t *kind;
    json_object_foreach (paths, path, kind)
        if (top && path_within(path, top) && path[strlen(top)])
            append_pattern(patterns, path + strlen(top) + 1, ending);
}

static void list_hidden(struct round *round, const char *name, const char *ending)
{
    AUTO_BUFFER patterns = {0};
    add_hidden(round, "index", ending, &patterns);
    for (size_t i = 0; i < round->names.count; i++)
        if (text_ends(round->names.items[i], "/gitdir") && glob_path("worktrees/*/gitdir", round->names.items[i]))
            add_hidden(round, round->names.items[i], ending, &patterns);
    AUTO_FREE char *path = round_path(round, OWN, name);
    AUTO_BUFFER before = {0};
    AUTO_BUFFER text = {0};
    if (!disk_read(path, LIMIT_GIT_CONFIG_BYTES, &before) && errno != ENOENT)
        return;
    /* The part lies first, between two headings, so that lines can still be added to the file's end. */
    const char *rest = buffer_text(&before);
    const char *end = text_starts(rest, HEADING) ? strstr(rest + 1, HEADING) : NULL;
    if (patterns.length)
        buffer_printf(&text, HEADING "%s" HEADING, patterns.data);
    buffer_append_text(&text, end ? end + strlen(HEADING) : rest);
    put_own(round, name, &before, &text);
}

/* Once pruned, their branches would seem free to check out. */
static void lock_other_trees(struct round *round)
{
    AUTO_BUFFER reason = {0};
    buffer_append_text(&reason, "outside the session\n");
    for (size_t i = 0; i < round->names.count; i++) {
        const char *name = round->names.items[i];
        size_t length = git_worktree_length(name);
        AUTO_FREE char *lock =
            length && text_equal(name + length, "gitdir") ? text_format("%.*slocked", (int)length, name) : NULL;
        if (lock && round_is_of_other_tree(round, name) && !json_object_get(round->now[OWN], lock))
            put_own(round, lock, &(struct buffer){0}, &reason);
    }
}

void flow_exclude_hidden(struct round *round)
{
    if (round->repository->is_orphan)
        return;
    show_only_subfolder(round);
    lock_other_trees(round);
    list_hidden(round, "info/exclude", "");
    list_hidden(round, "info/attributes", " filter=" GIT_HIDDEN_FILTER);
}
