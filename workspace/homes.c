#include "workspace/homes.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/mounts.h"
#include "session/guest.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#define UPPER "upper-home-"

static bool stage_one(const struct stage *stage, const struct session_info *session, const struct covers *covers,
                      const char *home, struct error *error)
{
    AUTO_FREE char *path = text_format("%s/homes/%s", session->state, home);
    AUTO_FREE char *name = text_format("home-%s", home);
    if (!guest_make_folder(path, &session->guest, error))
        return false;
    AUTO_CLOSE int lower = mount_clone_for(path, &session->guest);
    if (!covers_attach(covers, lower, "lower-%s", name))
        return fail_errno(error, "cannot mount %s", path);
    AUTO_CLOSE int tree = stage_mount(stage, name, lower, &session->guest, error);
    return tree >= 0 &&
           (covers_attach(covers, tree, "homes/%s", home) || fail_errno(error, "cannot mount the staged %s", path));
}

bool homes_stage(const struct stage *stage, const struct session_info *session, const struct manifest *manifest,
                 const struct covers *covers, struct error *error)
{
    if (!covers_make(covers, "homes", NULL, 0555))
        return fail_errno(error, "cannot stage the homes");
    for (size_t i = 0; i < manifest->bash.profiles.count; i++) {
        AUTO_FREE char *home = text_format("profile-%s", manifest->bash.profiles.items[i].name);
        if (!manifest->bash.profiles.items[i].approve && !stage_one(stage, session, covers, home, error))
            return false;
    }
    return stage_one(stage, session, covers, "app", error);
}

void homes_list_staged(const char *state, struct list *names)
{
    AUTO_FREE char *folder = path_join(state, "stage");
    AUTO_LIST all = {0};
    place_names(&(struct place){AT_FDCWD, folder}, &all);
    for (size_t i = 0; i < all.count; i++) {
        AUTO_FREE char *upper = path_join(folder, all.items[i]);
        AUTO_LIST inside = {0};
        if (text_starts(all.items[i], UPPER) && place_names(&(struct place){AT_FDCWD, upper}, &inside) && inside.count)
            list_add(names, all.items[i] + strlen(UPPER));
    }
}

/* Each step leaves the overlay showing the same, so a crash loses nothing. */
/* NOLINTNEXTLINE(misc-no-recursion): the limit on descriptors bounds the depth */
static bool merge(int upper, int home, const struct stat *owner)
{
    AUTO_LIST names = {0};
    if (!place_names(&(struct place){upper, "."}, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        struct place staged = {upper, name}, real = {home, name};
        if (!place_look(&staged))
            return false;
        mode_t mode = staged.status.st_mode;
        bool is_kept = S_ISDIR(mode) && place_look(&real) && S_ISDIR(real.status.st_mode) && !stage_is_opaque(&staged);
        if (!is_kept && (!tree_remove(home, name) || (S_ISDIR(mode) && mkdirat(home, name, S_IRWXU) < 0)))
            return false;
        if (!S_ISDIR(mode) && (S_ISCHR(mode) ? unlinkat(upper, name, 0) : renameat(upper, name, home, name)) < 0)
            return false;
        /* Root's sessions each have an account of their own. */
        (void)!fchownat(home, name, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW);
        if (!S_ISDIR(mode))
            continue;
        AUTO_CLOSE int from =
            place_set_mode(&staged, S_IRWXU) ? openat(upper, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
        AUTO_CLOSE int to = place_set_mode(&real, S_IRWXU) ? openat(home, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
        fremovexattr(from, OVERLAY_OPAQUE);
        if (from < 0 || to < 0 || !merge(from, to, owner) || fchmod(to, mode & ACCESSPERMS) < 0 ||
            unlinkat(upper, name, AT_REMOVEDIR) < 0)
            return false;
    }
    return true;
}

bool homes_apply(const char *state, struct error *error)
{
    AUTO_LIST names = {0};
    homes_list_staged(state, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *upper_path = text_format("%s/stage/" UPPER "%s", state, names.items[i]);
        AUTO_FREE char *home_path = text_format("%s/homes/%s", state, names.items[i]);
        AUTO_CLOSE int upper = open(upper_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        AUTO_CLOSE int home =
            folder_make(home_path, 0700, error) ? open(home_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        struct stat owner;
        if (upper < 0 || fstat(home, &owner) < 0 || !merge(upper, home, &owner))
            return fail_errno(error, "cannot apply the staged changes to %s", home_path);
    }
    return true;
}
