#include "survey/git.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "files/beneath.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

bool git_read(int root, const char *path, size_t limit, struct buffer *content)
{
    AUTO_CLOSE int fd = beneath_open(root, path);
    struct error ignored;
    return fd >= 0 && fd_read_all(fd, limit, content, &ignored);
}

char *git_read_pointer(int root, const char *path, const char *prefix)
{
    AUTO_BUFFER text = {0};
    if (!git_read(root, path, PATH_MAX, &text) || !text_starts(buffer_text(&text), prefix))
        return NULL;
    const char *start = buffer_text(&text) + strlen(prefix);
    return text_slice(start, strcspn(start, "\r\n"));
}

static int open_folder(const char *folder)
{
    return open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static char *resolve(const char *folder, const char *path)
{
    AUTO_FREE char *whole = !path ? NULL : path[0] == '/' ? text_copy(path) : path_join(folder, path);
    return whole ? realpath(whole, NULL) : NULL;
}

static char *follow_pointer(const char *folder, const char *name, const char *prefix)
{
    AUTO_CLOSE int fd = open_folder(folder);
    AUTO_FREE char *written = git_read_pointer(fd, name, prefix);
    return resolve(folder, written);
}

struct search {
    const char *path;
    const struct stat *file;
    enum git_tracking found;
};

static void compare_entry(void *context, const struct git_entry *entry, size_t hash_size)
{
    (void)hash_size;
    struct search *search = context;
    const struct stat *file = search->file;
    if (search->found == GIT_TRACKED_AS_IS || !path_within(entry->path, search->path))
        return;
    bool same = entry->seconds == (uint32_t)file->st_mtim.tv_sec && entry->inode == (uint32_t)file->st_ino &&
                entry->nanoseconds == (uint32_t)file->st_mtim.tv_nsec;
    search->found = same ? GIT_TRACKED_AS_IS : GIT_TRACKED;
}

enum git_tracking git_tracks(const char *git_folder, const char *path, const struct stat *file)
{
    struct search search = {path, file, GIT_UNTRACKED};
    CLEANUP(place_close) struct place folder = {open_folder(git_folder), "."};
    AUTO_LIST names = {0};
    place_names(&folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_BUFFER index = {0};
        if ((text_equal(names.items[i], "index") || text_starts(names.items[i], "sharedindex.")) &&
            git_read(folder.folder, names.items[i], LIMIT_GIT_INDEX_BYTES, &index))
            git_index_parse(buffer_text(&index), index.length, compare_entry, &search);
    }
    return search.found;
}

char *git_folder_above(const char *folder, char **top)
{
    AUTO_FREE char *current = text_copy(folder);
    for (char *slash; (slash = strrchr(current, '/')); *slash = '\0') {
        AUTO_FREE char *usual = path_join(current, ".git");
        char *found = path_is_folder(usual) ? TAKE(usual) : follow_pointer(current, ".git", "gitdir: ");
        if (found) {
            *top = TAKE(current);
            return found;
        }
    }
    return NULL;
}

static char *working_tree_of(const char *git_folder)
{
    AUTO_CLOSE int fd = open_folder(git_folder);
    AUTO_BUFFER text = {0};
    AUTO_LIST settings = {0};
    if (git_read(fd, "config", LIMIT_GIT_CONFIG_BYTES, &text))
        git_config_parse(buffer_text(&text), text.length, &settings);
    return resolve(git_folder, git_config_get(&settings, "core.worktree"));
}

char *git_outside_folder(const char *workspace)
{
    AUTO_FREE char *own = follow_pointer(workspace, ".git", "gitdir: ");
    if (!own || path_within(own, workspace))
        return NULL;
    AUTO_FREE char *working_tree = working_tree_of(own);
    if (text_equal(working_tree, workspace) && !path_within(workspace, own))
        return TAKE(own);
    AUTO_FREE char *pointer = path_join(workspace, ".git");
    AUTO_FREE char *back = follow_pointer(own, "gitdir", "");
    AUTO_FREE char *common = follow_pointer(own, "commondir", "");
    AUTO_FREE char *expected = common ? text_format("%s/worktrees/%s", common, path_name(own)) : NULL;
    return text_equal(back, pointer) && text_equal(expected, own) ? TAKE(common) : NULL;
}
