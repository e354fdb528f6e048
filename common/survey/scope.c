#include "survey/scope.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"

#include <limits.h>
#include <string.h>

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
    if (path && class == PATH_PROTECTED)
        list_add(&scope->fixed, path);
}

void scope_open(struct scope *scope, const struct survey_options *options)
{
    *scope = (struct scope){.areas = &options->areas, .linked = must(json_object())};
    path_rules_load(options->manifest, &scope->rules);
    add_own_file(scope, options->manifest_path, PATH_PROTECTED);
    for (size_t i = 0; options->hidden && i < options->hidden->count; i++)
        add_own_file(scope, options->hidden->items[i], PATH_HIDDEN);

    AUTO_FREE char *top = NULL;
    AUTO_FREE char *git_folder = git_folder_above(options->areas.paths[AREA_WORKSPACE], &top);
    git_config_of_person(git_folder, &scope->person);
}

void scope_close(struct scope *scope)
{
    path_rules_free(&scope->rules);
    path_lists_free(&scope->additions);
    list_free(&scope->person);
    list_free(&scope->fixed);
    json_decref(scope->linked);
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
    if (like.is_default) {
        list_add(&scope->rules.lists.yielding, glob);
        list_add(&scope->additions.yielding, glob);
    }
    list_add(globs, glob);
    list_add(hides ? &scope->additions.hide : &scope->additions.protect, glob);
    list_add(&scope->added, glob);
}

const char *scope_next_added(struct scope *scope)
{
    return scope->handed_out < scope->added.count ? scope->added.items[scope->handed_out++] : NULL;
}

void scope_exempt(struct scope *scope, const char *path)
{
    list_add_once(&scope->additions.exempt, path);
}

bool scope_reaches_dependencies(const struct scope *scope)
{
    const struct list *lists[] = {&scope->rules.lists.hide, &scope->rules.lists.protect};
    for (size_t list = 0; list < COUNT(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++) {
            const char *glob = lists[list]->items[i];
            if (path_in_dependency(glob) ||
                (strchr(glob, '*') && strchr(glob, '/') && !path_in_git(glob) && !glob_is_default(&scope->rules, glob)))
                return true;
        }
    return false;
}

void scope_note_twins(struct scope *scope, const struct stat *file, enum twin rule)
{
    AUTO_FREE char *key = text_format("%llu", (unsigned long long)file->st_ino);
    if (scope->linked && S_ISREG(file->st_mode) && file->st_nlink > 1 && !json_object_get(scope->linked, key))
        json_object_set_new(scope->linked, key, json_pack("[i, I]", rule, (json_int_t)file->st_dev));
}

void scope_check_twin(struct scope *scope, const char *path, struct place place)
{
    AUTO_FREE char *key = text_format("%llu", (unsigned long long)place.status.st_ino);
    int rule;
    json_int_t device;
    if (json_unpack(json_object_get(scope->linked, key), "[i, I]", &rule, &device) < 0 || !place_look(&place) ||
        (json_int_t)place.status.st_dev != device)
        return;
    if (rule == TWIN_FIXED)
        list_add_once(&scope->fixed, path);
    enum path_class class = rule == TWIN_HIDDEN ? PATH_HIDDEN : PATH_PROTECTED;
    if (path_judge(&scope->rules, path, S_IFREG).class > class)
        scope_add(scope, path, (struct path_verdict){class, NULL});
}
