/* A guest's private home, in which the host's folders show at their own places. */
#include "base/path.h"
#include "base/text.h"
#include "confine/builder.h"
#include "confine/mounts.h"
#include "confine/sandbox.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define SECOND_HOME "/.sharness/pinned"

static void restore_mode(int folder)
{
    struct stat status;
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", folder);
    if (fstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && ~status.st_mode & S_IRWXU)
        (void)chmod(handle, status.st_mode | S_IRWXU);
}

/*
 * A private folder outlives its sandbox, which may have put anything where an entry now goes. That is set aside, but
 * for an earlier view's link or empty mount point, which is removed.
 */
static void clear_way(const struct builder *builder, const struct view_entry *entry)
{
    struct stat status, wanted = {.st_mode = S_IFLNK};
    if (entry->kind != VIEW_LINK && fstat(entry->fd, &wanted) < 0)
        return;
    AUTO_LIST names = {0};
    list_split(&names, entry->path + strlen(entry->parent->path), '/');
    AUTO_CLOSE int folder = builder_open(builder, entry->parent->path, 0);
    for (size_t i = 0; folder >= 0 && i < names.count; i++) {
        const char *name = names.items[i];
        restore_mode(folder);
        if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return;
        builder_act_as_account(builder, true);
        mode_t type = i + 1 < names.count ? S_IFDIR : wanted.st_mode & S_IFMT;
        char target[PATH_MAX] = "";
        bool is_link = readlinkat(folder, name, target, sizeof target - 1) >= 0;
        bool fits =
            type == S_IFLNK ? text_equal(target, entry->source) : !is_link && S_ISDIR(status.st_mode) == S_ISDIR(type);
        AUTO_FREE char *aside = text_format("%.200s.set-aside-%lld", name, (long long)status.st_ino);
        bool is_empty = is_link || S_ISDIR(status.st_mode) || !status.st_size;
        if (!fits && (!is_empty || unlinkat(folder, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) < 0))
            (void)renameat(folder, name, folder, aside);
        builder_act_as_account(builder, false);
        AUTO_CLOSE int above = folder;
        folder = fits ? mount_open(above, name) : -1;
    }
}

/*
 * Else a command could move a grant in the home away, and put its own files there. A mount point anywhere in the
 * namespace holds, so these lie in a second, read-only mount of the home, and a rename across them gives no EXDEV.
 */
static bool pin_in_home(struct builder *builder, const struct view_entry *entry)
{
    if (!builder->has_second_home) {
        AUTO_FREE char *path = text_format(SECOND_HOME "%s", entry->parent->path);
        AUTO_CLOSE int tree = open_tree(entry->parent->fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
        if (tree < 0 || !mount_restrict(tree, INERT | MOUNT_ATTR_RDONLY, MS_PRIVATE) ||
            !builder_attach(builder, tree, path, true))
            return false;
        builder->has_second_home = true;
    }
    return builder_pin_parents(builder, SECOND_HOME, entry);
}

bool view_place_in_home(struct builder *builder, const struct view_entry *entry)
{
    clear_way(builder, entry);
    return builder_place(builder, entry) && (entry->kind == VIEW_LINK || pin_in_home(builder, entry));
}

/* No command has used the old folder, so it holds only links and the ways to mounts. */
static bool restore(const struct builder *builder, int old, const char *inner, const char *path)
{
    char target[PATH_MAX] = "";
    if (readlinkat(old, inner, target, sizeof target - 1) > 0)
        return builder_link(builder, path, target);
    AUTO_CLOSE int source = mount_open(old, inner);
    AUTO_CLOSE int tree = source < 0 ? -1 : mount_clone(source);
    return source < 0 || builder_attach(builder, tree, path, true);
}

static bool empty(struct view *view, struct view_entry *folder)
{
    AUTO_CLOSE int root = mount_open(AT_FDCWD, "/");
    AUTO_CLOSE int old = mount_open(AT_FDCWD, folder->path);
    const struct builder builder = {.view = view, .root = root};
    fd_close(&folder->fd);
    folder->fd = mount_create("tmpfs", (const char *[]){"mode", "0700", NULL}, builder_attributes(folder->rights));
    if (folder->fd < 0 || !mount_attach(folder->fd, old))
        return false;
    const char *restored = NULL;
    for (const struct view_entry *entry = folder + 1; entry < view->entries + view->count; entry++) {
        if (!path_within(entry->path, folder->path) || text_equal(entry->path, folder->path) ||
            entry->kind >= VIEW_READONLY || (restored && path_within(entry->path, restored)))
            continue;
        if (!restore(&builder, old, entry->path + strlen(folder->path) + 1, restored = entry->path))
            return false;
    }
    return true;
}

bool sandbox_empty(struct sandbox *sandbox, const char *path)
{
    for (size_t i = 0; i < sandbox->view.count; i++) {
        struct view_entry *entry = &sandbox->view.entries[i];
        if (entry->kind == VIEW_TMPFS && text_equal(entry->path, path))
            return unshare(CLONE_NEWNS) == 0 && empty(&sandbox->view, entry);
    }
    return errno = ENOENT, false;
}
