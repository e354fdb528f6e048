/* Plans the guest's view as a launch does, and looks the path up in the plan. */
#include "base/path.h"
#include "base/text.h"
#include "cli/why/why.h"
#include "launcher/setup/plan.h"
#include "session/guest.h"
#include "survey/survey.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct spot {
    const struct question *question;
    const struct session_info *session;
    char *workspace, *path;      /* both free of symlinks */
    struct path_verdict verdict; /* of fs's rules; open outside the workspace */
    bool exists;
};

/* What one guest may do there. */
struct reach {
    unsigned rights;
    unsigned grantable; /* what `manifest allow` could add */
    const char *rule;
    char *reason;
};

static void reach_free(struct reach *reach)
{
    free(TAKE(reach->reason));
}

static void narrow(struct reach *reach, unsigned kept, const char *rule, char *reason)
{
    reach_free(reach);
    *reach = (struct reach){reach->rights & kept, reach->grantable & kept, rule, reason};
}

/* Follows symlinks as far as the path exists. */
static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    AUTO_FREE char *parent = path_parent(path);
    if (real || text_equal(parent, path))
        return real ? real : text_copy(path);
    AUTO_FREE char *real_parent = resolve(parent);
    const char *name = path_name(path);
    return text_equal(name, "..") ? path_parent(real_parent)
                                  : path_join(real_parent, text_equal(name, ".") ? "" : name);
}

static char *locate(const char *given, const char *workspace)
{
    bool stands_in = path_within(given, POLICY_WORKSPACE) && !path_within(workspace, POLICY_WORKSPACE);
    AUTO_FREE char *path = stands_in         ? text_format("%s%s", workspace, given + strlen(POLICY_WORKSPACE))
                           : given[0] == '/' ? text_copy(given)
                                             : path_join(workspace, given);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return resolve(path);
}

static const struct view_entry *topmost(const struct view *view, const char *path)
{
    const struct view_entry *found = NULL;
    for (size_t i = 0; i < view->count; i++)
        if (view->entries[i].kind != VIEW_LINK && path_within(path, view->entries[i].path))
            found = &view->entries[i];
    return found;
}

static struct reach reach_in_view(const struct view *view, const struct spot *spot, unsigned wanted)
{
    const unsigned all = RIGHT_READ | RIGHT_WRITE | RIGHT_EXEC;
    const struct view_entry *entry = topmost(view, spot->path);
    if (!entry && (path_within(spot->path, "/proc") || path_within(spot->path, "/dev")))
        return (struct reach){0, 0, "policy.files", text_copy("a sandbox has a /proc and basic devices of its own")};
    if (!entry)
        return (struct reach){0, all, "policy.files", text_copy("no path of the policy covers it")};
    if (entry->kind == VIEW_HIDDEN && list_has(&spot->session->setup.shown, entry->path))
        return (struct reach){0, RIGHT_READ, "setup",
                              text_copy("it lies in your set-up, with a name that credentials have")};
    if (entry->kind == VIEW_HIDDEN)
        return (struct reach){0, 0, "guard", text_copy("SHarness's state and config are hidden under any grant")};
    if (entry->kind == VIEW_READONLY)
        return (struct reach){entry->parent->rights & ~(unsigned)RIGHT_WRITE, RIGHT_EXEC, "guard",
                              text_copy("the manifest and SHarness's programs are unwritable under any grant")};
    if (entry->kind != VIEW_GRANT && entry->kind != VIEW_OWNED)
        return (struct reach){0, text_equal(entry->path, spot->path) ? 0 : all, "policy.files",
                              text_format("the sandbox has a %s of its own, so yours is not seen", entry->path)};
    const char *granted = text_equal(entry->path, spot->workspace) ? "the workspace" : entry->path;
    return (struct reach){entry->rights, all, "policy.files",
                          text_format(entry->rights & wanted ? "the policy grants it through %s"
                                                             : "the policy grants %s, but not for that",
                                      granted)};
}

static void apply_workspace_rules(const struct spot *spot, const struct profile_rules *profile, unsigned wanted,
                                  struct reach *reach)
{
    enum app_mount mount = !profile ? manifest_app_mount(spot->question->manifest) : MOUNT_BIND;
    if (!path_within(spot->path, spot->workspace))
        return;
    const char *inner = spot->path + strlen(spot->workspace) + (spot->path[strlen(spot->workspace)] == '/');
    bool is_direct = mount == MOUNT_BIND && reach->rights & wanted & RIGHT_WRITE;
    if (spot->verdict.class == PATH_HIDDEN && profile && globs_match(&profile->unhide, inner))
        narrow(reach, ~(unsigned)RIGHT_WRITE, "unhide", text_copy("it is hidden, but this profile may read it"));
    else if (spot->verdict.is_default && !spot->exists && mount != MOUNT_READONLY &&
             reach->rights & wanted & RIGHT_WRITE)
        narrow(reach, ~0U, "fs.hide",
               text_format("it matches %s, which leaves alone a file that the session makes", spot->verdict.pattern));
    else if (is_direct && path_in_git(inner) && spot->verdict.class != PATH_HIDDEN)
        narrow(reach, ~0U, "git",
               text_copy("the session has a git folder of its own, and only what runs nothing comes out of it"));
    else if (is_direct && spot->verdict.class == PATH_PROTECTED)
        narrow(reach, ~(unsigned)RIGHT_WRITE, "fs.protect",
               text_format("it matches %s, so a change to it is held for your review", spot->verdict.pattern));
    else if (spot->verdict.class == PATH_HIDDEN)
        narrow(reach, 0, "fs.hide", text_format("it matches %s", spot->verdict.pattern));
    else if (spot->verdict.class == PATH_PROTECTED && wanted & RIGHT_WRITE)
        narrow(reach, ~(unsigned)RIGHT_WRITE, "fs.protect", text_format("it matches %s", spot->verdict.pattern));
    else if (mount == MOUNT_READONLY && wanted & RIGHT_WRITE)
        narrow(reach, ~(unsigned)RIGHT_WRITE, "fs.mount", text_copy("the agent's view of the workspace is read-only"));
}

static void explain_private_form(const struct spot *spot, const struct guest *guest, struct reach *reach)
{
    const struct session_setup *setup = &spot->session->setup;
    if (list_has(&setup->settings, spot->path))
        narrow(reach, ~0U, "setup", text_copy("the sandbox has a copy of its own, without your credentials"));
    if (!setup_gives_caches(guest->rules, guest->profile) || !paths_include(&setup->caches, spot->path))
        return;
    narrow(reach, ~0U, "setup", text_copy("it is a cache, and what the sandbox writes there stays its own"));
    reach->rights = RIGHT_READ | (paths_include(&guest->rules->policy.exec, "/tmp") ? RIGHT_EXEC : 0);
}

static bool find_reach(const struct spot *spot, const struct profile_rules *profile, unsigned wanted,
                       struct reach *reach, struct error *error)
{
    const struct manifest *manifest = spot->question->manifest;
    const struct guest guest = {profile ? &profile->guest : &manifest->app.guest, spot->session,
                                &spot->session->mounts.app, .profile = profile};
    AUTO_SANDBOX sandbox = {0};
    if (!guest_plan(&guest, &sandbox, error))
        return fail_within(error, "the sandbox of %s could not start", profile ? profile->name : "the agent");
    view_settle(&sandbox.view);
    *reach = reach_in_view(&sandbox.view, spot, wanted);
    if (!reach->rights && setup_is_runner(guest.rules))
        explain_private_form(spot, &guest, reach);
    apply_workspace_rules(spot, profile, wanted, reach);
    return true;
}

static void add_rights(json_t *others, const struct spot *spot, const struct profile_rules *profile)
{
    CLEANUP(reach_free) struct reach reach = {0};
    struct error error;
    AUTO_LIST words = {0};
    if (!find_reach(spot, profile, RIGHT_WRITE, &reach, &error))
        list_add(&words, error.text);
    if (reach.rights & RIGHT_READ)
        list_add(&words, "read");
    if (reach.rights & RIGHT_WRITE)
        list_add(&words, "write");
    if (reach.rights & RIGHT_EXEC)
        list_add(&words, "run");
    AUTO_FREE char *name = profile ? text_format("profile %s", profile->name) : text_copy("the agent");
    AUTO_FREE char *rights = list_join(&words, ", ");
    json_object_set_new(others, name, json_text(words.count ? rights : "nothing"));
}

static void suggest(const struct spot *spot, const char *flag, struct refusal *refusal)
{
    const struct profile_rules *profile = spot->question->profile;
    /* A missing path is skipped, so making one takes its folder. One that holds the home is too much to suggest. */
    AUTO_FREE char *folder = path_parent(spot->path);
    AUTO_FREE char *home = path_of_home();
    bool takes_folder = spot->question->write && access(spot->path, F_OK) < 0 && access(folder, F_OK) == 0 &&
                        !path_within(home, folder) && !text_equal(folder, "/tmp");
    AUTO_FREE char *word = text_shell_word(takes_folder ? folder : spot->path);
    AUTO_FREE char *flags = profile ? text_format("%s %s --profile %s", flag, word, profile->name)
                                    : text_format("%s %s --caller app", flag, word);
    refusal_suggest(refusal, flags);
}

static json_t *answer_for(const struct spot *spot, struct error *error)
{
    static const struct access {
        unsigned right;
        const char *verb, *flag;
    } accesses[] = {{RIGHT_READ, "read", "--read"}, {RIGHT_WRITE, "write", "--write"}, {RIGHT_EXEC, "run", "--exec"}};
    const struct question *question = spot->question;
    const struct access *wanted = &accesses[question->write + 2 * question->exec];
    CLEANUP(reach_free) struct reach reach = {0};
    if (!find_reach(spot, question->profile, wanted->right, &reach, error))
        return NULL;
    AUTO_FREE char *asker = question_asker(question);
    AUTO_FREE char *subject = text_format("%s %s, by %s", wanted->verb, spot->path, asker);
    struct refusal why = refusal_of(403, reach.rule, "%s", reach.reason);
    if (reach.grantable & wanted->right)
        suggest(spot, wanted->flag, &why);
    json_t *answer = answer_new(reach.rights & wanted->right, subject, &why), *others = json_object();
    add_rights(others, spot, NULL);
    for (size_t i = 0; i < question->manifest->bash.profiles.count; i++)
        add_rights(others, spot, &question->manifest->bash.profiles.items[i]);
    json_object_set_new(answer, "others", others);
    return answer;
}

static struct path_verdict judge(const struct path_rules *rules, const struct spot *spot, const char *path)
{
    struct stat status = {0};
    lstat(path, &status);
    return path_judge(rules, path + strlen(spot->workspace) + 1, status.st_mode & S_IFMT);
}

json_t *why_path(const struct question *question, struct error *error)
{
    AUTO_FREE char *workspace = realpath(question->workspace ? question->workspace : ".", NULL);
    if (!workspace)
        return error_set_errno(error, "cannot use the workspace"), NULL;
    AUTO_FREE char *path = locate(question->path, workspace);
    AUTO_SESSION_INFO session = {.workspace = text_copy(workspace),
                                 .manifest_path =
                                     question->manifest_path ? realpath(question->manifest_path, NULL) : NULL};
    view_list_own_folders(&session.hidden);
    session_info_add_writable(&session, question->manifest);
    AUTO_SETUP_PLAN plan = {0};
    if (!setup_plan_make(question->manifest, &session, (struct setup_question){0}, &plan, error))
        return NULL;
    session.setup = plan.setup;
    plan.setup = (struct session_setup){0};
    struct spot spot = {question, &session, workspace, path, {.class = PATH_OPEN}};
    if (!path_within(path, workspace) || text_equal(path, workspace))
        return answer_for(&spot, error);
    AUTO_CLOSE int root = open(workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_set_errno(error, "cannot use the workspace %s", workspace), NULL;
    /* The survey adds what git tracks, and what symlinks and git's config lead to. */
    AUTO_PATH_RULES rules = {0};
    if (!survey_once(&(struct survey_options){question->manifest, {{workspace}, {root, -1}}}, &rules, error))
        return NULL;
    spot.verdict = judge(&rules, &spot, path);
    spot.exists = access(path, F_OK) == 0;
    return answer_for(&spot, error);
}
