#include "workspace/caches.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/mounts.h"
#include "workspace/overlay.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

/* Two overlays must not share an upper folder. The lock is held for as long as this process lives. */
static char *choose_folder(const struct session_info *session)
{
    struct error ignored;
    AUTO_FREE char *lasting = path_join(session->state, "homes/caches");
    bool exists = !session->is_staged && folder_make(lasting, 0700, &ignored);
    AUTO_CLOSE int lock = exists ? open(lasting, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return path_join(session->folder, "caches");
    (void)fd_take(&lock);
    return TAKE(lasting);
}

static bool mount_one(const struct session_info *session, const struct covers *covers, const char *folder,
                      const char *name, int lower)
{
    struct error ignored;
    AUTO_CLOSE int tree = overlay_mount(folder, name, lower, &session->guest, true, &ignored);
    return covers_attach(covers, tree, "%s", name);
}

void caches_mount(const struct session_info *session, const struct manifest *manifest, const struct covers *covers,
                  struct list *names)
{
    const struct list *caches = &session->setup.caches;
    AUTO_FREE char *folder = caches->count ? choose_folder(session) : NULL;
    for (size_t at = 0; at + 1 < caches->count; at += 2) {
        AUTO_CLOSE int lower = mount_clone_for(caches->items[at + 1], &session->guest);
        bool works = covers_attach(covers, lower, "lower-cache-%zu", at);
        for (size_t i = 0; works && i <= manifest->bash.profiles.count; i++) {
            const struct profile_rules *profile = i ? &manifest->bash.profiles.items[i - 1] : NULL;
            if (!setup_gives_caches(profile ? &profile->guest : &manifest->app.guest, profile))
                continue;
            AUTO_FREE char *guest = setup_guest_name(profile);
            AUTO_FREE char *name = setup_cache_name(guest, caches->items[at]);
            if ((works = mount_one(session, covers, folder, name, lower)))
                list_add(names, name);
        }
        if (!works)
            say("left out: the cache %s, since no overlay can be mounted on it (%s)", caches->items[at + 1],
                strerror(errno));
    }
}
