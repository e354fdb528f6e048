/* What else must be held for a marked path's rule to mean anything. */
#include "base/bounds.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"
#include "survey/survey.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

/* Symlinks that lead into themselves would add longer globs without end. */
enum { MOST_GLOBS = 2000, MOST_INCLUDES = 64 };

void survey_add_glob(struct survey *survey, const char *glob, struct path_verdict like)
{
    struct list *globs = like.class == PATH_HIDDEN ? &survey->rules.lists.hide : &survey->rules.lists.protect;
    if (!glob || !*glob || like.class == PATH_OPEN || globs->count >= MOST_GLOBS || strlen(glob) >= PATH_MAX ||
        list_has(globs, glob))
        return;
    if (like.class == PATH_HIDDEN && list_has(&survey->yielding, like.pattern))
        list_add(&survey->yielding, glob);
    list_add(globs, glob);
    list_add(&survey->pending, glob);
}

static char *absolute(const char *folder, const char *path)
{
    AUTO_FREE char *home = text_starts(path, "~/") ? path_of_home() : NULL;
    return home ? path_join(home, path + 2) : path[0] == '/' ? text_copy(path) : path_join(folder, path);
}

/* A host path as the rules name it, or NULL if it lies in no area. */
static char *locate(const struct survey *survey, const char *host_path)
{
    char *inside = path_follow(survey->paths[AREA_WORKSPACE], "", host_path);
    AUTO_FREE char *in_git =
        inside || !survey->paths[AREA_GIT] ? NULL : path_follow(survey->paths[AREA_GIT], "", host_path);
    return in_git && *in_git ? path_join(".git", in_git) : inside;
}

static void protect_host_path(struct survey *survey, const char *host_path)
{
    AUTO_FREE char *path = locate(survey, host_path);
    survey_add_glob(survey, path, (struct path_verdict){PATH_PROTECTED, NULL});
}

static void widen_link(struct survey *survey, const char *path, const struct place *place, struct path_verdict verdict)
{
    AUTO_FREE char *written = place_read_link(place);
    AUTO_FREE char *link = survey_host_path(survey, path);
    AUTO_FREE char *folder = path_parent(link);
    AUTO_FREE char *whole = !written ? NULL : written[0] == '/' ? text_copy(written) : path_join(folder, written);
    AUTO_FREE char *target = whole ? locate(survey, whole) : NULL;
    if (!target)
        return;
    if (path_judge(&survey->rules, path, 0).class != PATH_OPEN || verdict.class == PATH_HIDDEN)
        return survey_add_glob(survey, target, verdict);
    /* It stands for a folder on the way to protected names, which therefore lie beneath its target. */
    for (size_t i = 0, count = survey->rules.lists.protect.count; i < count; i++) {
        const char *rest = glob_beyond(survey->rules.lists.protect.items[i], path);
        AUTO_FREE char *glob = rest ? path_join(target, rest) : NULL;
        survey_add_glob(survey, glob, verdict);
    }
}

static void read_config(const char *host_path, struct list *settings)
{
    AUTO_FREE char *real = realpath(host_path, NULL);
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_BUFFER text = {0};
    if (real && git_read(root, real + 1, LIMIT_GIT_CONFIG_BYTES, &text))
        git_config_parse(buffer_text(&text), text.length, settings);
}

static void widen_config(struct survey *survey, const char *host_path, const char *usual_top)
{
    AUTO_FREE char *git_folder = path_parent(host_path);
    AUTO_FREE char *top = text_copy(usual_top);
    AUTO_LIST files = {0};
    AUTO_LIST hooks = {0};
    list_add(&files, host_path);
    if (git_config_get(&survey->person, "core.hookspath"))
        list_add(&hooks, git_config_get(&survey->person, "core.hookspath"));
    for (size_t i = 0; i < files.count && i < MOST_INCLUDES; i++) {
        AUTO_LIST settings = {0};
        AUTO_FREE char *folder = path_parent(files.items[i]);
        read_config(files.items[i], &settings);
        protect_host_path(survey, files.items[i]);
        for (size_t j = 0; j < settings.count; j++)
            if (git_config_include(settings.items[j]))
                list_adopt(&files, absolute(folder, git_config_include(settings.items[j])));
        if (git_config_get(&settings, "core.hookspath"))
            list_add(&hooks, git_config_get(&settings, "core.hookspath"));
        if (git_config_get(&settings, "core.worktree")) {
            free(top);
            top = absolute(git_folder, git_config_get(&settings, "core.worktree"));
        }
    }
    for (size_t i = 0; i < hooks.count; i++) {
        AUTO_FREE char *folder = absolute(top, hooks.items[i]);
        protect_host_path(survey, folder);
    }
}

void survey_widen_from_above(struct survey *survey, const char *git_folder, const char *top)
{
    AUTO_FREE char *config = path_join(git_folder, "config");
    if (path_judge(&survey->rules, ".git/hooks", S_IFDIR).class == PATH_PROTECTED)
        widen_config(survey, config, top);
}

/* A `.git` file whose git folder lies elsewhere in the workspace, under a name that no glob expects. */
static void widen_pointer(struct survey *survey, const char *path, const struct place *place)
{
    AUTO_FREE char *written = git_read_pointer(place->folder, place->name, "gitdir: ");
    AUTO_FREE char *file = survey_host_path(survey, path);
    AUTO_FREE char *top = path_parent(file);
    AUTO_FREE char *git_folder = written ? absolute(top, written) : NULL;
    AUTO_FREE char *inside = git_folder ? locate(survey, git_folder) : NULL;
    if (!inside || path_in_git(inside))
        return;
    for (size_t i = 0, count = survey->rules.lists.protect.count; i < count; i++) {
        const char *rest = glob_beyond(survey->rules.lists.protect.items[i], path);
        AUTO_FREE char *glob = rest ? path_join(inside, rest) : NULL;
        survey_add_glob(survey, glob, (struct path_verdict){PATH_PROTECTED, NULL});
    }
    AUTO_FREE char *config = path_join(git_folder, "config");
    widen_config(survey, config, top);
}

void survey_widen(struct survey *survey, const char *path, const struct place *place, struct path_verdict verdict)
{
    if (S_ISLNK(place->status.st_mode))
        return widen_link(survey, path, place, verdict);
    if (!S_ISREG(place->status.st_mode))
        return;
    if (place->status.st_nlink > 1 && survey->inodes) {
        AUTO_FREE char *key = text_format("%llu", (unsigned long long)place->status.st_ino);
        if (!json_object_get(survey->inodes, key))
            json_object_set_new(survey->inodes, key, json_string_nocheck(path));
    }
    if (text_equal(place->name, ".git"))
        return widen_pointer(survey, path, place);
    if (!path_in_git(path) || !(text_equal(place->name, "config") || text_equal(place->name, "config.worktree")))
        return;
    AUTO_FREE char *config = survey_host_path(survey, path);
    AUTO_FREE char *top = path_join(survey->paths[AREA_WORKSPACE], path);
    *strstr(top + strlen(survey->paths[AREA_WORKSPACE]), "/.git/") = '\0';
    widen_config(survey, config, top);
}
