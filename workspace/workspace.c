#include "workspace/workspace.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/mounts.h"
#include "survey/git.h"
#include "workspace/stage.h"
#include "workspace/watch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

struct workspace {
    struct workspace_options options;
    enum app_mount app_view;
    char *git_folder; /* if it lies outside */
    struct survey survey;
    struct covers covers;
    struct stage stage;
    struct watch *watch;
    int fuse;
    char *source, *app_source;
    struct list extras, app_extras;
};

/* A rule that cannot be held: an error, or with best_effort a message and true. */
static bool tolerate(const struct workspace *workspace, const char *unheld, struct error *error)
{
    if (!workspace->options.best_effort || workspace->options.stage)
        return false;
    say("not held: %s: %s", unheld, error->text);
    return true;
}

static bool enter_namespace(struct error *error)
{
    bool as_root = account_is_root();
    uid_t uid = geteuid();
    gid_t gid = getegid();
    /* Found now: if nothing else holds the former namespace, /proc/self/exe loses the path of its mount. */
    free(path_of_program("."));
    if (unshare(CLONE_NEWNS | (as_root ? 0 : CLONE_NEWUSER)) < 0)
        return fail_errno(error, "cannot make namespaces (" NAMESPACE_REMEDY ")");
    return (as_root || account_map(uid, gid, uid, gid, error)) &&
           (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 ||
            fail_errno(error, "cannot use mount namespaces (" NAMESPACE_REMEDY ")"));
}

static enum app_mount choose_view(const struct workspace_options *options)
{
    enum app_mount mount = manifest_app_mount(options->manifest);
    if (options->state && options->manifest->fs.mount == MOUNT_FUSE && mount != MOUNT_FUSE)
        say("the manifest has no edge from app to fs, so the app's view of the workspace is read-only");
    return mount == MOUNT_FUSE && !options->state ? MOUNT_READONLY : mount;
}

static bool mount_area(struct workspace *workspace, int area, struct error *error)
{
    const struct workspace_options *options = &workspace->options;
    const char *path = workspace->survey.paths[area];
    AUTO_CLOSE int host = mount_open(AT_FDCWD, path);
    AUTO_CLOSE int tree = host < 0 ? -1 : mount_clone(host);
    if (tree >= 0 && account_is_root() && !account_idmap(&options->account, tree)) {
        error_set_errno(error, "%s belongs to root and has no idmapped mounts; give it to an ordinary user", path);
        if (!tolerate(workspace, "writing in the workspace", error))
            return false;
    }
    if (tree < 0 || !mount_restrict(tree, MOUNT_ATTR_NOSUID, MS_PRIVATE) ||
        !covers_attach(&workspace->covers, tree, options->stage ? "lower" : "plain", area))
        return fail_errno(error, "cannot mount %s", path);
    if (options->stage) {
        AUTO_CLOSE int lower = tree;
        if ((tree = stage_mount(&workspace->stage, area, lower, &options->account, error)) < 0)
            return false;
        if (!covers_attach(&workspace->covers, tree, "plain", area))
            return fail_errno(error, "cannot mount the stage");
    }
    workspace->survey.roots[area] = tree;
    return covers_add_area(&workspace->covers, area, fd_take(&tree)) || fail_errno(error, "cannot mount %s", path);
}

/* Nothing is cached (see fs/fuse_server.c), and permissions are sharness.fs's to check. */
static bool mount_fuse(struct workspace *workspace, struct error *error)
{
    AUTO_CLOSE int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    AUTO_FREE char *number = text_format("%d", device);
    AUTO_FREE char *uid = text_format("%u", workspace->options.account.file_uid);
    AUTO_FREE char *gid = text_format("%u", workspace->options.account.file_gid);
    const char *options[] = {"source", "sharness.fs", "fd", number,        "rootmode", "40000", "user_id",
                             uid,      "group_id",    gid,  "allow_other", NULL,       NULL};
    AUTO_CLOSE int tree = device < 0 ? -1 : mount_create("fuse", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    if (covers_attach(&workspace->covers, tree, "fuse", AREA_WORKSPACE)) {
        workspace->fuse = fd_take(&device);
        return true;
    }
    error_set_errno(error, "fs.mount is \"fuse\" but /dev/fuse cannot be used; allow it, or set fs.mount to \"bind\"");
    workspace->app_view = MOUNT_BIND;
    return tolerate(workspace, "fs.mount", error);
}

static void list_extras(const struct workspace *workspace, const char *git_mount, struct list *extras)
{
    const char *scratch = workspace->options.scratch;
    list_printf(extras, "/.sharness/pins\n%s/pins", scratch);
    list_printf(extras, "/.sharness/gitconfig\n%s/gitconfig", scratch);
    if (workspace->git_folder)
        list_printf(extras, "%s\n%s/%s-%d", workspace->git_folder, scratch, git_mount, AREA_GIT);
}

static void say_what_is_unheld(const struct workspace *workspace)
{
    const struct workspace_options *options = &workspace->options;
    if (options->state && workspace->app_view == MOUNT_BIND && options->manifest->has[ROLE_FS])
        say("fs.mount is \"bind\": the app's own writes are held to protect and hide, but not to the secret and "
            "placeholder checks, exec_bits, max_file_mb or max_files");
    if (options->state && !options->stage && stage_exists(options->state))
        say("an earlier --stage is still waiting, and this session does not see it: run `sharness-ai changes`");
    AUTO_FREE char *top = NULL;
    AUTO_FREE char *git_folder = git_folder_above(options->path, &top);
    if (git_folder && !workspace->git_folder && !path_within(git_folder, options->path))
        say("git will not work in the session: its folder %s is outside the workspace, which is not a worktree or "
            "submodule of it",
            git_folder);
}

static bool build(struct workspace *workspace, struct error *error)
{
    const struct workspace_options *options = &workspace->options;
    struct survey *survey = &workspace->survey;
    if ((options->stage && !stage_begin(options->state, options->path, options->manifest, &workspace->stage, error)) ||
        !covers_begin(&workspace->covers, options->scratch, &options->account, error))
        return false;
    survey->manifest_path = options->manifest_path;
    survey->paths[AREA_WORKSPACE] = options->path;
    survey->paths[AREA_GIT] = workspace->git_folder = git_outside_folder(options->path);
    for (int area = 0; area < AREA_COUNT && survey->paths[area]; area++)
        if (!mount_area(workspace, area, error))
            return false;
    workspace->watch = watch_new(survey, &workspace->covers, options);
    survey_start(survey, options->manifest);
    if (!watch_begin(workspace->watch, error) || (workspace->app_view == MOUNT_FUSE && !mount_fuse(workspace, error)))
        return false;
    AUTO_FREE char *config = git_config_for_guests(&survey->person, geteuid() == 0);
    if (!covers_make(&workspace->covers, "gitconfig", config, 0444) || !covers_seal(&workspace->covers))
        return fail_errno(error, "cannot fill %s", options->scratch);

    static const char *const app_mounts[] = {
        [MOUNT_READONLY] = "readonly", [MOUNT_BIND] = "shown", [MOUNT_FUSE] = "fuse"};
    workspace->source = text_format("%s/shown-%d", options->scratch, AREA_WORKSPACE);
    workspace->app_source = text_format("%s/%s-%d", options->scratch, app_mounts[workspace->app_view], AREA_WORKSPACE);
    list_extras(workspace, "shown", &workspace->extras);
    list_extras(workspace, workspace->app_view == MOUNT_READONLY ? "readonly" : "shown", &workspace->app_extras);
    say_what_is_unheld(workspace);
    return true;
}

struct workspace *workspace_open(const struct workspace_options *options, struct error *error)
{
    struct workspace *workspace = allocate(sizeof *workspace);
    *workspace = (struct workspace){*options, choose_view(options), .covers = {.scratch = -1}, .fuse = -1};
    if (enter_namespace(error) ? build(workspace, error)
                               : tolerate(workspace, "fs.mount, fs.protect and fs.hide", error))
        return workspace;
    workspace_close(workspace);
    return NULL;
}

const char *workspace_source(const struct workspace *workspace, enum role_id role)
{
    return role == ROLE_APP ? workspace->app_source : workspace->source;
}

const struct list *workspace_extras(const struct workspace *workspace, enum role_id role)
{
    return role == ROLE_APP ? &workspace->app_extras : &workspace->extras;
}

json_t *workspace_describe(const struct workspace *workspace, enum role_id role, int *fd)
{
    *fd = role == ROLE_FS ? workspace->fuse : -1;
    if (role != ROLE_FS || !workspace->watch)
        return must(json_object());
    return must(json_pack("{s:o, s:i}", "rules",
                          json_pack("{s:o, s:o, s:o}", "protect", json_list(&workspace->survey.rules.lists.protect),
                                    "hide", json_list(&workspace->survey.rules.lists.hide), "exempt",
                                    json_list(&workspace->survey.rules.lists.exempt)),
                          "fuse", *fd));
}

void workspace_watch(struct workspace *workspace, struct event_base *loop, workspace_report *on_finding, void *context)
{
    /* With this copy open, the app's calls would wait for ever after sharness.fs had died. */
    fd_close(&workspace->fuse);
    if (workspace->watch)
        watch_run(workspace->watch, loop, on_finding, context);
}

void workspace_close(struct workspace *workspace)
{
    if (!workspace)
        return;
    fd_close(&workspace->fuse);
    watch_end(workspace->watch);
    covers_end(&workspace->covers);
    if (workspace->stage.folder && workspace->source)
        say("the workspace is untouched: `sharness-ai changes` shows what is staged");
    stage_close(&workspace->stage);
    survey_free(&workspace->survey);
    list_free(&workspace->extras);
    list_free(&workspace->app_extras);
    free(workspace->git_folder);
    free(workspace->source);
    free(workspace->app_source);
    free(workspace);
}
