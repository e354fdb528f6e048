#include "workspace/undo/listing.h"

#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/git/ignore.h"
#include "workspace/git/locate.h"
#include "workspace/git/settings.h"

#include <string.h>

enum { MOST_TREES = 1000, MOST_FILES = 2 * 1000 * 1000 };

static void tree_free(struct tree *tree)
{
    free(tree->common);
    free(tree->objects);
    index_free(&tree->index);
}

static bool is_skipped(const struct undo_scope *scope, const char *path)
{
    for (size_t i = 0; scope->skipped && i < scope->skipped->count; i++)
        if (path_within(path, scope->skipped->items[i]))
            return true;
    return false;
}

static void ask_for_others(const struct git_call *call, const struct tree *tree, const char *excludes,
                           bool lists_ignored, struct git_job *job)
{
    const char *part = tree->folder[strlen(tree->top)] ? tree->folder + strlen(tree->top) + 1 : ".";
    GIT_START(call, job, "--literal-pathspecs", "ls-files", "-z", "--others", "--exclude-standard", "--exclude-from",
              excludes, lists_ignored ? "--ignored" : "--full-name", lists_ignored ? "--directory" : "--full-name",
              "--", part);
}

static bool take_others(const struct tree *tree, struct git_job *job, struct list *paths, struct error *error)
{
    bool is_listed = git_finish(job, error);
    for (size_t at = 0; is_listed && at < job->output->length; at += strlen(job->output->data + at) + 1)
        list_adopt(paths, path_join(tree->top, job->output->data + at));
    buffer_free(job->output);
    return is_listed;
}

/* Returns the path of an index that git can read without its git folder, or NULL. */
static char *open_tree_index(struct tree *tree, const char *git_folder, struct error *error)
{
    AUTO_FREE char *index = git_folder ? path_join(git_folder, "index") : git_scratch("no-index");
    if (git_folder) {
        tree->common = git_common_of(git_folder);
        tree->format.objects = tree->objects = path_join(tree->common, "objects");
        settings_read_format(tree->common, &tree->format);
    }
    if (git_folder && disk_status(index).st_mode && index_load(index, git_folder, &tree->format, &tree->index, error) &&
        index_is_safe(&tree->index) && tree->index.was_plain)
        return TAKE(index);
    /* With one that is damaged, every file is copied. */
    if (!index_is_safe(&tree->index))
        index_free(&tree->index);
    AUTO_FREE char *copy = git_scratch("plain-index");
    AUTO_BUFFER file = {0};
    index_write(&tree->index, tree->format.is_sha256, &file);
    return disk_write(copy, file.data, file.length, 0600) ? TAKE(copy)
                                                          : (error_set_errno(error, "cannot copy an index"), NULL);
}

static void meet(struct listing *listing, const struct tree *tree, char *path, const struct index_entry *entry)
{
    bool is_tree = entry ? entry->mode == INDEX_GITLINK : text_ends(path, "/");
    path[strlen(path) - text_ends(path, "/")] = '\0';
    if (!path_within(path, tree->folder) || is_skipped(listing->scope, path) || ++listing->count > MOST_FILES)
        return;
    if (!is_tree)
        listing->visit(listing->context, tree, path, entry);
    else if (S_ISDIR(disk_status(path).st_mode))
        list_add_once(&listing->tops, path);
}

static bool list_tree(struct listing *listing, const char *folder, struct error *error)
{
    const struct undo_scope *scope = listing->scope;
    bool is_first = text_equal(folder, scope->workspace);
    AUTO_FREE char *top =
        text_slice(folder, strlen(folder) - (is_first && scope->subfolder ? strlen(scope->subfolder) + 1 : 0));
    AUTO_FREE char *git_folder = is_first && scope->own_git_name ? text_copy(scope->own_git_name) : git_folder_at(top);
    AUTO_FREE char *entry = path_join(folder, ".git");
    CLEANUP(tree_free) struct tree tree = {top, folder};
    AUTO_FREE char *index =
        open_tree_index(&tree, git_folder && disk_has(git_folder, "HEAD") ? git_folder : NULL, error);
    if (!index)
        return false;
    AUTO_FREE char *excludes = ignore_write_patterns(tree.common);
    if (!excludes)
        return fail_errno(error, "cannot prepare for git");
    /* Git searches the folders while the tracked files are examined here. */
    AUTO_BUFFER output = {0};
    const struct git_call call = {tree.format, index, top, .output = &output};
    struct git_job for_others, for_ignored;
    ask_for_others(&call, &tree, excludes, false, &for_others);
    if (listing->ignored)
        ask_for_others(&call, &tree, excludes, true, &for_ignored);
    if (is_first && listing->meanwhile)
        listing->meanwhile(listing->context);
    listing->visit(listing->context, &tree, entry, NULL);
    for (size_t i = 0; i < tree.index.count; i++) {
        AUTO_FREE char *path = path_join(top, tree.index.entries[i].path);
        meet(listing, &tree, path, &tree.index.entries[i]);
    }
    AUTO_LIST others = {0};
    bool has_others = take_others(&tree, &for_others, &others, error);
    bool has_ignored = !listing->ignored || take_others(&tree, &for_ignored, listing->ignored, error);
    if (!has_others || !has_ignored)
        return false;
    for (size_t i = 0; i < others.count; i++)
        meet(listing, &tree, others.items[i], NULL);
    return !listing->end_tree || listing->end_tree(listing->context, &tree, error);
}

bool listing_run(struct listing listing, struct error *error)
{
    bool is_listed = true;
    list_add(&listing.tops, listing.scope->workspace);
    for (size_t i = 0; is_listed && i < listing.tops.count; i++)
        is_listed =
            (i < MOST_TREES && listing.count <= MOST_FILES)
                ? list_tree(&listing, listing.tops.items[i], error)
                : fail(error, "the workspace has more than %d repositories or %d files", MOST_TREES, MOST_FILES);
    list_free(&listing.tops);
    return is_listed &&
           (listing.count <= MOST_FILES || fail(error, "the workspace has more than %d files", MOST_FILES));
}
