#include "survey/widen.h"

#include "base/bounds.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { MOST_INCLUDES = 64 };

static char *absolute(const char *folder, const char *path)
{
    if (!text_starts(path, "~/"))
        return path[0] == '/' ? text_copy(path) : path_join(folder, path);
    AUTO_FREE char *home = path_of_home();
    return path_join(home, path + 2);
}

static void protect_host_path(struct scope *scope, const char *host_path)
{
    AUTO_FREE char *path = areas_locate(scope->areas, host_path);
    scope_add(scope, path, (struct path_verdict){PATH_PROTECTED, NULL});
}

static void widen_link(struct scope *scope, const char *path, const struct place *place, struct path_verdict verdict)
{
    AUTO_FREE char *written = place_read_link(place);
    if (!written)
        return;
    AUTO_FREE char *link = areas_host_path(scope->areas, path);
    AUTO_FREE char *folder = path_parent(link);
    AUTO_FREE char *whole = written[0] == '/' ? text_copy(written) : path_join(folder, written);
    AUTO_FREE char *target = areas_locate(scope->areas, whole);
    if (!target)
        return;
    if (path_judge(&scope->rules, path, 0).class != PATH_OPEN || verdict.class == PATH_HIDDEN)
        return scope_add(scope, target, verdict);
    /* It stands for a folder on the way to protected names, which therefore lie beneath its target. */
    for (size_t i = 0, count = scope->rules.lists.protect.count; i < count; i++) {
        const char *rest = glob_beyond(scope->rules.lists.protect.items[i], path);
        AUTO_FREE char *glob = rest ? path_join(target, rest) : NULL;
        scope_add(scope, glob, verdict);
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

static void widen_config(struct scope *scope, const char *host_path, const char *usual_top)
{
    AUTO_FREE char *git_folder = path_parent(host_path);
    AUTO_FREE char *top = text_copy(usual_top);
    AUTO_LIST files = {0};
    AUTO_LIST hooks = {0};
    list_add(&files, host_path);
    if (scope->hooks_path)
        list_add(&hooks, scope->hooks_path);
    for (size_t i = 0; i < files.count && i < MOST_INCLUDES; i++) {
        AUTO_LIST settings = {0};
        AUTO_FREE char *folder = path_parent(files.items[i]);
        read_config(files.items[i], &settings);
        protect_host_path(scope, files.items[i]);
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
        protect_host_path(scope, folder);
    }
}

void widen_from_above(struct scope *scope)
{
    const char *workspace = scope->areas->paths[AREA_WORKSPACE];
    AUTO_FREE char *top = NULL;
    AUTO_FREE char *git_folder = git_folder_above(workspace, &top);
    if (!git_folder || text_equal(top, workspace))
        return;
    AUTO_FREE char *config = path_join(git_folder, "config");
    if (path_judge(&scope->rules, ".git/hooks", S_IFDIR).class == PATH_PROTECTED)
        widen_config(scope, config, top);
}

/* A `.git` file whose git folder lies elsewhere in the workspace, under a name that no glob expects. */
static void widen_pointer(struct scope *scope, const char *path, const struct place *place)
{
    AUTO_FREE char *written = git_read_pointer(place->folder, place->name, "gitdir: ");
    AUTO_FREE char *file = areas_host_path(scope->areas, path);
    AUTO_FREE char *top = path_parent(file);
    AUTO_FREE char *git_folder = written ? absolute(top, written) : NULL;
    AUTO_FREE char *inside = git_folder ? areas_locate(scope->areas, git_folder) : NULL;
    if (!inside || path_in_git(inside))
        return;
    for (size_t i = 0, count = scope->rules.lists.protect.count; i < count; i++) {
        const char *rest = glob_beyond(scope->rules.lists.protect.items[i], path);
        AUTO_FREE char *glob = rest ? path_join(inside, rest) : NULL;
        scope_add(scope, glob, (struct path_verdict){PATH_PROTECTED, NULL});
    }
    AUTO_FREE char *config = path_join(git_folder, "config");
    widen_config(scope, config, top);
}

void widen(struct scope *scope, const char *path, const struct place *place, struct path_verdict verdict)
{
    if (S_ISLNK(place->status.st_mode))
        return widen_link(scope, path, place, verdict);
    if (!S_ISREG(place->status.st_mode))
        return;
    if (text_equal(place->name, ".git"))
        return widen_pointer(scope, path, place);
    if (!path_in_git(path) || !(text_equal(place->name, "config") || text_equal(place->name, "config.worktree")))
        return;
    AUTO_FREE char *config = areas_host_path(scope->areas, path);
    AUTO_FREE char *top = path_join(scope->areas->paths[AREA_WORKSPACE], path);
    *strstr(top + strlen(scope->areas->paths[AREA_WORKSPACE]), "/.git/") = '\0';
    widen_config(scope, config, top);
}
