#include "launcher/foreground/suspects.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

enum { FORGETTING_EVERY = 16, MOST_EMPTY = 64, MOST_OPEN = 1024, UNWATCHED = -1 };

void suspects_begin(struct suspects *suspects, const struct list *hide)
{
    *suspects = (struct suspects){.closes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    for (size_t i = 0; i < hide->count; i++) {
        AUTO_FREE char *glob = text_copy(hide->items[i]);
        /* What matches all of a folder is known by the folder's name. */
        for (char *slash; (slash = strrchr(glob, '/')) && !slash[1 + strspn(slash + 1, "*")];)
            *slash = '\0';
        list_add_once(&suspects->endings, path_name(glob));
    }
}

/* A file whose content sharness.fs holds for a rename is empty, and stays a suspect. */
static void forget_closed(struct suspects *suspects)
{
    struct inotify_event closes[256];
    for (ssize_t length; (length = read(suspects->closes, closes, sizeof closes)) > 0;)
        for (size_t at = 0; at < (size_t)length / sizeof *closes; at++)
            for (struct writing *one = suspects->writings; one < suspects->writings + suspects->count; one++)
                if (one->watch == closes[at].wd && one->opens && closes[at].mask & (IN_CLOSE_WRITE | IN_IGNORED))
                    one->opens = closes[at].mask & IN_IGNORED ? 0 : one->opens - 1;
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        struct writing one = suspects->writings[i];
        struct stat status;
        bool may_be_open = one.opens && one.watch != UNWATCHED && suspects->count - i <= MOST_OPEN;
        if (may_be_open ||
            (suspects->count - i <= MOST_EMPTY && (one.opens || (lstat(one.path, &status) == 0 && !status.st_size)))) {
            suspects->writings[kept++] = one;
            continue;
        }
        inotify_rm_watch(suspects->closes, one.watch);
        free(one.path);
    }
    suspects->count = kept;
}

void suspects_add(struct suspects *suspects, int fd, const char *path)
{
    if (suspects->count % FORGETTING_EVERY == FORGETTING_EVERY - 1)
        forget_closed(suspects);
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", fd);
    /* The kernel joins equal events that follow each other, so the opens are reported too. */
    int watch = inotify_add_watch(suspects->closes, handle, IN_CLOSE_WRITE | IN_OPEN);
    for (struct writing *one = suspects->writings; one < suspects->writings + suspects->count; one++)
        if (one->watch == watch && watch != UNWATCHED)
            return (void)one->opens++;
    suspects->writings = must(reallocarray(suspects->writings, suspects->count + 1, sizeof *suspects->writings));
    suspects->writings[suspects->count++] = (struct writing){watch, 1, text_copy(path)};
}

void suspects_rename(struct suspects *suspects, const char *from, const char *to)
{
    for (struct writing *one = suspects->writings; one < suspects->writings + suspects->count; one++)
        if (path_within(one->path, from)) {
            AUTO_FREE char *old = one->path;
            one->path = text_format("%s%s", to, old + strlen(from));
        }
}

static bool is_being_written(const struct suspects *suspects, const char *name)
{
    for (size_t i = 0; i < suspects->count; i++)
        if (text_equal(path_name(suspects->writings[i].path), name))
            return true;
    return false;
}

bool suspects_include(struct suspects *suspects, const char *path)
{
    for (const char *at = path; *(at += strspn(at, "/"));) {
        char name[NAME_MAX + 1] = "";
        size_t length = strcspn(at, "/");
        memcpy(name, at, length < NAME_MAX ? length : NAME_MAX);
        at += length;
        for (size_t i = 0; i < suspects->endings.count; i++) {
            const char *ending = suspects->endings.items[i], *star = strrchr(ending, '*');
            if (star ? text_ends(name, star + 1) && glob_name(ending, name)
                     : *name == *ending && text_equal(name, ending))
                return true;
        }
    }
    if (is_being_written(suspects, path_name(path)))
        forget_closed(suspects);
    return is_being_written(suspects, path_name(path));
}
