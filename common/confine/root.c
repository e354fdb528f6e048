/* Builds a view as the root of a mount namespace: the first wall. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/builder.h"
#include "confine/mounts.h"
#include "confine/pivot.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>

uint64_t builder_attributes(unsigned rights)
{
    return MOUNT_ATTR_NOSUID | (rights & RIGHT_WRITE ? 0 : MOUNT_ATTR_RDONLY) |
           (rights & RIGHT_EXEC ? 0 : MOUNT_ATTR_NOEXEC) | (rights & RIGHT_DEVICE ? 0 : MOUNT_ATTR_NODEV);
}

void builder_act_as_account(const struct builder *builder, bool begins)
{
    if (!builder->as_root)
        return;
    setfsgid(begins ? builder->account->file_gid : 0);
    setfsuid(begins ? builder->account->file_uid : 0);
}

static void make_name(const struct builder *builder, int folder, const char *name, mode_t type)
{
    builder_act_as_account(builder, true);
    (void)(S_ISDIR(type) ? mkdirat(folder, name, 0755) : mknodat(folder, name, S_IFREG | 0644, 0));
    builder_act_as_account(builder, false);
}

/* NOLINTNEXTLINE(misc-no-recursion): each step takes a name off the path */
int builder_open(const struct builder *builder, const char *path, mode_t type)
{
    int place = mount_open(builder->root, path[1] ? path + 1 : ".");
    if (place >= 0 || errno != ENOENT || !type || !path[1])
        return place;
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = builder_open(builder, parent, S_IFDIR);
    if (folder < 0)
        return -1;
    make_name(builder, folder, path_name(path), type);
    return mount_open(folder, path_name(path));
}

bool builder_attach(const struct builder *builder, int tree, const char *path, bool may_create)
{
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0)
        return false;
    AUTO_CLOSE int place = builder_open(builder, path, may_create ? status.st_mode : 0);
    return place >= 0 && mount_attach(tree, place);
}

bool builder_link(const struct builder *builder, const char *path, const char *target)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = builder_open(builder, parent, S_IFDIR);
    builder_act_as_account(builder, true);
    bool is_made = folder >= 0 && (symlinkat(target, folder, path_name(path)) == 0 || errno == EEXIST);
    builder_act_as_account(builder, false);
    return is_made;
}

static int clone_file(struct builder *builder, const char *content, mode_t mode)
{
    AUTO_FREE char *name = text_format(".sharness/files/%u", builder->files_made++);
    AUTO_CLOSE int file = openat(builder->root, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0 || (mode & S_IWOTH && fchmod(file, mode) < 0) || !fd_write_all(file, content, strlen(content)))
        return -1;
    fd_close(&file);
    file = mount_open(builder->root, name);
    return mount_clone(file);
}

/* Whether a folder that only `owner` may enter lies between a grant and a mount inside it. */
static bool has_closed_way(const struct view *view, const struct view_entry *grant, uid_t owner)
{
    for (const struct view_entry *inner = grant + 1; inner < view->entries + view->count; inner++) {
        if (!path_within(inner->path, grant->path))
            break;
        if (inner->parent != grant || inner->kind >= VIEW_READONLY)
            continue;
        const char *slash = inner->path + strlen(grant->path);
        while (*slash && (slash = strchr(slash + 1, '/'))) {
            AUTO_FREE char *folder = text_slice(inner->path, (size_t)(slash - inner->path));
            struct stat status;
            if (stat(folder, &status) == 0 && status.st_uid == owner && !(status.st_mode & S_IXOTH))
                return true;
        }
    }
    return false;
}

/* Whether the account needs to stand in for the owner. A folder that all may use needs no such help. */
static bool needs_idmap(const struct builder *builder, const struct view_entry *entry, const struct stat *status)
{
    if (entry->kind == VIEW_OWNED || (builder->view->workspace && path_within(entry->path, builder->view->workspace)))
        return true;
    if (entry->kind == VIEW_GRANT && has_closed_way(builder->view, entry, status->st_uid))
        return true;
    mode_t needed = S_IROTH | (entry->rights & RIGHT_WRITE ? S_IWOTH : 0) | (S_ISDIR(status->st_mode) ? S_IXOTH : 0);
    return (status->st_mode & needed) != needed || (S_ISSOCK(status->st_mode) && !(status->st_mode & S_IWOTH));
}

static int clone_source(const struct builder *builder, const struct view_entry *entry)
{
    AUTO_CLOSE int source = mount_open(AT_FDCWD, entry->source);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return -1;
    if (S_ISLNK(status.st_mode)) {
        errno = ELOOP;
        return -1;
    }
    int tree = mount_clone(source);
    if (tree >= 0 && builder->as_root && needs_idmap(builder, entry, &status) &&
        !account_idmap(builder->account, tree) && entry->rights & RIGHT_WRITE && !(entry->rights & RIGHT_DEVICE) &&
        !(status.st_mode & S_IWOTH))
        say("%s has no idmapped mounts, so the sandbox's uid may be unable to write there", entry->path);
    return tree;
}

bool builder_pin_parents(const struct builder *builder, const char *prefix, const struct view_entry *entry)
{
    if (!entry->parent || !(entry->parent->rights & RIGHT_WRITE))
        return true;
    const char *slash = entry->path + strlen(entry->parent->path);
    while (*slash && (slash = strchr(slash + 1, '/'))) {
        AUTO_FREE char *path = text_format("%s%.*s", prefix, (int)(slash - entry->path), entry->path);
        AUTO_CLOSE int folder = builder_open(builder, path, 0);
        struct statx status;
        if (folder < 0 || statx(folder, "", AT_EMPTY_PATH, 0, &status) < 0)
            return false;
        AUTO_CLOSE int tree = status.stx_attributes & STATX_ATTR_MOUNT_ROOT ? -1 : mount_clone(folder);
        if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) && !mount_attach(tree, folder))
            return false;
    }
    return true;
}

static int copy_file(struct builder *builder, int source)
{
    AUTO_BUFFER text = {0};
    struct error ignored;
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", source);
    return file_read(handle, MIB, &text, &ignored) ? clone_file(builder, buffer_text(&text), 0444) : -1;
}

static bool build_guard(struct builder *builder, const struct view_entry *entry)
{
    if (!entry->parent || entry->parent->kind != VIEW_GRANT)
        return true;
    AUTO_CLOSE int place = builder_open(builder, entry->path, 0);
    if (place < 0)
        return errno == ENOENT || errno == EACCES;
    fd_close(&place);
    struct stat status;
    if (!builder_pin_parents(builder, "", entry) || (place = builder_open(builder, entry->path, 0)) < 0 ||
        fstat(place, &status) < 0)
        return false;
    AUTO_CLOSE int cover = entry->kind == VIEW_READONLY ? mount_clone(place)
                           : S_ISDIR(status.st_mode)    ? mount_create("tmpfs", NULL, INERT)
                                                        : clone_file(builder, "", 0444);
    return cover >= 0 && mount_restrict(cover, MOUNT_ATTR_RDONLY, 0) && mount_attach(cover, place);
}

static bool lies_beside(const char *mount, const char *path)
{
    AUTO_FREE char *session_mounts = path_parent(mount);
    return path_within(path, session_mounts);
}

bool builder_place(struct builder *builder, const struct view_entry *entry)
{
    bool in_host_folder = entry->parent && entry->parent->kind == VIEW_GRANT;
    /* A link is a convenience: one that has no room is left out. */
    if (entry->kind == VIEW_LINK) {
        (void)builder_link(builder, entry->path, entry->source);
        return true;
    }
    return builder_attach(builder, entry->fd, entry->path, !in_host_folder) ||
           (errno == ENOENT && in_host_folder && entry->kind != VIEW_GRANT);
}

static mode_t mode_for(unsigned rights)
{
    return 0444 | (rights & RIGHT_WRITE ? 0222 : 0) | (rights & RIGHT_EXEC ? 0111 : 0);
}

static bool build_entry(struct builder *builder, struct view_entry *entry)
{
    const struct view *view = builder->view;
    bool in_home = entry->parent && entry->parent->kind == VIEW_PRIVATE && text_equal(entry->parent->path, view->home);
    bool (*place)(struct builder *, const struct view_entry *) = in_home ? view->place_in_home : builder_place;
    switch (entry->kind) {
    case VIEW_LINK:
        return place(builder, entry);
    case VIEW_READONLY:
    case VIEW_HIDDEN:
        return build_guard(builder, entry);
    case VIEW_TMPFS:
        entry->fd = mount_create("tmpfs", NULL, MOUNT_ATTR_NOSUID);
        break;
    case VIEW_FILE:
        entry->fd = clone_file(builder, entry->source, mode_for(entry->rights));
        if (entry->rights & RIGHT_EXEC &&
            mount_setattr(entry->fd, "", AT_EMPTY_PATH, &(struct mount_attr){.attr_clr = MOUNT_ATTR_NOEXEC},
                          sizeof(struct mount_attr)) < 0)
            return false;
        break;
    case VIEW_OWNED:
        if (!builder->as_root) {
            AUTO_CLOSE int original = entry->fd;
            entry->fd = copy_file(builder, original);
        }
        if (entry->fd < 0)
            return true;
        break;
    default:
        if (entry->fd < 0)
            return true; /* a grant that clone_sources did not find */
    }
    /* Covers that the session later adds to its workspace arrive here too. No other host mount does. */
    bool follows = (view->workspace_source && lies_beside(view->workspace_source, entry->source)) ||
                   list_matches(&view->folder_sources, lies_beside, entry->source);
    if (entry->fd < 0 || !mount_restrict(entry->fd, builder_attributes(entry->rights), follows ? MS_SLAVE : MS_PRIVATE))
        return false;
    return place(builder, entry);
}

static bool build_devices(const struct builder *builder)
{
    static const char *const nodes[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                        "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {{"/dev/fd", "/proc/self/fd"},
                                           {"/dev/stdin", "/proc/self/fd/0"},
                                           {"/dev/stdout", "/proc/self/fd/1"},
                                           {"/dev/stderr", "/proc/self/fd/2"},
                                           {"/dev/ptmx", "pts/ptmx"}};
    for (size_t i = 0; i < COUNT(nodes); i++) {
        AUTO_CLOSE int node = open_tree(AT_FDCWD, nodes[i], OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
        if (node < 0 || !mount_restrict(node, builder_attributes(RIGHT_DEVICE), MS_PRIVATE) ||
            !builder_attach(builder, node, nodes[i], true))
            return false;
    }
    for (size_t i = 0; i < COUNT(links); i++)
        if (!builder_link(builder, links[i][0], links[i][1]))
            return false;
    AUTO_CLOSE int terminals = mount_create("devpts", (const char *[]){"ptmxmode", "0666", "mode", "0600", NULL},
                                            MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    return builder_attach(builder, terminals, "/dev/pts", true);
}

/* Before the new root covers the old: from then on this counts as a chroot, where idmaps cannot be made. */
static bool clone_sources(const struct builder *builder, struct view *view, struct error *error)
{
    for (size_t i = 0; i < view->count; i++) {
        struct view_entry *entry = &view->entries[i];
        bool is_needed = entry->kind == VIEW_PRIVATE || entry->kind == VIEW_MIRROR || entry->kind == VIEW_BENEATH;
        if ((is_needed || entry->kind == VIEW_GRANT || entry->kind == VIEW_OWNED) &&
            (entry->fd = clone_source(builder, entry)) < 0 && (is_needed || (errno != ENOENT && !view->omits_refused)))
            return fail_errno(error, "cannot mount %s in the sandbox", entry->path);
    }
    return true;
}

static bool build(struct builder *builder, struct view *view, struct error *error)
{
    if (!pivot_isolate(error) || !clone_sources(builder, view, error) ||
        (builder->root = pivot_begin(builder->account, builder->as_root, error)) < 0)
        return false;
    AUTO_CLOSE int files = builder_open(builder, "/.sharness/files", S_IFDIR);
    AUTO_CLOSE int proc = mount_create("proc", NULL, INERT);
    if (!builder_attach(builder, proc, "/proc", true))
        return fail_errno(error,
                          "cannot mount a private /proc, which a container must allow (see `sharness-ai doctor`)");
    if (files < 0 || !build_devices(builder))
        return fail_errno(error, "cannot build the sandbox's /dev");
    for (size_t i = 0; i < view->count; i++)
        if (!build_entry(builder, &view->entries[i]))
            return fail_errno(error, "cannot mount %s in the sandbox", view->entries[i].path);
    return pivot_finish(builder->root, error);
}

bool view_enter(struct view *view, const struct account *account, struct error *error)
{
    struct builder builder = {.view = view, .account = account, .as_root = account_is_root(), .root = -1};
    mode_t mask = umask(022);
    bool built = build(&builder, view, error);
    umask(mask);
    fd_close(&builder.root);
    return built;
}
