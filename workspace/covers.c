#include "workspace/covers.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/mounts.h"
#include "manifest/paths.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#define INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

bool covers_make(const struct covers *covers, const char *name, const char *text, mode_t mode)
{
    int folder = covers->writable;
    AUTO_CLOSE int file = text ? openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    struct stat owner;
    if (!(text ? file >= 0 && fd_write_all(file, text, strlen(text)) : mkdirat(folder, name, 0700) == 0) ||
        fchmodat(folder, name, mode, 0) < 0 || fstat(folder, &owner) < 0)
        return false;
    /* Only root can, before it steps down. */
    (void)!fchownat(folder, name, owner.st_uid, owner.st_gid, 0);
    return true;
}

static int clone_at(int folder, const char *path, uint64_t attributes)
{
    AUTO_CLOSE int source = mount_open(folder, *path ? path : ".");
    AUTO_CLOSE int tree = source < 0 ? -1 : mount_clone(source);
    return tree >= 0 && mount_restrict(tree, attributes, MS_PRIVATE) ? fd_take(&tree) : -1;
}

static bool attach_at(int tree, int folder, const char *path)
{
    AUTO_CLOSE int place = tree < 0 ? -1 : mount_open(folder, *path ? path : ".");
    return place >= 0 && mount_attach(tree, place);
}

bool covers_begin(struct covers *covers, const char *scratch, const struct account *account, struct error *error)
{
    *covers = (struct covers){-1, -1, 0, {-1, -1}, {-1, -1}, -1};
    AUTO_FREE char *uid = text_format("%u", account->file_uid);
    AUTO_FREE char *gid = text_format("%u", account->file_gid);
    AUTO_CLOSE int tree = mount_create("tmpfs", (const char *[]){"mode", "0755", "uid", uid, "gid", gid, NULL}, INERT);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0 || !attach_at(tree, AT_FDCWD, scratch))
        return fail_errno(error, "cannot mount on %s (" NAMESPACE_REMEDY ")", scratch);
    covers->scratch = fd_take(&tree);
    covers->writable = clone_at(covers->scratch, "", 0);
    covers->blank_device = status.st_dev;
    bool is_filled = covers_make(covers, "empty-file", "", 0444) && covers_make(covers, "locked-file", "", 0) &&
                     covers_make(covers, "empty-folder", NULL, 0555) && covers_make(covers, "locked-folder", NULL, 0) &&
                     covers_make(covers, "pins", NULL, 0555) && covers_make(covers, "objects", NULL, 0555);
    AUTO_CLOSE int objects = is_filled ? clone_at(covers->scratch, "objects", MOUNT_ATTR_RDONLY) : -1;
    return (attach_at(objects, covers->scratch, "objects") && mount_restrict(objects, 0, MS_SHARED)) ||
           fail_errno(error, "cannot fill %s", scratch);
}

bool covers_attach(const struct covers *covers, int tree, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *folder = text_vformat(format, arguments);
    va_end(arguments);
    return tree >= 0 && covers_make(covers, folder, NULL, 0755) && attach_at(tree, covers->scratch, folder);
}

bool covers_add_area(struct covers *covers, int area, int plain)
{
    covers->plain[area] = plain;
    int pins = covers->pins[area] = clone_at(plain, "", MOUNT_ATTR_RDONLY | INERT);
    AUTO_CLOSE int lid = clone_at(covers->scratch, "locked-folder", MOUNT_ATTR_RDONLY);
    return covers_attach(covers, pins, "pins/%d", area) && mount_restrict(pins, 0, MS_SHARED) &&
           mount_attach(lid, pins);
}

static uint64_t attributes_of(const struct showing *showing)
{
    return MOUNT_ATTR_NOSUID | (showing->is_readonly ? MOUNT_ATTR_RDONLY : 0);
}

bool covers_add_showing(struct covers *covers, const char *name, const char *ending, struct showing showing)
{
    covers->showings = array_grow(covers->showings, covers->showing_count, sizeof showing);
    struct showing *added = &covers->showings[covers->showing_count++];
    *added = (struct showing){{-1, -1}, showing.is_readonly, showing.unhide};
    for (int area = 0; area < AREA_COUNT && covers->plain[area] >= 0; area++) {
        int root = added->roots[area] = clone_at(covers->plain[area], "", attributes_of(added));
        if (!covers_attach(covers, root, "%s-%d%s", name, area, ending) || !mount_restrict(root, 0, MS_SHARED))
            return false;
    }
    return true;
}

bool covers_seal(const struct covers *covers)
{
    struct mount_attr readonly = {.attr_set = MOUNT_ATTR_RDONLY};
    return mount_setattr(covers->scratch, "", AT_EMPTY_PATH, &readonly, sizeof readonly) == 0;
}

static bool pin_parents(const struct covers *covers, int area, const char *path)
{
    AUTO_LIST names = {0};
    list_split(&names, path, '/');
    AUTO_CLOSE int pinned = fcntl(covers->pins[area], F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSE int plain = fcntl(covers->plain[area], F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; i + 1 < names.count; i++) {
        AUTO_CLOSE int pinned_above = pinned;
        AUTO_CLOSE int plain_above = plain;
        plain = mount_open(plain_above, names.items[i]);
        pinned = plain < 0 ? -1 : mount_open(pinned_above, names.items[i]);
        struct statx status;
        if (pinned < 0 || statx(pinned, "", AT_EMPTY_PATH, 0, &status) < 0)
            return false;
        if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
            continue;
        AUTO_CLOSE int place = pinned;
        pinned = clone_at(plain, ".", MOUNT_ATTR_RDONLY | INERT);
        if (pinned < 0 || !mount_attach(pinned, place))
            return false;
    }
    return true;
}

static int make_blank(struct covers *covers, enum cover cover, const char *text, mode_t type)
{
    bool has_note = *text && cover == COVER_HIDDEN && !S_ISDIR(type) && covers->note_count < (size_t)4 * LIMIT_COVERS;
    AUTO_FREE char *name =
        has_note ? text_format("note-%zu", covers->note_count++)
                 : text_format("%s-%s", cover == COVER_HIDDEN ? "empty" : "locked", S_ISDIR(type) ? "folder" : "file");
    return !has_note || covers_make(covers, name, text, 0444) ? clone_at(covers->scratch, name, MOUNT_ATTR_RDONLY) : -1;
}

static bool is_unhidden(const struct showing *showing, const char *path)
{
    return showing->unhide && globs_match(showing->unhide, path);
}

bool covers_place(struct covers *covers, const char *path, enum cover cover, const char *text, bool *placed)
{
    for (size_t i = 0; i < covers->showing_count; i++) {
        const struct showing *showing = &covers->showings[i];
        AUTO_CLOSE int place = mount_open(showing->roots[AREA_WORKSPACE], path);
        struct stat status;
        struct statvfs system;
        if (place < 0 || fstat(place, &status) < 0 || fstatvfs(place, &system) < 0)
            return false;
        bool stays_readable = cover == COVER_FIXED || is_unhidden(showing, path);
        if (stays_readable ? system.f_flag & ST_RDONLY : status.st_dev == covers->blank_device)
            continue;
        AUTO_CLOSE int tree = stays_readable
                                  ? clone_at(covers->plain[AREA_WORKSPACE], path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID)
                                  : make_blank(covers, cover, text, status.st_mode);
        if (tree < 0 || !mount_attach(tree, place))
            return false;
        *placed = true;
    }
    return pin_parents(covers, AREA_WORKSPACE, path);
}

bool covers_lift(const struct covers *covers, const char *path)
{
    bool is_lifted = false;
    for (size_t i = 0; i < covers->showing_count; i++) {
        AUTO_PLACE(place);
        if (!place_find(covers->showings[i].roots[AREA_WORKSPACE], path, &place))
            continue;
        AUTO_FREE char *handle = text_format("/proc/self/fd/%d/%s", place.folder, place.name);
        is_lifted |= umount2(handle, MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
    }
    return is_lifted;
}

bool covers_replace(const struct covers *covers, int area, const char *path, const char *inner)
{
    for (size_t i = 0; i < covers->showing_count; i++) {
        const struct showing *showing = &covers->showings[i];
        AUTO_CLOSE int tree = inner ? clone_at(covers->store, inner, attributes_of(showing))
                                    : clone_at(showing->roots[area], path, MOUNT_ATTR_RDONLY);
        if (!attach_at(tree, showing->roots[area], path))
            return false;
    }
    return pin_parents(covers, area, path);
}

bool covers_freeze(struct covers *covers, const char *path)
{
    for (size_t i = 0; i < covers->showing_count; i++) {
        int root = covers->showings[i].roots[AREA_WORKSPACE];
        AUTO_CLOSE int place = mount_open(root, path);
        struct statvfs system;
        if (place < 0 || fstatvfs(place, &system) < 0)
            return false;
        if (system.f_flag & ST_RDONLY)
            continue;
        AUTO_CLOSE int tree =
            covers->frozen_count < (size_t)4 * LIMIT_COVERS ? clone_at(root, path, MOUNT_ATTR_RDONLY) : -1;
        if (tree < 0 || !mount_attach(tree, place))
            return false;
        covers->frozen = array_grow(covers->frozen, covers->frozen_count, sizeof tree);
        covers->frozen[covers->frozen_count++] = fd_take(&tree);
    }
    return true;
}

static void unmount(int tree)
{
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", tree);
    umount2(handle, MNT_DETACH);
}

void covers_thaw(struct covers *covers)
{
    for (size_t i = 0; i < covers->frozen_count; i++) {
        unmount(covers->frozen[i]);
        close(covers->frozen[i]);
    }
    covers->frozen_count = 0;
    free(TAKE(covers->frozen));
}

bool covers_lend(const struct covers *covers, int folder, const char *name)
{
    AUTO_FREE char *path = path_join("objects", name);
    if (faccessat(covers->writable, path, F_OK, 0) == 0)
        return true;
    for (const char *slash = path; *slash;) {
        AUTO_FREE char *start = text_slice(path, (size_t)((slash = strchrnul(slash + 1, '/')) - path));
        if (!covers_make(covers, start, NULL, 0555) && errno != EEXIST)
            return false;
    }
    AUTO_CLOSE int tree = clone_at(folder, "", MOUNT_ATTR_RDONLY | INERT);
    if (!attach_at(tree, covers->scratch, path))
        return false;
    AUTO_CLOSE int alternates = mount_open(tree, "info/alternates");
    AUTO_CLOSE int blank = alternates < 0 ? -1 : clone_at(covers->scratch, "empty-file", MOUNT_ATTR_RDONLY);
    return alternates < 0 || mount_attach(blank, alternates);
}

void covers_end(struct covers *covers)
{
    if (covers->scratch < 0)
        return;
    /* Made private first: an unmount would otherwise lift the covers in any sandbox that is still ending. */
    if (mount_restrict(covers->scratch, 0, MS_PRIVATE))
        unmount(covers->scratch);
    covers_thaw(covers);
    for (int area = 0; area < AREA_COUNT; area++) {
        fd_close(&covers->plain[area]);
        fd_close(&covers->pins[area]);
        for (size_t i = 0; i < covers->showing_count; i++)
            fd_close(&covers->showings[i].roots[area]);
    }
    free(covers->showings);
    fd_close(&covers->store);
    fd_close(&covers->writable);
    fd_close(&covers->scratch);
}
