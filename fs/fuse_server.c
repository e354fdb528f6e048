/* libfuse's operations, each a call of the gate or of edits.c. They run on the role's one thread. */
#define FUSE_USE_VERSION 31

#include "fs/fuse_server.h"

#include "base/memory.h"
#include "base/text.h"
#include "fs/answers.h"
#include "fs/service.h"

#include <fcntl.h>
#include <fuse.h>
#include <fuse_lowlevel.h>
#include <stdio.h>
#include <string.h>

enum { REQUESTS_PER_TURN = 64 };

struct fuse_server {
    struct edits edits;
    struct fuse *fuse;
    struct fuse_buf request;
    struct event *readable;
};

static struct edits *edits(void)
{
    return &((struct fuse_server *)fuse_get_context()->private_data)->edits;
}

static void *handle_of(const struct fuse_file_info *file)
{
    return (void *)(uintptr_t)file->fh; /* NOLINT(performance-no-int-to-ptr): libfuse's handle is an integer */
}

/* The app sees only an errno, so the audit log carries the reason. */
static int refused(const char *op, const char *path, const char *to, const struct refusal *refusal)
{
    if (refusal->rule)
        fs_audit_refuse(edits()->gate, op, path, to, refusal);
    return -refusal->code;
}

static int done(bool allowed, const char *op, const char *path, const char *to, const struct refusal *refusal)
{
    if (!allowed)
        return refused(op, path, to, refusal);
    fs_audit_allow(edits()->gate, op, path, to);
    return 0;
}

/* A failed edit forgets its path, which the audit line still needs. */
static char *path_of(const struct edit *edit)
{
    return text_copy(edit->path ? edit->path : "");
}

static int get_status(const char *path, struct stat *status, struct fuse_file_info *file)
{
    const struct edit *edit = file ? handle_of(file) : edit_find(edits(), path + 1);
    if (file && !(edit_has_draft(edit) && edit->path))
        return fstat(edit->current, status) < 0 ? -errno : 0;
    const struct gate *gate = edits()->gate;
    const char *name = file ? edit->path : path + 1;
    AUTO_FREE char *folder = path_folder(name);
    if (path_judge(&gate->rules, folder, S_IFDIR).class == PATH_HIDDEN)
        return -EACCES;
    if (!beneath_stat(gate->root, name, status))
        return -errno;
    struct stat draft;
    if (edit && edit_has_draft(edit) && fstat(edit->current, &draft) == 0) {
        status->st_size = draft.st_size;
        status->st_blocks = draft.st_blocks;
        status->st_mtim = draft.st_mtim;
    }
    return 0;
}

static int check_access(const char *path, int wanted)
{
    AUTO_PLACE(place);
    struct refusal refusal;
    if (!wanted)
        return 0;
    if (!(wanted & W_OK ? gate_find(edits()->gate, path + 1, true, 0, &place, &refusal)
                        : gate_find_shown(edits()->gate, path + 1, &place, &refusal)))
        return -refusal.code;
    return faccessat(place.folder, place.name, wanted, AT_EACCESS | AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

static int read_link(const char *path, char *target, size_t size)
{
    AUTO_PLACE(place);
    struct refusal refusal;
    if (!gate_find(edits()->gate, path + 1, false, 0, &place, &refusal))
        return refused("read", path + 1, NULL, &refusal);
    AUTO_FREE char *text = place_read_link(&place);
    return text ? (snprintf(target, size, "%s", text), 0) : -errno;
}

static int open_folder(const char *path, struct fuse_file_info *file)
{
    AUTO_PLACE(place);
    struct refusal refusal;
    if (!gate_find(edits()->gate, path + 1, false, 0, &place, &refusal))
        return refused("read", path + 1, NULL, &refusal);
    int fd = openat(place.folder, place.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    file->fh = (uint64_t)fd;
    return fd < 0 ? -errno : 0;
}

struct listing {
    void *buffer;
    fuse_fill_dir_t fill;
};

static bool list_entry(void *context, const char *name, mode_t type, ino_t inode)
{
    const struct listing *listing = context;
    return listing->fill(listing->buffer, name, &(struct stat){.st_mode = type, .st_ino = inode}, 0, 0) == 0;
}

static int read_folder(const char *path, void *buffer, fuse_fill_dir_t fill, off_t offset, struct fuse_file_info *file,
                       enum fuse_readdir_flags flags)
{
    (void)path, (void)offset, (void)flags;
    struct listing listing = {buffer, fill};
    list_entry(&listing, ".", S_IFDIR, 1);
    list_entry(&listing, "..", S_IFDIR, 1);
    return place_list(&(struct place){(int)file->fh, "."}, list_entry, &listing) ? 0 : -errno;
}

static int sync_folder(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)path, (void)data_only;
    return fsync((int)file->fh) < 0 ? -errno : 0;
}

static int close_folder(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return close((int)file->fh);
}

static int open_edit(const char *path, struct fuse_file_info *file, bool is_new)
{
    struct refusal refusal;
    struct edit *edit = edit_open(edits(), path + 1, file->flags, is_new, &refusal);
    file->fh = (uintptr_t)edit;
    return edit ? 0 : refused((file->flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path + 1, NULL, &refusal);
}

static int open_file(const char *path, struct fuse_file_info *file)
{
    return open_edit(path, file, false);
}

static int create_file(const char *path, mode_t mode, struct fuse_file_info *file)
{
    struct refusal refusal;
    bool made = gate_make(edits()->gate, path + 1, S_IFREG | (mode & ACCESSPERMS) | S_IRUSR, NULL, &refusal);
    if (!made && (refusal.code != EEXIST || file->flags & O_EXCL))
        return refused("write", path + 1, NULL, &refusal);
    return open_edit(path, file, made);
}

static int read_file(const char *path, char *data, size_t size, off_t offset, struct fuse_file_info *file)
{
    (void)path;
    ssize_t got = pread(((struct edit *)handle_of(file))->current, data, size, offset);
    return got < 0 ? -errno : (int)got;
}

static int write_file(const char *path, const char *data, size_t size, off_t offset, struct fuse_file_info *file)
{
    (void)path;
    AUTO_FREE char *name = path_of(handle_of(file));
    struct refusal refusal;
    bool appends = file->flags & O_APPEND && !file->writepage;
    return edit_write(edits(), handle_of(file), data, size, offset, appends, &refusal)
               ? (int)size
               : refused("write", name, NULL, &refusal);
}

static int commit(struct edit *edit, bool durable)
{
    AUTO_FREE char *name = path_of(edit);
    struct refusal refusal;
    return edit_commit(edits(), edit, durable, &refusal) ? 0 : refused("write", name, NULL, &refusal);
}

/*
 * A shell closes its first descriptor of `> file` before anything is written, and so does the app's init. The old
 * content must outlive that.
 */
static int flush_file(const char *path, struct fuse_file_info *file)
{
    (void)path;
    struct edit *edit = handle_of(file);
    bool is_left_empty = edit->state == EDIT_EMPTIED && edit->flushes++ > 0;
    return edit_needs_flush(edit) || is_left_empty ? commit(edit, false) : 0;
}

static int sync_file(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)path, (void)data_only;
    return commit(handle_of(file), true);
}

static int close_file(const char *path, struct fuse_file_info *file)
{
    (void)path;
    struct edit *edit = handle_of(file);
    if ((file->flags & O_ACCMODE) != O_RDONLY && edit->opens > 1 && edit_has_draft(edit))
        commit(edit, false);
    AUTO_FREE char *name = path_of(edit);
    struct refusal refusal;
    return edit_close(edits(), handle_of(file), &refusal) ? 0 : refused("write", name, NULL, &refusal);
}

static int truncate_file(const char *path, off_t size, struct fuse_file_info *file)
{
    struct fuse_file_info own = {.flags = O_WRONLY};
    int result = file ? 0 : open_file(path, &own);
    if (result < 0)
        return result;
    struct edit *edit = handle_of(file ? file : &own);
    AUTO_FREE char *name = path_of(edit);
    struct refusal refusal;
    result = edit_truncate(edits(), edit, size, &refusal) ? 0 : refused("write", name, NULL, &refusal);
    int closed = file ? 0 : close_file(path, &own);
    return result ? result : closed;
}

/* Finds a file whose metadata is to change. Its draft lands first, or that would undo the change. */
static int find_for_change(const char *op, const char *path, struct fuse_file_info *file, struct place *place)
{
    struct edit *edit = file ? handle_of(file) : edit_find(edits(), path + 1);
    int result = edit && edit_needs_flush(edit) ? commit(edit, false) : 0;
    const char *name = file && edit ? edit->path : path + 1;
    struct refusal refusal;
    if (result < 0 || !name)
        return result ? result : -ENOENT;
    return gate_find(edits()->gate, name, true, 0, place, &refusal) ? 0 : refused(op, name, NULL, &refusal);
}

static int change_mode(const char *path, mode_t mode, struct fuse_file_info *file)
{
    AUTO_PLACE(place);
    int result = find_for_change("chmod", path, file, &place);
    if (result < 0)
        return result;
    const struct gate *gate = edits()->gate;
    const char *name = file ? ((struct edit *)handle_of(file))->path : path + 1;
    mode_t before = place.status.st_mode;
    struct refusal refusal;
    if (!gate_allows_mode(gate, name, before, mode, &refusal) && !edits_copies_program(edits(), name))
        return refused("chmod", name, NULL, &refusal);
    mode = S_ISDIR(before) ? mode & (ACCESSPERMS | S_ISVTX) : gate_mode(gate, before, mode);
    AUTO_CLAIM(claim, gate, name);
    return place_set_mode(&place, mode) ? 0 : -errno;
}

static int change_times(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
    AUTO_PLACE(place);
    int result = find_for_change("touch", path, file, &place);
    if (result < 0)
        return result;
    AUTO_CLAIM(claim, edits()->gate, file ? ((struct edit *)handle_of(file))->path : path + 1);
    return utimensat(place.folder, place.name, times, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

/* The app has one user and one group, so the only change that it can ask for is none. */
static int change_owner(const char *path, uid_t uid, gid_t gid, struct fuse_file_info *file)
{
    struct stat status = {0};
    int result = get_status(path, &status, file);
    bool same = (uid == (uid_t)-1 || uid == status.st_uid) && (gid == (gid_t)-1 || gid == status.st_gid);
    return result < 0 || same ? result : -EPERM;
}

static int make_folder(const char *path, mode_t mode)
{
    struct refusal refusal;
    return done(gate_make(edits()->gate, path + 1, S_IFDIR | mode, NULL, &refusal), "mkdir", path + 1, NULL, &refusal);
}

static int make_symlink(const char *target, const char *path)
{
    struct refusal refusal;
    return done(gate_make(edits()->gate, path + 1, S_IFLNK, target, &refusal), "symlink", path + 1, NULL, &refusal);
}

static int make_link(const char *from, const char *to)
{
    struct refusal refusal;
    struct edit *edit = edit_find(edits(), from + 1);
    int result = !edit ? 0 : edit->state == EDIT_HELD ? -EPERM : commit(edit, false);
    return result ? result
                  : done(gate_link(edits()->gate, from + 1, to + 1, &refusal), "link", from + 1, to + 1, &refusal);
}

static int remove_name(const char *path)
{
    struct refusal refusal;
    return done(edits_remove(edits(), path + 1, &refusal), "delete", path + 1, NULL, &refusal);
}

static int rename_name(const char *from, const char *to, unsigned flags)
{
    struct refusal refusal;
    if (flags & ~(unsigned)RENAME_NOREPLACE)
        return -EINVAL;
    if (answers_take(edits(), from + 1, to + 1))
        return 0;
    return done(edits_rename(edits(), from + 1, to + 1, flags, &refusal), "rename", from + 1, to + 1, &refusal);
}

static int get_space(const char *path, struct statvfs *space)
{
    (void)path;
    return fstatvfs(edits()->gate->root, space) < 0 ? -errno : 0;
}

/* Commands and the person's editor write behind this view's back, so the kernel may cache nothing. */
static void *configure(struct fuse_conn_info *connection, struct fuse_config *config)
{
    config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
    config->use_ino = config->hard_remove = config->nullpath_ok = 1;
    connection->want &= ~(unsigned)(FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO | FUSE_CAP_SPLICE_READ);
    return fuse_get_context()->private_data;
}

static const struct fuse_operations operations = {
    .init = configure,
    .getattr = get_status,
    .access = check_access,
    .readlink = read_link,
    .statfs = get_space,
    .opendir = open_folder,
    .readdir = read_folder,
    .fsyncdir = sync_folder,
    .releasedir = close_folder,
    .open = open_file,
    .create = create_file,
    .read = read_file,
    .write = write_file,
    .flush = flush_file,
    .fsync = sync_file,
    .release = close_file,
    .truncate = truncate_file,
    .chmod = change_mode,
    .chown = change_owner,
    .utimens = change_times,
    .mkdir = make_folder,
    .symlink = make_symlink,
    .link = make_link,
    .unlink = remove_name,
    .rmdir = remove_name,
    .rename = rename_name,
};

/* False once nothing more is waiting. */
static bool serve_one(struct fuse_server *server)
{
    struct fuse_session *session = fuse_get_session(server->fuse);
    int length = fuse_session_receive_buf(session, &server->request);
    if (length > 0)
        fuse_session_process_buf(session, &server->request);
    else if (length != -EAGAIN && length != -EINTR)
        event_del(server->readable);
    return length > 0;
}

static void on_readable(evutil_socket_t fd, short what, void *server)
{
    (void)fd, (void)what;
    for (int served = 0; served < REQUESTS_PER_TURN && serve_one(server);)
        served++;
}

struct fuse_server *fuse_server_start(struct gate *gate, int device, struct event_base *loop, struct error *error)
{
    struct fuse_server *server = allocate(sizeof *server);
    server->edits.gate = gate;
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){"sharness.fs"});
    AUTO_FREE char *mounted = text_format("/dev/fd/%d", device);
    server->fuse = fuse_new(&arguments, &operations, sizeof operations, server);
    fuse_opt_free_args(&arguments);
    if (!server->fuse || fuse_mount(server->fuse, mounted) < 0) {
        fuse_server_stop(server);
        return error_set(error, "libfuse cannot serve the workspace's view"), NULL;
    }
    evutil_make_socket_nonblocking(device);
    server->readable = must(event_new(loop, device, EV_READ | EV_PERSIST, on_readable, server));
    event_add(server->readable, NULL);
    return server;
}

void fuse_server_stop(struct fuse_server *server)
{
    if (!server)
        return;
    /* The app's last closes may still be on their way. */
    if (server->readable) {
        on_readable(-1, 0, server);
        event_free(server->readable);
    }
    edits_free(&server->edits);
    if (server->fuse)
        fuse_destroy(server->fuse);
    free(server->request.mem);
    free(server);
}
