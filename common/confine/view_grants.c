/* Turns grants and guards into the entries of a view. */
#include "confine/view.h"

#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <string.h>

enum { MOST_SYMLINKS = 40 };

DEFINE_AUTO(DIR, closedir)

/* Resolves as realpath does, and adds each symlink on the way to the view. NULL if the path does not exist. */
static char *resolve(struct view *view, const char *path)
{
    AUTO_FREE char *done = text_copy("/");
    AUTO_FREE char *rest = text_copy(path);
    size_t at = 0;
    for (int links = 0; rest[at += strspn(rest + at, "/")];) {
        AUTO_FREE char *name = text_slice(rest + at, strcspn(rest + at, "/"));
        at += strlen(name);
        if (text_equal(name, "."))
            continue;
        AUTO_FREE char *next = text_equal(name, "..") ? path_parent(done) : path_join(done, name);
        char target[PATH_MAX] = "";
        if (readlink(next, target, sizeof target - 1) < 0) {
            if (errno != EINVAL)
                return NULL;
            free(done);
            done = TAKE(next);
            continue;
        }
        if (++links > MOST_SYMLINKS || path_within(next, "/proc"))
            return NULL;
        view_add(view, VIEW_LINK, next, target, 0);
        if (target[0] == '/')
            done[1] = '\0';
        char *longer = text_format("%s/%s", target, rest + at);
        free(rest);
        rest = longer;
        at = 0;
    }
    return TAKE(done);
}

/* These exist in every view in a private form, which a grant does not replace with the host's. */
static bool is_builtin(const char *path)
{
    static const char *const names[] = {"/dev",       "/dev/null",   "/dev/zero",    "/dev/full",
                                        "/dev/tty",   "/dev/random", "/dev/urandom", "/dev/ptmx",
                                        "/dev/stdin", "/dev/stdout", "/dev/stderr",  "/dev/shm"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (text_equal(path, names[i]))
            return true;
    return path_within(path, "/proc") || path_within(path, "/dev/pts") || path_within(path, "/dev/fd");
}

static void add_grant(struct view *view, const char *path, unsigned rights)
{
    const char *mount = NULL, *folder = view_folder_of(view, path, &mount);
    AUTO_FREE char *source = mount ? text_format("%s%s", mount, path + strlen(folder)) : text_copy(path);
    bool is_device = path_within(path, "/dev") && !path_within(path, "/dev/shm");
    view_add(view, VIEW_GRANT, path, source, rights | (is_device ? RIGHT_DEVICE : 0));
}

void view_grant_children(struct view *view, const char *folder, unsigned rights, const struct list *except)
{
    AUTO(DIR) *listing = opendir(folder);
    for (const struct dirent *child; listing && (child = readdir(listing));) {
        AUTO_FREE char *path = path_join(folder, child->d_name);
        if (path_is_dots(child->d_name) || is_builtin(path) || list_has(except, path))
            continue;
        AUTO_FREE char *real = resolve(view, path);
        if (text_equal(real, path) && !text_equal(path, "/home"))
            add_grant(view, path, rights);
    }
}

unsigned view_granted_rights(const struct view *view, const char *path)
{
    unsigned rights = 0;
    for (size_t i = 0; i < view->count; i++)
        if (view->entries[i].kind == VIEW_GRANT && path_within(path, view->entries[i].path))
            rights |= view_handed_down(view, &view->entries[i], path);
    return rights;
}

static bool grants_include(const struct view *view, const struct view_entry *wanted)
{
    return (wanted->rights & ~view_granted_rights(view, wanted->path)) == 0;
}

void view_add_way(struct view *view, const char *path)
{
    free(resolve(view, path));
}

/* NOLINTNEXTLINE(misc-no-recursion): each step takes a name off what is left of the path */
char *view_follow(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct view_entry *link = &view->entries[i];
        /* Each link that resolve has added leads where the host's does. */
        AUTO_FREE char *real = link->kind == VIEW_LINK && path_within(path, link->path) &&
                                       !text_equal(path, link->path) && !text_equal(link->path, POLICY_WORKSPACE)
                                   ? realpath(link->path, NULL)
                                   : NULL;
        if (real && !text_equal(real, link->path)) {
            AUTO_FREE char *further = path_join(real, path + strlen(link->path) + 1);
            return view_follow(view, further);
        }
    }
    return text_copy(path);
}

char *view_host_path(const char *workspace, const char *listed)
{
    return workspace && path_within(listed, POLICY_WORKSPACE)
               ? text_format("%s%s", workspace, listed + strlen(POLICY_WORKSPACE))
               : text_copy(listed);
}

/* The grants of one policy. */
struct granting {
    struct view *view;
    struct list except, writable;
    struct view doubted; /* where a symlink that a sandbox could have made leads; `source` is the listed path */
};

static void granting_free(struct granting *granting)
{
    list_free(&granting->except);
    list_free(&granting->writable);
    view_free(&granting->doubted);
}

/* A guest's /tmp is its own. */
static void add_writable(struct granting *granting, const struct list *paths)
{
    for (size_t i = 0; paths && i < paths->count; i++)
        if (!granting->view->writable || !text_equal(paths->items[i], "/tmp"))
            list_adopt(&granting->writable, view_host_path(granting->view->workspace, paths->items[i]));
}

/* The view's entries from `first` on are the symlinks on the way to `real`. */
static bool leaves_writable(const struct granting *granting, size_t first, const char *real)
{
    for (size_t link = first; link < granting->view->count; link++)
        for (size_t i = 0; i < granting->writable.count; i++)
            if (path_within(granting->view->entries[link].path, granting->writable.items[i]) &&
                !path_within(real, granting->writable.items[i]))
                return true;
    return false;
}

/* After a refusal. */
static bool goes_on(const struct view *view, const struct error *error)
{
    if (view->omits_refused)
        say("a path is left out, since %s", error->text);
    return view->omits_refused;
}

static bool grant(struct granting *granting, const char *path, unsigned rights, struct error *error)
{
    struct view *view = granting->view;
    size_t first = view->count;
    AUTO_FREE char *real = is_builtin(path) || list_has(&granting->except, path) ? NULL : resolve(view, path);
    if (!real || is_builtin(real))
        return true;
    if (rights & RIGHT_WRITE && !text_equal(real, path))
        return fail(error, "the writable path %s resolves to %s through a symlink: list that path instead", path, real);
    if (view->workspace && path_within(path, view->workspace) && !path_within(real, view->workspace))
        return fail(error, "%s leaves the workspace through a symlink: list %s itself if you mean it", path, real);
    if (leaves_writable(granting, first, real))
        return view_add(&granting->doubted, VIEW_GRANT, real, path, rights), true;
    if (text_equal(real, "/"))
        view_grant_children(view, "/", rights, &granting->except);
    if (path_within("/home", real))
        view_grant_children(view, "/home", rights, &granting->except);
    else
        add_grant(view, real, rights);
    return true;
}

static bool check_doubted(const struct granting *granting, struct error *error)
{
    for (size_t i = 0; i < granting->doubted.count; i++) {
        const struct view_entry *entry = &granting->doubted.entries[i];
        if (grants_include(granting->view, entry))
            continue;
        error_set(error, "%s leaves a writable folder through a symlink: list %s itself if you mean it", entry->source,
                  entry->path);
        if (!goes_on(granting->view, error))
            return false;
    }
    return true;
}

bool view_grant(struct view *view, const char *path, unsigned rights, struct error *error)
{
    CLEANUP(granting_free) struct granting granting = {view};
    add_writable(&granting, view->writable);
    list_extend(&granting.writable, &view->folders);
    return (grant(&granting, path, rights, error) || goes_on(view, error)) && check_doubted(&granting, error);
}

void view_grant_program(struct view *view, const char *path, const char *checked)
{
    AUTO_FREE char *real = resolve(view, path);
    if (text_equal(real, checked))
        view_add(view, VIEW_PRIVATE, real, real, RIGHT_READ | RIGHT_EXEC);
}

static bool grant_list(struct granting *granting, const struct list *paths, unsigned rights, struct error *error)
{
    struct view *view = granting->view;
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *path = view_host_path(view->workspace, paths->items[i]);
        if (!grant(granting, path, rights, error) && !goes_on(view, error))
            return false;
        if (view->workspace && text_equal(paths->items[i], "/"))
            add_grant(view, view->workspace, rights);
    }
    return true;
}

/* Layers are intersected by name, so a symlink could lead one layer's path out of what another layer grants. */
static bool check_layers(const struct view *view, size_t first, const json_t *layers, struct error *error)
{
    for (size_t i = 0; json_array_size(layers) > 1 && i < json_array_size(layers); i++) {
        AUTO_POLICY layer = {0};
        policy_from_json(json_array_get(layers, i), &layer);
        CLEANUP(view_free)
        struct view alone = {
            .workspace = view->workspace, .writable = view->writable, .omits_refused = view->omits_refused};
        if (!view_grant_policy(&alone, &layer, NULL, error))
            return false;
        for (size_t j = first; j < view->count; j++)
            if (!grants_include(&alone, &view->entries[j]))
                return fail(error, "a symlink leads a layered path to %s, which the layer '%s' does not grant",
                            view->entries[j].path, layer.id);
    }
    return true;
}

bool view_grant_policy(struct view *view, const struct policy *policy, const struct list *except, struct error *error)
{
    size_t first = view->count;
    CLEANUP(granting_free) struct granting granting = {view};
    add_writable(&granting, view->writable);
    list_extend(&granting.writable, &view->folders);
    add_writable(&granting, &policy->write);
    for (size_t i = 0; except && i < except->count; i++)
        list_add(&granting.except, except->items[i]);
    if (view->workspace) {
        /* With no rights of its own, so that a grant above the workspace shows workspace_source too. */
        add_grant(view, view->workspace, 0);
        if (!path_within(view->workspace, POLICY_WORKSPACE)) {
            view_add(view, VIEW_LINK, POLICY_WORKSPACE, view->workspace, 0);
            list_add(&granting.except, POLICY_WORKSPACE);
        }
    }
    if (!grant_list(&granting, &policy->read, RIGHT_READ, error) ||
        !grant_list(&granting, &policy->write, RIGHT_READ | RIGHT_WRITE, error) ||
        !grant_list(&granting, &policy->exec, RIGHT_READ | RIGHT_EXEC, error) || !check_doubted(&granting, error) ||
        !check_layers(view, first, policy->written, error))
        return false;
    for (size_t i = 0; view->workspace && i < view->folders.count; i++)
        add_grant(view, view->folders.items[i], view_granted_rights(view, view->workspace));
    return true;
}

static void guard(struct view *view, enum view_kind kind, const char *path)
{
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    if (real)
        view_add(view, kind, real, NULL, 0);
}

void view_list_own_folders(struct list *hidden)
{
    list_adopt(hidden, path_of_config());
    list_adopt(hidden, path_of_states());
}

void view_guard(struct view *view, const struct list *hidden, const char *manifest)
{
    for (size_t i = 0; i < hidden->count; i++)
        guard(view, VIEW_HIDDEN, hidden->items[i]);
    guard(view, VIEW_READONLY, manifest);

    AUTO_FREE char *programs = path_of_program("");
    AUTO(DIR) *listing = opendir(programs);
    for (const struct dirent *child; listing && (child = readdir(listing));)
        if (text_starts(child->d_name, "sharness") && child->d_type != DT_DIR) {
            AUTO_FREE char *path = path_join(programs, child->d_name);
            /* The folder's path has no symlink in it. */
            if (child->d_type == DT_REG)
                view_add(view, VIEW_READONLY, path, NULL, 0);
            else
                guard(view, VIEW_READONLY, path);
        }
}

bool view_grant_resolver(struct view *view, struct error *error)
{
    for (size_t i = 0; i < VIEW_RESOLVER_FILES; i++)
        if (!view_grant(view, view_resolver_files[i], RIGHT_READ, error))
            return false;
    return true;
}
