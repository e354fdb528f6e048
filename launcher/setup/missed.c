/* Of the paths, programs and variables that failed commands named: which exist outside, and not inside. */
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "launcher/setup/planner.h"
#include "session/guest.h"

#include <string.h>

bool variable_is_given(const struct planner *planner, const struct variable_rules *rules, const char *name)
{
    static const char *const shells_own[] = {"PWD", "OLDPWD", "SHLVL", "SHELL", "PATH", "TMPDIR"};
    const struct manifest *manifest = planner->manifest;
    const struct variable_rules *app = &manifest->app.guest.env;
    AUTO_LIST given = {0};
    guest_environment(manifest, &manifest->app.guest.policy, true, &given);
    list_extend(&given, &rules->set);
    list_extend(&given, &app->set);
    if (rules != app) {
        list_extend(&given, &planner->plan->setup.variables);
        list_extend(&given, &planner->plan->setup.overrides);
    }
    for (size_t i = 0; i < COUNT(shells_own); i++)
        environment_set(&given, shells_own[i], "");
    return environment_get(&given, name) || list_has(&rules->pass, name) || list_has(&app->pass, name);
}

void variable_name_if_missing(struct planner *planner, const char *name, const char *user)
{
    const struct profile_rules *profile = manifest_profile(planner->manifest, NULL);
    if (!profile || !getenv(name) || variable_is_given(planner, &profile->guest.env, name))
        return;
    if (name_is_credential(planner, name))
        return planner_leave_out(planner, NULL,
                                 "$%s, which %s names. net can add it for one host: --host and --inject env:%s", name,
                                 user, name);
    AUTO_FREE char *remedy = remedy_for("--env", name);
    planner_leave_out(planner, remedy, "$%s, which %s names", name, user);
}

static void explain_path(struct planner *planner, const char *path, bool is_program)
{
    AUTO_FREE char *real = NULL;
    if (!path || planner_origin(planner, path, &real) != ORIGIN_PERSONS)
        return;
    is_program |= !path_is_folder(real) && access(real, X_OK) == 0;
    if (show_is_visible(planner, path, is_program ? RIGHT_EXEC : RIGHT_READ))
        return;
    AUTO_FREE char *name = planner_short(planner, path);
    AUTO_FREE char *remedy =
        planner_is_private(planner, real) ? NULL : remedy_for(is_program ? "--exec" : "--read", path);
    planner_leave_out(planner, remedy, "%s, which a failed command names%s", name,
                      strstr(name, "/.") ? ". Look for credentials in it first" : "");
}

static void explain_write(struct planner *planner, const char *path)
{
    AUTO_FREE char *folder = path ? path_parent(path) : NULL;
    AUTO_FREE char *real = NULL;
    if (!path || planner_origin(planner, folder, &real) != ORIGIN_PERSONS ||
        !show_is_visible(planner, folder, RIGHT_READ))
        return;
    AUTO_FREE char *name = planner_short(planner, folder);
    /* What a session wrote in a toolchain or among your hooks would run outside. */
    bool is_data = paths_include(&planner->readable, folder) && !show_is_visible(planner, folder, RIGHT_EXEC);
    AUTO_FREE char *remedy = is_data ? remedy_for("--write", real) : NULL;
    planner_leave_out(planner, remedy, "%s, where a failed command wrote, is read-only inside", name);
}

void missed_explain(struct planner *planner)
{
    list_free(&planner->plan->left_out);
    for (size_t i = 0; i < planner->question.missed->count; i++) {
        const char *word = planner->question.missed->items[i];
        AUTO_FREE char *path = planner_absolute(planner, NULL, word + (*word == '>'));
        AUTO_FREE char *program = path || strchr(word, '/') ? NULL : process_find(word, getenv("PATH"));
        AUTO_FREE char *found = program ? planner_absolute(planner, NULL, program) : NULL;
        if (*word == '$')
            variable_name_if_missing(planner, word + 1, "a failed command");
        else if (*word == '>')
            explain_write(planner, path);
        else
            explain_path(planner, path ? path : found, !path);
    }
}
