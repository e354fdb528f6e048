#include "workspace/mounts.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/mounts.h"
#include "workspace/added.h"
#include "workspace/caches.h"
#include "workspace/homes.h"
#include "workspace/store.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>

/* A rule that cannot be held: an error, or with best_effort a message and true. */
static bool tolerate(const struct mounts *mounts, const char *unheld, struct error *error)
{
    if (!mounts->best_effort || mounts->session->is_staged)
        return false;
    say("not held: %s: %s", unheld, error->text);
    return true;
}

static bool enter_namespace(struct error *error)
{
    bool as_root = account_is_root();
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (unshare(CLONE_NEWNS | (as_root ? 0 : CLONE_NEWUSER)) < 0)
        return fail_errno(error, "cannot make namespaces (" NAMESPACE_REMEDY ")");
    return (as_root || account_map(uid, gid, uid, gid, error)) &&
           (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 ||
            fail_errno(error, "cannot use mount namespaces (" NAMESPACE_REMEDY ")"));
}

static char *make_temporary(const struct mounts *mounts, const char *pattern, struct error *error)
{
    const char *parent = mounts->session->folder ? mounts->session->folder
                         : getenv("TMPDIR")      ? getenv("TMPDIR")
                                                 : "/tmp";
    AUTO_FREE char *name = path_join(parent, pattern);
    char *real = mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (!real)
        error_set_errno(error, "cannot make a folder in %s (--state names another place)", parent);
    return real;
}

static bool mount_store(struct mounts *mounts, struct error *error)
{
    const struct session_info *session = mounts->session;
    mounts->has_temporary_store = !session->state;
    mounts->store = session->is_staged ? path_join(mounts->stage.folder, "store")
                    : session->state   ? store_path(session->state, session->workspace)
                                       : make_temporary(mounts, "sharness-store-XXXXXX", error);
    if (!mounts->store || !store_make(mounts->store, session->workspace, error))
        return false;
    int tree = mounts->covers.store = mount_clone_for(mounts->store, &session->guest);
    return covers_attach(&mounts->covers, tree, "store") ||
           fail_errno(error, "cannot mount %s for the sandbox's user (--state names another place)", mounts->store);
}

/* Covers alone then hide files from the app, as they do from the commands that it can run anyway. */
static bool reads_directly(const struct mounts *mounts)
{
    const struct manifest *manifest = mounts->manifest;
    return mounts->app == MOUNT_FUSE && manifest->fs.reads == READS_DIRECT &&
           manifest_allows(manifest, ROLE_APP, ROLE_BASH);
}

static bool add_showings(struct mounts *mounts)
{
    struct covers *covers = &mounts->covers;
    const struct manifest *manifest = mounts->manifest;
    for (size_t i = 0; i < manifest->bash.profiles.count; i++) {
        const struct profile_rules *profile = &manifest->bash.profiles.items[i];
        AUTO_FREE char *ending = text_format("-%s", profile->name);
        if (profile->unhide.count &&
            !covers_add_showing(covers, "shown", ending, (struct showing){.unhide = &profile->unhide}))
            return false;
    }
    return covers_add_showing(covers, "shown", "", (struct showing){0}) &&
           ((mounts->app != MOUNT_READONLY && !reads_directly(mounts)) ||
            covers_add_showing(covers, "readonly", "", (struct showing){.is_readonly = true}));
}

static bool mount_area(struct mounts *mounts, int area, struct error *error)
{
    const struct session_info *session = mounts->session;
    const char *path = mounts->areas.paths[area];
    AUTO_CLOSE int host = mount_open(AT_FDCWD, path);
    AUTO_CLOSE int tree = host < 0 ? -1 : mount_clone(host);
    if (tree >= 0 && account_is_root() && !account_idmap(&session->guest, tree)) {
        error_set_errno(error, "%s belongs to root and has no idmapped mounts; give it to an ordinary user", path);
        if (!tolerate(mounts, "writing in the workspace", error))
            return false;
    }
    if (tree < 0 || !mount_restrict(tree, MOUNT_ATTR_NOSUID, MS_PRIVATE) ||
        !covers_attach(&mounts->covers, tree, session->is_staged ? "lower-%d" : "plain-%d", area))
        return fail_errno(error, "cannot mount %s", path);
    if (session->is_staged) {
        AUTO_CLOSE int lower = tree;
        AUTO_FREE char *name = text_format("%d", area);
        if ((tree = stage_mount(&mounts->stage, name, lower, &session->guest, error)) < 0)
            return false;
        if (!covers_attach(&mounts->covers, tree, "plain-%d", area))
            return fail_errno(error, "cannot mount the stage");
    }
    mounts->areas.roots[area] = tree;
    return covers_add_area(&mounts->covers, area, fd_take(&tree)) || fail_errno(error, "cannot mount %s", path);
}

/* Nothing is cached (see fs/fuse_server.c), and permissions are sharness.fs's to check. */
static bool mount_fuse(struct mounts *mounts, struct error *error)
{
    AUTO_CLOSE int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    AUTO_FREE char *number = text_format("%d", device);
    AUTO_FREE char *uid = text_format("%u", mounts->session->guest.file_uid);
    AUTO_FREE char *gid = text_format("%u", mounts->session->guest.file_gid);
    const char *options[] = {"source", "sharness.fs", "fd", number,        "rootmode", "40000", "user_id",
                             uid,      "group_id",    gid,  "allow_other", NULL,       NULL};
    AUTO_CLOSE int tree = device < 0 ? -1 : mount_create("fuse", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    if (!covers_attach(&mounts->covers, tree, "fuse-%d", AREA_WORKSPACE))
        return fail_errno(error,
                          "fs.mount is \"fuse\" but /dev/fuse cannot be used; allow it, or set fs.mount to \"bind\"");
    mounts->fuse = fd_take(&device);
    return true;
}

/* Without a launcher there is no app. */
static bool mount_for_app(struct mounts *mounts, enum app_mount *kind, struct error *error)
{
    const struct manifest *manifest = mounts->manifest;
    if (!mounts->session->has_launcher)
        return true;
    *kind = manifest_app_mount(manifest);
    if (manifest->fs.mount == MOUNT_FUSE && *kind != MOUNT_FUSE && !mounts->session->number)
        say("the manifest has no edge from app to fs, so the app's view of the workspace is read-only");
    if (*kind == MOUNT_FUSE && !mount_fuse(mounts, error)) {
        if (!tolerate(mounts, "fs.mount", error))
            return false;
        *kind = MOUNT_BIND;
    }
    if (*kind == MOUNT_BIND && manifest->has[ROLE_FS] && !mounts->session->number)
        say("fs.mount is \"bind\": the app's own writes are held to protect and hide, but not to the secret and "
            "placeholder checks, exec_bits, append_only or the limits on files");
    return true;
}

static struct guest_mount name_mounts(const struct mounts *mounts, const char *workspace, const char *git)
{
    return (struct guest_mount){text_format("%s/%s-%d", mounts->scratch, workspace, AREA_WORKSPACE),
                                text_format("%s/%s-%d", mounts->scratch, git, AREA_GIT)};
}

/* Where the working tree is a linked one or a submodule, git needs the file that says so. */
static char *pointer_above(const struct mounts *mounts)
{
    const char *workspace = mounts->session->workspace, *subfolder = mounts->git.subfolder;
    AUTO_FREE char *path =
        subfolder ? text_format("%.*s.git", (int)(strlen(workspace) - strlen(subfolder)), workspace) : NULL;
    return text_equal(path, mounts->git.outside_folder) ? NULL : TAKE(path);
}

static void describe(const struct mounts *mounts)
{
    enum app_mount app = mounts->app;
    static const char *const names[] = {[MOUNT_READONLY] = "readonly", [MOUNT_BIND] = "shown", [MOUNT_FUSE] = "fuse"};
    mounts->session->mounts = (struct session_mounts){
        .commands = name_mounts(mounts, "shown", "shown"),
        .app = name_mounts(mounts, names[app], app == MOUNT_READONLY ? "readonly" : "shown"),
        .git_folder = mounts->git.outside_folder ? text_copy(mounts->git.outside_folder) : NULL,
        .pins = path_join(mounts->scratch, "pins"),
        .git_config = path_join(mounts->scratch, "gitconfig"),
        .objects = path_join(mounts->scratch, "objects"),
        .git_pointer = pointer_above(mounts),
        .own_git_name = mounts->git.outside_folder ? text_copy(mounts->git.nearest_folder) : NULL,
        .own_marks = path_join(mounts->scratch, "store/own"),
        .homes = mounts->session->is_staged ? path_join(mounts->scratch, "homes") : NULL,
        .has_fuse = mounts->fuse >= 0,
        .is_subfolder = mounts->git.subfolder};
    if (reads_directly(mounts))
        mounts->session->mounts.app.direct_source = text_format("%s/readonly-%d", mounts->scratch, AREA_WORKSPACE);
}

static void say_what_is_missing(const struct mounts *mounts)
{
    const struct session_info *session = mounts->session;
    if (session->has_launcher && !session->is_staged && !session->number && stage_exists(session->state))
        say("an earlier --stage is still waiting, and this session does not see it: run `sharness-ai changes`");
    const char *nearest = mounts->git.nearest_folder;
    if (nearest && !mounts->git.outside_folder && !path_within(nearest, session->workspace))
        say("git will not work in the session: its folder %s is outside the workspace, which is not a worktree, a "
            "submodule or a tracked subfolder of it",
            nearest);
}

bool mounts_open(struct mounts *mounts, struct error *error)
{
    const struct session_info *session = mounts->session;
    mounts->fuse = mounts->covers.scratch = -1;
    if (!enter_namespace(error))
        return tolerate(mounts, "fs.mount, fs.protect and fs.hide", error);
    if (session->is_staged && !stage_begin(session->state, session->workspace, mounts->manifest, &mounts->stage, error))
        return false;
    if (!git_facts_find(session->workspace, &mounts->git, error) ||
        !(mounts->scratch = make_temporary(mounts, "sharness-mounts-XXXXXX", error)) ||
        !covers_begin(&mounts->covers, mounts->scratch, &session->guest, error))
        return false;
    if (globs_match(&mounts->manifest->fs.hide, ".git")) {
        free(TAKE(mounts->git.outside_folder));
        free(TAKE(mounts->git.subfolder));
    }
    mounts->areas = (struct areas){{session->workspace, mounts->git.outside_folder}, {-1, -1}};
    for (int area = 0; area < AREA_COUNT && mounts->areas.paths[area]; area++)
        if (!mount_area(mounts, area, error))
            return false;
    if (!mount_for_app(mounts, &mounts->app, error) || !mount_store(mounts, error) ||
        (session->is_staged && !homes_stage(&mounts->stage, session, mounts->manifest, &mounts->covers, error)))
        return false;
    AUTO_LIST caches = {0};
    caches_mount(session, mounts->manifest, &mounts->covers, &caches);
    AUTO_FREE char *git_config = added_extend_git_config(session, mounts->git.guest_config);
    if (!add_showings(mounts) || !covers_make(&mounts->covers, "gitconfig", git_config, 0444) ||
        !covers_seal(&mounts->covers))
        return fail_errno(error, "cannot fill %s", mounts->scratch);
    describe(mounts);
    list_extend(&mounts->session->mounts.caches, &caches);
    say_what_is_missing(mounts);
    return true;
}

void mounts_close(struct mounts *mounts)
{
    fd_close(&mounts->fuse);
    covers_end(&mounts->covers);
    if (mounts->scratch)
        rmdir(mounts->scratch);
    free(mounts->scratch);
    if (mounts->store && mounts->has_temporary_store && store_is_spent(mounts->store))
        tree_remove(AT_FDCWD, mounts->store);
    else if (mounts->store && mounts->has_temporary_store)
        say("what was held, or is not yet imported, is in %s", mounts->store);
    free(mounts->store);
    stage_close(&mounts->stage);
    git_facts_free(&mounts->git);
}
