#include "survey/scope.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"

#include <limits.h>
#include <string.h>

EMBEDDED(fs_defaults_json);

/* Symlinks that lead into themselves would add longer globs without end. */
enum { MOST_GLOBS = 2000 };

/* A sandbox's own guard over such a file goes when the file is replaced. A rule stays. */
static void add_own_file(struct scope *scope, const char *host_path, enum path_class class)
{
    AUTO_FREE char *real = host_path ? realpath(host_path, NULL) : NULL;
    if (!real || path_is_folder(real))
        return;
    AUTO_FREE char *path = path_follow(scope->areas->paths[AREA_WORKSPACE], "", real);
    scope_add(scope, path, (struct path_verdict){class, NULL});
}

void scope_open(struct scope *scope, const struct survey_options *options)
{
    *scope = (struct scope){.areas = &options->areas};
    path_rules_load(options->manifest, &scope->rules);
    AUTO(json_t) *defaults = must(json_loads(embedded_fs_defaults_json, 0, NULL));
    member_list(defaults, "hide", &scope->yielding);
    add_own_file(scope, options->manifest_path, PATH_PROTECTED);
    for (size_t i = 0; options->hidden && i < options->hidden->count; i++)
        add_own_file(scope, options->hidden->items[i], PATH_HIDDEN);

    AUTO_FREE char *top = NULL;
    AUTO_FREE char *git_folder = git_folder_above(options->areas.paths[AREA_WORKSPACE], &top);
    AUTO_LIST person = {0};
    git_config_of_person(git_folder, &person);
    const char *hooks_path = git_config_get(&person, "core.hookspath");
    scope->hooks_path = hooks_path ? text_copy(hooks_path) : NULL;
}

void scope_close(struct scope *scope)
{
    path_rules_free(&scope->rules);
    path_lists_free(&scope->additions);
    free(scope->hooks_path);
    list_free(&scope->yielding);
    list_free(&scope->added);
}

void scope_add(struct scope *scope, const char *glob, struct path_verdict like)
{
    bool hides = like.class == PATH_HIDDEN;
    struct list *globs = hides ? &scope->rules.lists.hide : &scope->rules.lists.protect;
    if (!glob || !*glob || like.class == PATH_OPEN)
        return;
    if (scope->added.count >= MOST_GLOBS || strlen(glob) >= PATH_MAX || list_has(globs, glob))
        return;
    if (hides && scope_yields(scope, like.pattern))
        list_add(&scope->yielding, glob);
    list_add(globs, glob);
    list_add(hides ? &scope->additions.hide : &scope->additions.protect, glob);
    list_add(&scope->added, glob);
}

const char *scope_next_added(struct scope *scope)
{
    return scope->handed_out < scope->added.count ? scope->added.items[scope->handed_out++] : NULL;
}

bool scope_yields(const struct scope *scope, const char *glob)
{
    return list_has(&scope->yielding, glob);
}

void scope_exempt(struct scope *scope, const char *path, bool is_folder)
{
    AUTO_FREE char *entry = text_format("%s%s", path, is_folder ? "/" : "");
    list_add(&scope->rules.lists.exempt, entry);
    list_add(&scope->additions.exempt, entry);
}
