#include "survey/survey.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/view.h"
#include "survey/git.h"

#include <string.h>

EMBEDDED(fs_defaults_json);

#define GIT_AREA_PREFIX ".git/"

int survey_area(const struct survey *survey, const char *path, const char **inner)
{
    bool outside = survey->paths[AREA_GIT] && text_starts(path, GIT_AREA_PREFIX);
    *inner = path + (outside ? strlen(GIT_AREA_PREFIX) : 0);
    return outside ? AREA_GIT : AREA_WORKSPACE;
}

bool survey_find(const struct survey *survey, const char *path, struct place *place)
{
    int area = survey_area(survey, path, &path);
    return place_find(survey->roots[area], path, place) && place->status.st_mode;
}

char *survey_host_path(const struct survey *survey, const char *path)
{
    int area = survey_area(survey, path, &path);
    return path_join(survey->paths[area], path);
}

static enum git_tracking tracking(const struct survey *survey, const char *path, const struct place *place)
{
    AUTO_FREE char *whole = survey_host_path(survey, path);
    AUTO_FREE char *folder = path_parent(whole);
    AUTO_FREE char *top = NULL;
    AUTO_FREE char *git_folder = git_folder_above(folder, &top);
    return git_folder && top ? git_tracks(git_folder, whole + strlen(top) + 1, &place->status) : GIT_UNTRACKED;
}

static void mark(struct survey *survey, const char *path, enum mark kind)
{
    json_object_set_new_nocheck(survey->marks, path, json_integer(kind));
    survey->saw_mark = true;
}

/* `python -m venv .env` is common, and holds no secret. A folder that is new may be about to become one. */
static bool is_virtual_environment(const struct survey *survey, const char *path, const struct place *place)
{
    AUTO_FREE char *sign = path_join(path, "pyvenv.cfg");
    AUTO_PLACE(found);
    return S_ISDIR(place->status.st_mode) &&
           (survey->is_settled ? !json_object_get(survey->marks, path) : survey_find(survey, sign, &found));
}

/* Marks a path that `hide` names and returns true, or exempts it. */
static bool hide(struct survey *survey, const char *path, const struct place *place, const char *pattern)
{
    enum git_tracking tracked = tracking(survey, path, place);
    /* A session can put any name in the index. Only what it could not have known shows that the person did. */
    if (tracked == GIT_TRACKED && (survey->is_settled || (survey->once_hidden && list_has(survey->once_hidden, path))))
        tracked = GIT_UNTRACKED;
    if (list_has(&survey->yielding, pattern) && (tracked || is_virtual_environment(survey, path, place))) {
        list_printf(&survey->rules.lists.exempt, "%s%s", path, S_ISDIR(place->status.st_mode) ? "/" : "");
        if (json_object_del(survey->marks, path) == 0)
            list_add(&survey->unmarked, path);
        return false;
    }
    mark(survey, path, tracked ? MARK_UNREADABLE : MARK_HIDDEN);
    return true;
}

void survey_yield(struct survey *survey, const char *path)
{
    AUTO_PLACE(place);
    struct path_verdict verdict = path_judge(&survey->rules, path, 0);
    if (verdict.class == PATH_HIDDEN && survey_find(survey, path, &place))
        hide(survey, path, &place, verdict.pattern);
}

/* Whether the path is held: marked now, or inside a marked folder. */
static bool protect(struct survey *survey, const char *path, bool is_wanted)
{
    AUTO_FREE char *top = text_copy(path);
    for (;;) {
        char *folder = path_folder(top);
        if (path_judge(&survey->rules, folder, S_IFDIR).class == PATH_OPEN) {
            free(folder);
            break;
        }
        free(top);
        top = folder;
    }
    bool held = !survey->is_settled || is_wanted || json_object_get(survey->marks, top);
    if (text_equal(top, path) && held)
        mark(survey, path, MARK_PROTECTED);
    else if (text_equal(top, path))
        list_add(&survey->appeared, path);
    return held;
}

/* Deals with one name, and says whether to go on beneath it. `is_wanted`: an added glob led here. */
static bool consider(struct survey *survey, const char *path, mode_t type, bool is_wanted)
{
    struct path_verdict verdict = path_judge(&survey->rules, path, type);
    AUTO_PLACE(place);
    if (verdict.class == PATH_OPEN || !survey_find(survey, path, &place))
        return S_ISDIR(type);
    if (verdict.class == PATH_HIDDEN) {
        bool hidden = hide(survey, path, &place, verdict.pattern);
        if (hidden || S_ISLNK(type))
            survey_widen(survey, path, &place, verdict);
        if (hidden)
            return false;
        verdict = path_judge(&survey->rules, path, type);
    }
    if (verdict.class == PATH_PROTECTED && protect(survey, path, is_wanted))
        survey_widen(survey, path, &place, verdict);
    return S_ISDIR(type);
}

struct walk {
    struct survey *survey;
    const char *folder;
    struct list *folders; /* still to be listed */
    bool is_wanted;
};

/* A marked file's other names get its rule. */
static void check_inode(struct survey *survey, const char *path, ino_t inode)
{
    AUTO_FREE char *key = text_format("%llu", (unsigned long long)inode);
    const char *first = json_string_value(json_object_get(survey->inodes, key));
    AUTO_PLACE(one);
    AUTO_PLACE(other);
    if (first && !text_equal(first, path) && survey_find(survey, first, &one) && survey_find(survey, path, &other) &&
        one.status.st_dev == other.status.st_dev)
        survey_add_glob(survey, path, path_judge(&survey->rules, first, S_IFREG));
}

static bool on_entry(void *context, const char *name, mode_t type, ino_t inode)
{
    const struct walk *walk = context;
    struct survey *survey = walk->survey;
    AUTO_FREE char *path = path_join(walk->folder, name);
    if (!survey->is_settled && text_equal(name, "HEAD") && path_in_git(path))
        list_add_once(&survey->git_folders, walk->folder);
    if (S_ISREG(type) && json_object_size(survey->inodes))
        check_inode(survey, path, inode);
    bool is_object_store =
        text_equal(name, "objects") && (text_ends(path, "/.git/objects") || text_equal(path, ".git/objects"));
    if (consider(survey, path, type, walk->is_wanted) && !is_object_store)
        list_adopt(walk->folders, TAKE(path));
    return true;
}

static void walk_beneath(struct survey *survey, const char *start, bool is_wanted)
{
    AUTO_LIST folders = {0};
    list_add(&folders, start);
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        AUTO_PLACE(place);
        if (!survey_find(survey, folder, &place))
            continue;
        if (survey->on_folder)
            survey->on_folder(survey->context, folder, &place);
        /* A folder that cannot be listed may still be searched, or be made readable later. */
        if (!place_list(&place, on_entry, &(struct walk){survey, folder, &folders, is_wanted}) && errno == EACCES &&
            *folder && survey->rules.lists.hide.count && !survey->is_settled)
            mark(survey, folder, MARK_HIDDEN);
    }
}

/* Looks at each folder on the way to a glob's literal start, since one may be a symlink, and then beneath it. */
static void look_for(struct survey *survey, const char *glob)
{
    size_t literal = strcspn(glob, "*");
    AUTO_FREE char *reached =
        text_copy(survey->paths[AREA_GIT] && text_starts(glob, GIT_AREA_PREFIX) ? GIT_AREA_PREFIX : "");
    for (size_t length = strlen(reached); glob[length] && (length += 1 + strcspn(glob + length + 1, "/")) <= literal;) {
        free(reached);
        reached = text_slice(glob, length);
        AUTO_PLACE(place);
        if (!survey_find(survey, reached, &place) || !consider(survey, reached, place.status.st_mode & S_IFMT, true))
            return;
    }
    walk_beneath(survey, reached, true);
}

static void finish_pending(struct survey *survey)
{
    for (size_t i = 0; i < survey->pending.count; i++)
        look_for(survey, survey->pending.items[i]);
    list_free(&survey->pending);
}

void survey_again(struct survey *survey, const char *path)
{
    AUTO_PLACE(place);
    if (survey_find(survey, path, &place) && consider(survey, path, place.status.st_mode & S_IFMT, false))
        walk_beneath(survey, path, false);
    if (!*path && survey->paths[AREA_GIT])
        walk_beneath(survey, GIT_AREA_PREFIX, false);
    finish_pending(survey);
}

/* A sandbox's own cover over the manifest, a --secret or the --audit file goes when it is replaced. A rule stays. */
static void add_guarded_files(struct survey *survey)
{
    AUTO_FREE char *real = survey->manifest_path ? realpath(survey->manifest_path, NULL) : NULL;
    AUTO_FREE char *manifest = real ? path_follow(survey->paths[AREA_WORKSPACE], "", real) : NULL;
    if (manifest)
        list_add_once(&survey->rules.lists.protect, manifest);
    AUTO_LIST paths = {0};
    list_split(&paths, getenv(GUARD_VARIABLE) ? getenv(GUARD_VARIABLE) : "", '\n');
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *inside = path_follow(survey->paths[AREA_WORKSPACE], "", paths.items[i]);
        if (inside && *inside)
            list_add_once(&survey->rules.lists.hide, inside);
    }
}

void survey_start(struct survey *survey, const struct manifest *manifest)
{
    path_rules_load(manifest, &survey->rules);
    add_guarded_files(survey);
    survey->marks = must(json_object());
    survey->inodes = must(json_object());
    AUTO(json_t) *defaults = must(json_loads(embedded_fs_defaults_json, 0, NULL));
    member_list(defaults, "hide", &survey->yielding);
    AUTO_FREE char *top = NULL;
    AUTO_FREE char *git_folder = git_folder_above(survey->paths[AREA_WORKSPACE], &top);
    git_config_of_person(git_folder, &survey->person);
    if (git_folder && !text_equal(top, survey->paths[AREA_WORKSPACE]))
        survey_widen_from_above(survey, git_folder, top);
    if (survey->rules.lists.protect.count || survey->rules.lists.hide.count)
        survey_again(survey, "");
    if (json_object_size(survey->inodes))
        survey_again(survey, "");
    json_decref(TAKE(survey->inodes));
    survey->is_settled = true;
}

void survey_free(struct survey *survey)
{
    path_rules_free(&survey->rules);
    json_decref(TAKE(survey->marks));
    list_free(&survey->git_folders);
    list_free(&survey->appeared);
    list_free(&survey->unmarked);
    list_free(&survey->person);
    list_free(&survey->yielding);
    list_free(&survey->pending);
}
