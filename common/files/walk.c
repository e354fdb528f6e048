/* The walking half of beneath.h. */
#include "base/path.h"
#include "files/beneath.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

struct level {
    const struct walk *walk;
    const char *path;
    int folder;
    struct list inner; /* the folders to enter, once the listing is closed */
};

static bool on_name(void *context, const char *name, mode_t type, ino_t inode)
{
    struct level *level = context;
    AUTO_FREE char *path = path_join(level->path, name);
    const struct walk_entry entry = {path, {level->folder, name, {.st_mode = type, .st_ino = inode}}};
    if (strlen(path) < PATH_MAX && level->walk->visit(level->walk->context, &entry) && S_ISDIR(type))
        list_add(&level->inner, name);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): the limit on a path's length bounds the depth */
void place_walk(const struct place *folder, const char *path, const struct walk *walk)
{
    AUTO_CLOSE int fd = openat(folder->folder, folder->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct level level = {walk, path, fd};
    bool is_listed = fd >= 0 && place_list(&(struct place){fd, "."}, on_name, &level);
    if (!is_listed && errno != ENOENT && errno != ENOTDIR && errno != ELOOP && walk->on_closed)
        walk->on_closed(walk->context, path);
    AUTO_LIST names = level.inner;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        place_walk(&(struct place){fd, names.items[i]}, inner, walk);
    }
}

bool place_look(struct place *place)
{
    if (fstatat(place->folder, place->name, &place->status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    place->status = (struct stat){0};
    return false;
}
