#include "launcher/foreground/writes.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "launcher/foreground/caller.h"
#include "launcher/foreground/suspects.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { MOST_SYMLINKS = 40, KEPT_READS = 8, PASS = INT_MIN };

struct writes {
    struct folder {
        char *path;
        int served; /* the FUSE view's root */
        dev_t device;
    } * folders;
    size_t count;
    struct list guarded; /* what the view shows in those folders from elsewhere, or keeps from being changed */
    /* The folder of the FUSE view that was used last, since each name on the way costs a question to sharness.fs. */
    char *last_path;
    int last, listener;
    struct suspects suspects;
    struct reading {
        int folder;
        char *path;
    } reads[KEPT_READS]; /* the latest that have passed; see tell_reads */
    size_t read_count;
};

/* Without a question to sharness.fs. */
static bool look(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_NLINK, status) == 0;
}

static dev_t device_of(const struct statx *status)
{
    return (dev_t)status->stx_dev_major << 32 | status->stx_dev_minor;
}

struct writes *writes_new(const struct view *view, const struct list *hide)
{
    struct writes writes = {.last = -1};
    for (const struct view_entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        struct statx status;
        if (entry->kind == VIEW_BENEATH && look(entry->fd, &status)) {
            writes.folders = array_grow(writes.folders, writes.count, sizeof *writes.folders);
            writes.folders[writes.count++] = (struct folder){text_copy(entry->path), entry->fd, device_of(&status)};
        } else if (entry->kind > VIEW_GRANT && view_folder_of(view, entry->path, NULL)) {
            list_add(&writes.guarded, entry->path);
        }
    }
    if (!writes.count)
        return NULL;
    suspects_begin(&writes.suspects, hide);
    return memcpy(allocate(sizeof writes), &writes, sizeof writes);
}

/* One call, and what has been made of it so far. */
struct report {
    struct writes *writes;
    const struct call *call;
    pid_t caller;
    uint64_t arguments[1 + 6];
    const struct folder *folder;
    int fds[2];
    char *data;               /* a copy of the call's */
    char *real[2], *paths[2]; /* where its names lead, and the same in the FUSE view */
};

static void report_free(struct report *report)
{
    free(report->data);
    for (size_t i = 0; i < COUNT(report->fds); i++) {
        fd_close(&report->fds[i]);
        free(report->real[i]);
        free(report->paths[i]);
    }
}

static size_t length_without_slashes(const char *path)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    return end;
}

/* Where the path leads, if the read-only mount shows a file or a folder there. Otherwise errno is 0 if it exists. */
static char *locate(const struct writes *writes, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    struct statx status;
    if (fd < 0 || !look(fd, &status))
        return NULL;
    bool is_plain = S_ISREG(status.stx_mode) || S_ISDIR(status.stx_mode) || S_ISLNK(status.stx_mode);
    is_plain &= status.stx_nlink > 0;
    for (size_t i = 0; i < writes->count; i++)
        is_plain &= device_of(&status) != writes->folders[i].device;
    char *real = is_plain ? fd_path(fd) : NULL;
    errno = 0;
    return real;
}

/* The same for a name that need not exist and is not followed. Any slashes stay at its end. */
static char *locate_name(const struct writes *writes, const char *path)
{
    const char *name = (const char *)memrchr(path, '/', length_without_slashes(path)) + 1;
    AUTO_FREE char *above = text_slice(path, (size_t)(name - path));
    AUTO_FREE char *folder = locate(writes, above);
    return folder ? path_join(folder, name) : NULL;
}

/* The file that an open with O_CREAT opens or makes, which may lie behind symlinks. */
static char *locate_new(const struct writes *writes, const char *given)
{
    AUTO_FREE char *path = text_copy(given);
    for (int links = 0; links < MOST_SYMLINKS; links++) {
        char *found = locate(writes, path), target[PATH_MAX] = "";
        if (found || errno != ENOENT)
            return found;
        if (readlink(path, target, sizeof target - 1) < 0)
            return locate_name(writes, path);
        AUTO_FREE char *link = path;
        path = text_format("%.*s%s", *target == '/' ? 0 : (int)(path_name(link) - link), link, target);
    }
    return NULL;
}

/* Sets the report's folder, which both names of a call must share, and returns the rest of the path. */
static const char *within_folder(struct report *report, const char *path, bool may_move)
{
    const struct writes *writes = report->writes;
    AUTO_FREE char *bare = text_slice(path, length_without_slashes(path));
    for (size_t i = 0; i < writes->guarded.count; i++)
        if (path_within(bare, writes->guarded.items[i]) || (may_move && path_within(writes->guarded.items[i], bare)))
            return NULL;
    for (const struct folder *folder = writes->folders; folder < writes->folders + writes->count; folder++) {
        if (!path_within(bare, folder->path) || (report->folder && report->folder != folder))
            continue;
        report->folder = folder;
        return text_equal(bare, folder->path) ? "." : path + strlen(folder->path) + 1;
    }
    return NULL;
}

static int open_beneath(int folder, const char *path, int flags, mode_t mode)
{
    struct open_how how = {(unsigned)flags | O_CLOEXEC, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

/* Lends the folder of the FUSE view that holds the path, and moves the path on to its last name. */
static int enter_served(const struct report *report, const char **path)
{
    struct writes *writes = report->writes;
    const char *slash = memrchr(*path, '/', length_without_slashes(*path)), *name = slash ? slash + 1 : *path;
    AUTO_FREE char *whole = text_format("%s/./%.*s", report->folder->path, (int)(name - *path), *path);
    *path = name;
    if (writes->last >= 0 && text_equal(whole, writes->last_path))
        return writes->last;
    fd_close(&writes->last);
    free(writes->last_path);
    writes->last_path = TAKE(whole);
    writes->last = open_beneath(report->folder->served, writes->last_path + strlen(report->folder->path) + 1,
                                O_PATH | O_DIRECTORY, 0);
    return writes->last;
}

static int open_served(const struct report *report, const char *path, int flags, mode_t mode)
{
    int folder = enter_served(report, &path);
    return folder < 0 ? -1 : open_beneath(folder, path, flags, mode);
}

static void note_read(struct writes *writes, int folder, const char *path)
{
    bool may_be_within = *path != '/' || path_within(path, POLICY_WORKSPACE);
    for (size_t i = 0; i < writes->count; i++)
        may_be_within |= path_within(path, writes->folders[i].path);
    if (!may_be_within)
        return;
    struct reading *slot = &writes->reads[writes->read_count++ % KEPT_READS];
    free(slot->path);
    *slot = (struct reading){folder, text_copy(path)};
}

/* A temporary file may hold the secrets of one that was just read, so sharness.fs has to know of those. */
static void tell_reads(const struct report *report)
{
    for (struct reading *one = report->writes->reads; one < report->writes->reads + KEPT_READS; one++) {
        struct report other = {report->writes};
        AUTO_FREE char *given = TAKE(one->path);
        AUTO_FREE char *path = given ? caller_path(report->caller, one->folder, given) : NULL;
        AUTO_FREE char *real = path ? locate(report->writes, path) : NULL;
        const char *inner = real ? within_folder(&other, real, false) : NULL;
        fd_close(&(int){inner ? open_served(&other, inner, O_RDONLY | O_NONBLOCK, 0) : -1});
    }
}

/* Whether the read-only mount has the very file that sharness.fs has opened, with no draft before it. */
static bool is_shown(int served, const char *real)
{
    struct stat theirs, ours;
    return fstat(served, &theirs) == 0 && stat(real, &ours) == 0 && theirs.st_ino == ours.st_ino &&
           theirs.st_size == ours.st_size && memcmp(&theirs.st_mtim, &ours.st_mtim, sizeof ours.st_mtim) == 0;
}

/* Each of the next three returns PASS, or else 0 or more for success, or a negated errno. */
static int repeat_open(struct report *report)
{
    const struct call *call = report->call;
    const struct call_name *name = call->names;
    struct writes *writes = report->writes;
    int flags = call->flags ? (int)report->arguments[call->flags] : O_CREAT | O_WRONLY | O_TRUNC;
    int folder = name->folder ? (int)report->arguments[name->folder] : AT_FDCWD;
    mode_t mode = (mode_t)report->arguments[(call->flags ? call->flags : name->path) + 1] & ALLPERMS;
    bool only_reads = !(flags & (O_ACCMODE | O_CREAT | O_TRUNC));
    char given[PATH_MAX];
    if (!caller_read(report->caller, report->arguments[name->path], 0, given) || !*given)
        return PASS;
    if (only_reads && !suspects_include(&writes->suspects, given))
        return note_read(writes, folder, given), PASS;
    AUTO_FREE char *path = caller_path(report->caller, folder, given);
    AUTO_FREE char *real = (flags & O_CREAT && flags & O_EXCL) || flags & O_NOFOLLOW ? locate_name(writes, path)
                           : flags & O_CREAT                                         ? locate_new(writes, path)
                                                                                     : locate(writes, path);
    const char *inner = real ? within_folder(report, real, false) : NULL;
    /* An open that is to fail for want of a descriptor must not first make or empty the file. */
    if (!inner || (!only_reads && !caller_has_free_descriptor(report->caller)))
        return PASS;
    if (flags & O_DIRECTORY)
        return -EOPNOTSUPP; /* O_TMPFILE */
    if (flags & O_CREAT) {
        tell_reads(report);
        caller_take_mask(report->caller);
    }
    /* Were it a pipe after all, init would wait for ever. */
    const int known = O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_SYNC | O_DIRECT | O_NOATIME;
    int fd = report->fds[0] = open_served(report, inner, (flags & known) | O_NONBLOCK, flags & O_CREAT ? mode : 0);
    struct statx status;
    if (fd < 0 || fcntl(fd, F_SETFL, flags) < 0 || !look(fd, &status))
        return -errno;
    if (flags & O_ACCMODE)
        suspects_add(&writes->suspects, fd, real);
    /* From a folder of the FUSE view, the app would get past what is guarded. */
    return !S_ISREG(status.stx_mode) || (only_reads && is_shown(fd, real)) ? PASS : 0;
}

/* Makes one of the call's names lead into the FUSE view. */
static int translate(struct report *report, size_t number)
{
    const struct call *call = report->call;
    const struct call_name *name = &call->names[number];
    uint64_t *arguments = report->arguments, flags = arguments[call->flags];
    char given[PATH_MAX] = "";
    bool has_path = name->path && arguments[name->path];
    int folder = name->folder ? (int)arguments[name->folder] : AT_FDCWD;
    if (has_path ? !caller_read(report->caller, report->arguments[name->path], 0, given) ||
                       (!*given && (number || !(flags & AT_EMPTY_PATH)))
                 : folder < 0)
        return PASS;
    bool follows = !*given || (name->way == NAME_FOLLOWED ? !(flags & AT_SYMLINK_NOFOLLOW) || text_ends(given, "/")
                               : name->way == NAME_FOLLOWED_IF_ASKED ? flags & AT_SYMLINK_FOLLOW
                                                                     : false);
    AUTO_FREE char *path = caller_path(report->caller, folder, given);
    const char *real = report->real[number] =
        follows ? locate(report->writes, path) : locate_name(report->writes, path);
    const char *inner = real ? within_folder(report, real, call->kind == CALL_RENAMES) : NULL;
    if (!inner)
        return PASS;
    if (call->kind == CALL_SETS_ATTRIBUTE)
        return -EOPNOTSUPP;
    int fd = follows ? open_served(report, inner, has_path ? O_PATH | O_NOFOLLOW : O_RDONLY | O_NONBLOCK, 0)
                     : enter_served(report, &inner);
    fd = report->fds[number] = fd < 0 || follows ? fd : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    report->paths[number] =
        follows ? text_format("/proc/self/fd/%d", fd) : text_format("/proc/self/fd/%d/%s", fd, inner);
    if (has_path)
        arguments[name->path] = (uintptr_t)report->paths[number];
    else
        arguments[name->folder] = (uint64_t)fd;
    if (has_path && follows && call->flags)
        arguments[call->flags] =
            (flags & ~(uint64_t)AT_SYMLINK_NOFOLLOW) | (call->kind == CALL_LINKS ? AT_SYMLINK_FOLLOW : 0);
    return 0;
}

static int repeat(struct report *report)
{
    const struct call *call = report->call;
    uint64_t *arguments = report->arguments;
    int result = translate(report, 0);
    if (result == 0 && call->names[1].path)
        result = translate(report, 1);
    if (result < 0)
        return result;
    if (call->data && arguments[call->data]) {
        report->data = allocate(PATH_MAX);
        if (!caller_read(report->caller, report->arguments[call->data], call->data_size, report->data))
            return PASS;
        arguments[call->data] = (uintptr_t)report->data;
    }
    if (call->kind == CALL_MAKES)
        caller_take_mask(report->caller);
    /* A rename may take it elsewhere. */
    if (call->kind == CALL_RENAMES)
        fd_close(&report->writes->last);
    if (syscall(call->number, (long)arguments[1], (long)arguments[2], (long)arguments[3], (long)arguments[4],
                (long)arguments[5]) < 0)
        return -errno;
    if (call->kind == CALL_RENAMES)
        suspects_rename(&report->writes->suspects, report->real[0], report->real[1]);
    return 0;
}

/* False once no process is left to report. */
static bool serve_one(struct writes *writes)
{
    int listener = writes->listener;
    struct seccomp_notif notice = {0};
    struct pollfd end = {listener};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return poll(&end, 1, 0) == 0;
    CLEANUP(report_free) struct report report = {writes, call_find(notice.data.nr), (pid_t)notice.pid, .fds = {-1, -1}};
    memcpy(report.arguments + 1, notice.data.args, sizeof notice.data.args);
    const struct call *call = report.call;
    int result = call->kind == CALL_OPENS ? repeat_open(&report) : repeat(&report);
    if (call->kind == CALL_OPENS && result == 0) {
        struct seccomp_notif_addfd gift = {notice.id, 0, (unsigned)report.fds[0], 0,
                                           report.arguments[call->flags] & O_CLOEXEC};
        result = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
        result = result < 0 ? -errno : result;
        /* Before the caller writes, since any close lands what has been written. */
        fd_close(&report.fds[0]);
    }
    struct seccomp_notif_resp answer = {notice.id, result < 0 ? 0 : result, result < 0 && result != PASS ? result : 0,
                                        result == PASS ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    return true;
}

static void *serve(void *writes)
{
    while (serve_one(writes)) {
    }
    return NULL;
}

bool writes_start(struct writes *writes, int listener, int channel)
{
    AUTO_FREE int *kept = allocate((writes->count + 3) * sizeof *kept);
    size_t count = 0;
    for (; count < writes->count; count++)
        kept[count] = writes->folders[count].served;
    kept[count++] = channel;
    kept[count++] = writes->listener = listener;
    kept[count] = writes->suspects.closes;
    process_close_others(kept, count + (kept[count] >= 0));
    pthread_t thread;
    return pthread_create(&thread, NULL, serve, writes) == 0;
}
