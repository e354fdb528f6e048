#include "workspace/covers.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/mounts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#define INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

bool covers_make(const struct covers *covers, const char *name, const char *text, mode_t mode)
{
    AUTO_CLOSE int file = text ? openat(covers->scratch, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    struct stat owner;
    return (text ? file >= 0 && fd_write_all(file, text, strlen(text)) : mkdirat(covers->scratch, name, 0700) == 0) &&
           fstat(covers->scratch, &owner) == 0 && fchownat(covers->scratch, name, owner.st_uid, owner.st_gid, 0) == 0 &&
           fchmodat(covers->scratch, name, mode, 0) == 0;
}

bool covers_begin(struct covers *covers, const char *scratch, const struct account *account, struct error *error)
{
    *covers = (struct covers){-1, 0, {-1, -1}, {-1, -1}, {-1, -1}};
    AUTO_FREE char *uid = text_format("%u", account->file_uid);
    AUTO_FREE char *gid = text_format("%u", account->file_gid);
    AUTO_CLOSE int place = mount_open(AT_FDCWD, scratch);
    AUTO_CLOSE int tree = mount_create("tmpfs", (const char *[]){"mode", "0755", "uid", uid, "gid", gid, NULL}, INERT);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0 || !mount_attach(tree, place))
        return fail_errno(error, "cannot mount on %s (" NAMESPACE_REMEDY ")", scratch);
    covers->scratch = fd_take(&tree);
    covers->blank_device = status.st_dev;
    return (covers_make(covers, "empty-file", "", 0444) && covers_make(covers, "locked-file", "", 0) &&
            covers_make(covers, "empty-folder", NULL, 0555) && covers_make(covers, "locked-folder", NULL, 0) &&
            covers_make(covers, "pins", NULL, 0555)) ||
           fail_errno(error, "cannot fill %s", scratch);
}

bool covers_attach(const struct covers *covers, int tree, const char *name, int area)
{
    AUTO_FREE char *folder = text_format("%s-%d", name, area);
    AUTO_CLOSE int place =
        tree >= 0 && covers_make(covers, folder, NULL, 0755) ? mount_open(covers->scratch, folder) : -1;
    return place >= 0 && mount_attach(tree, place);
}

static int clone_at(int folder, const char *path, uint64_t attributes)
{
    AUTO_CLOSE int source = mount_open(folder, path);
    AUTO_CLOSE int tree = source < 0 ? -1 : mount_clone(source);
    return tree >= 0 && mount_restrict(tree, attributes, MS_PRIVATE) ? fd_take(&tree) : -1;
}

bool covers_add_area(struct covers *covers, int area, int plain)
{
    covers->plain[area] = plain;
    int shown = covers->shown[area] = clone_at(plain, ".", MOUNT_ATTR_NOSUID);
    if (!covers_attach(covers, shown, "shown", area) || !mount_restrict(shown, 0, MS_SHARED))
        return false;
    AUTO_CLOSE int readonly = mount_clone(shown);
    if (!covers_attach(covers, readonly, "readonly", area) || !mount_restrict(readonly, MOUNT_ATTR_RDONLY, MS_SLAVE))
        return false;
    int pins = covers->pins[area] = clone_at(plain, ".", MOUNT_ATTR_RDONLY | INERT);
    AUTO_CLOSE int lid = clone_at(covers->scratch, "locked-folder", MOUNT_ATTR_RDONLY);
    return covers_attach(covers, pins, "pins/area", area) && mount_restrict(pins, 0, MS_SHARED) &&
           mount_attach(lid, pins);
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

static int make_cover(const struct covers *covers, int area, const char *path, enum mark mark, mode_t type)
{
    if (mark == MARK_PROTECTED)
        return clone_at(covers->plain[area], path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
    AUTO_FREE char *blank =
        text_format("%s-%s", mark == MARK_HIDDEN ? "empty" : "locked", S_ISDIR(type) ? "folder" : "file");
    return clone_at(covers->scratch, blank, MOUNT_ATTR_RDONLY);
}

bool covers_place(const struct covers *covers, int area, const char *path, enum mark mark, bool *placed)
{
    AUTO_CLOSE int place = mount_open(covers->shown[area], path);
    struct stat status;
    struct statvfs system;
    if (place < 0 || fstat(place, &status) < 0 || fstatvfs(place, &system) < 0)
        return false;
    if (mark == MARK_PROTECTED ? !(system.f_flag & ST_RDONLY) : status.st_dev != covers->blank_device) {
        AUTO_CLOSE int tree = make_cover(covers, area, path, mark, status.st_mode);
        if (tree < 0 || !mount_attach(tree, place))
            return false;
        *placed = true;
    }
    return pin_parents(covers, area, path);
}

bool covers_lift(const struct covers *covers, int area, const char *path)
{
    AUTO_PLACE(place);
    if (!place_find(covers->shown[area], path, &place))
        return false;
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d/%s", place.folder, place.name);
    return umount2(handle, MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
}

void covers_end(struct covers *covers)
{
    if (covers->scratch < 0)
        return;
    /* Made private first: an unmount would otherwise lift the covers in any sandbox that is still ending. */
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", covers->scratch);
    if (mount_restrict(covers->scratch, 0, MS_PRIVATE))
        umount2(handle, MNT_DETACH);
    for (int area = 0; area < AREA_COUNT; area++) {
        fd_close(&covers->plain[area]);
        fd_close(&covers->shown[area]);
        fd_close(&covers->pins[area]);
    }
    fd_close(&covers->scratch);
}
