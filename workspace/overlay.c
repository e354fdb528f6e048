#include "workspace/overlay.h"

#include "base/file.h"
#include "base/text.h"
#include "confine/mounts.h"
#include "files/beneath.h"

#include <fcntl.h>
#include <sys/mount.h>

static bool give_to(void *context, const struct walk_entry *entry)
{
    const struct account *account = context;
    if (fchownat(entry->place.folder, entry->place.name, account->file_uid, account->file_gid, AT_SYMLINK_NOFOLLOW) < 0)
        say("cannot give the overlay's %s to the sandbox's user", entry->path);
    return true;
}

int overlay_mount(const char *folder, const char *name, int lower, const struct account *account, bool is_volatile,
                  struct error *error)
{
    AUTO_FREE char *upper_path = text_format("%s/upper-%s", folder, name);
    AUTO_FREE char *work_path = text_format("%s/work-%s", folder, name);
    /* It holds a mark that would refuse the next mount. */
    if (is_volatile)
        tree_remove(AT_FDCWD, work_path);
    AUTO_CLOSE int upper = folder_make(upper_path, 0700, error) ? open(upper_path, O_RDONLY | O_CLOEXEC) : -1;
    AUTO_CLOSE int work = folder_make(work_path, 0700, error) ? open(work_path, O_PATH | O_CLOEXEC) : -1;
    struct stat root, own;
    if (work < 0 || fstat(lower, &root) < 0 || fstat(upper, &own) < 0 || fchmod(upper, root.st_mode & ACCESSPERMS) < 0)
        return error_set_errno(error, "cannot prepare %s", folder), -1;
    /* Root's sessions may each have an account of their own. */
    if (account_is_root() && !(is_volatile && own.st_uid == account->file_uid)) {
        const struct walk_entry top = {"", {upper, "."}};
        place_walk(&top.place, "", &(struct walk){give_to, .context = (void *)account});
        give_to((void *)account, &top);
    }
    AUTO_FREE char *lower_name = text_format("/proc/self/fd/%d", lower);
    AUTO_FREE char *upper_name = text_format("/proc/self/fd/%d", upper);
    AUTO_FREE char *work_name = text_format("/proc/self/fd/%d", work);
    /* `userxattr` rules out redirects and copies of metadata alone, so the upper folder reads as plain files. */
    const char *options[] = {"lowerdir",
                             lower_name,
                             "upperdir",
                             upper_name,
                             "workdir",
                             work_name,
                             "userxattr",
                             NULL,
                             "index",
                             "off",
                             is_volatile ? "volatile" : NULL,
                             NULL,
                             NULL};
    int tree = mount_create("overlay", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    if (tree < 0)
        error_set_errno(error, "cannot mount it");
    return tree;
}
