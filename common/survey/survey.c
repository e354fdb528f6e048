#include "survey/survey.h"

#include "base/memory.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/reader.h"
#include "survey/git.h"
#include "survey/scope.h"
#include "survey/widen.h"

#include <string.h>

struct survey {
    struct survey_options options;
    struct scope scope;
    json_t *marks;       /* path: enum mark */
    json_t *first_marks; /* NULL during the first look */
    json_t *linked;      /* during the first look, inode: path of each marked file that has other names */
};

/* One descent. `is_wanted`: a glob that the survey added led here. */
struct look {
    struct survey *survey;
    bool is_wanted;
};

static bool is_first_look(const struct survey *survey)
{
    return !survey->first_marks;
}

static void set_mark(struct survey *survey, const char *path, enum mark mark)
{
    json_object_set_new_nocheck(survey->marks, path, json_integer(mark));
    if (survey->options.events)
        survey->options.events->marked(survey->options.context, path, mark);
}

/* A session can put any name in the index. Only what it could not have known shows that the person did. */
static bool is_tracked(const struct survey *survey, const char *path, const struct place *place)
{
    AUTO_FREE char *host_path = areas_host_path(&survey->options.areas, path);
    enum git_tracking tracking = git_tracks(host_path, &place->status);
    const struct list *once_hidden = survey->options.once_hidden;
    bool is_doubtful = !is_first_look(survey) || (once_hidden && list_has(once_hidden, path));
    return tracking == GIT_TRACKED_AS_IS || (tracking == GIT_TRACKED && !is_doubtful);
}

/* `python -m venv .env` is common, and holds no secret. A folder that is new may be about to become one. */
static bool is_virtual_environment(const struct survey *survey, const char *path, const struct place *place)
{
    if (!S_ISDIR(place->status.st_mode))
        return false;
    if (!is_first_look(survey))
        return !json_object_get(survey->marks, path);
    AUTO_FREE char *sign = path_join(path, "pyvenv.cfg");
    AUTO_PLACE(found);
    return areas_find(&survey->options.areas, sign, &found);
}

/* Marks a path that `hide` names and returns true, or exempts it. */
static bool hide(struct survey *survey, const char *path, const struct place *place, const char *pattern)
{
    bool tracked = is_tracked(survey, path, place);
    if (!scope_yields(&survey->scope, pattern) || !(tracked || is_virtual_environment(survey, path, place))) {
        set_mark(survey, path, tracked ? MARK_UNREADABLE : MARK_HIDDEN);
        return true;
    }
    scope_exempt(&survey->scope, path, S_ISDIR(place->status.st_mode));
    if (json_object_del(survey->marks, path) == 0 && survey->options.events)
        survey->options.events->unmarked(survey->options.context, path);
    return false;
}

/* The git area does not lie within the `.git` file that points to it. */
static bool is_within_a_mark(const struct survey *survey, const char *path)
{
    const char *inner, *marked;
    int area = areas_split(&survey->options.areas, path, &inner);
    for (void *at = json_object_iter(survey->marks); at; at = json_object_iter_next(survey->marks, at))
        if (areas_split(&survey->options.areas, json_object_iter_key(at), &marked) == area &&
            path_within(inner, marked))
            return true;
    return false;
}

/* Marks the outermost protected path, unless it is new. Returns whether the path lies within a mark. */
static bool protect(const struct look *look, const char *path)
{
    struct survey *survey = look->survey;
    AUTO_FREE char *folder = path_folder(path);
    bool is_outermost = path_judge(&survey->scope.rules, folder, S_IFDIR).class == PATH_OPEN;
    bool is_held = is_first_look(survey) || look->is_wanted || is_within_a_mark(survey, path);
    if (is_outermost && is_held)
        set_mark(survey, path, MARK_PROTECTED);
    else if (is_outermost && survey->options.events)
        survey->options.events->appeared(survey->options.context, path);
    return is_held;
}

static char *inode_key(const struct place *place)
{
    return text_format("%llu", (unsigned long long)place->status.st_ino);
}

/* Adds what a marked path leads to. */
static void follow(struct survey *survey, const char *path, const struct place *place, struct path_verdict verdict)
{
    if (survey->linked && S_ISREG(place->status.st_mode) && place->status.st_nlink > 1) {
        AUTO_FREE char *key = inode_key(place);
        if (!json_object_get(survey->linked, key))
            json_object_set_new(survey->linked, key, json_string_nocheck(path));
    }
    widen(&survey->scope, path, place, verdict);
}

/* A marked file's other names get its rule. */
static void check_other_names(struct survey *survey, const char *path, struct place place)
{
    AUTO_FREE char *key = inode_key(&place);
    const char *first = json_string_value(json_object_get(survey->linked, key));
    AUTO_PLACE(marked);
    if (!first || text_equal(first, path) || !areas_find(&survey->options.areas, first, &marked) || !place_look(&place))
        return;
    if (marked.status.st_dev == place.status.st_dev)
        scope_add(&survey->scope, path, path_judge(&survey->scope.rules, first, S_IFREG));
}

/* Applies the rules to one name, of which the type is known. Returns whether to go on beneath it. */
static bool consider(const struct look *look, const char *path, struct place place)
{
    struct survey *survey = look->survey;
    mode_t type = place.status.st_mode & S_IFMT;
    struct path_verdict verdict = path_judge(&survey->scope.rules, path, type);
    if (verdict.class == PATH_OPEN || !place_look(&place))
        return S_ISDIR(type);
    if (verdict.class == PATH_HIDDEN) {
        bool is_hidden = hide(survey, path, &place, verdict.pattern);
        if (is_hidden || S_ISLNK(type))
            follow(survey, path, &place, verdict);
        if (is_hidden)
            return false;
        verdict = path_judge(&survey->scope.rules, path, type);
    }
    if (verdict.class == PATH_PROTECTED && protect(look, path))
        follow(survey, path, &place, verdict);
    return S_ISDIR(type);
}

static bool on_entry(void *context, const struct walk_entry *entry)
{
    const struct look *look = context;
    struct survey *survey = look->survey;
    const struct survey_events *events = survey->options.events;
    if (events && is_first_look(survey) && text_equal(entry->place.name, "HEAD") && path_in_git(entry->path)) {
        AUTO_FREE char *folder = path_folder(entry->path);
        events->git_folder(survey->options.context, folder);
    }
    if (S_ISREG(entry->place.status.st_mode) && json_object_size(survey->linked))
        check_other_names(survey, entry->path, entry->place);
    bool is_object_store = text_ends(entry->path, "/.git/objects") || text_equal(entry->path, ".git/objects");
    if (!consider(look, entry->path, entry->place) || is_object_store)
        return false;
    if (events)
        events->folder(survey->options.context, entry->path, &entry->place);
    return true;
}

/* A folder that cannot be listed may still be searched, or be made readable later. */
static void on_closed(void *context, const char *path)
{
    struct survey *survey = ((const struct look *)context)->survey;
    if (*path && survey->scope.rules.lists.hide.count && is_first_look(survey))
        set_mark(survey, path, MARK_HIDDEN);
}

static void look_beneath(struct look look, const char *path)
{
    const struct survey_options *options = &look.survey->options;
    AUTO_PLACE(folder);
    if (!areas_find(&options->areas, path, &folder))
        return;
    if (options->events)
        options->events->folder(options->context, path, &folder);
    place_walk(&folder, path, &(struct walk){on_entry, on_closed, &look});
}

static bool look_at(struct look look, const char *path)
{
    AUTO_PLACE(place);
    return areas_find(&look.survey->options.areas, path, &place) && consider(&look, path, place);
}

/* Looks at each folder on the way to a glob's literal start, since one may be a symlink, and then beneath it. */
static void look_for(struct survey *survey, const char *glob)
{
    const struct look look = {survey, .is_wanted = true};
    const char *inner;
    areas_split(&survey->options.areas, glob, &inner);
    size_t literal = strcspn(glob, "*"), reached = (size_t)(inner - glob);
    while (glob[reached]) {
        size_t next = reached + 1 + strcspn(glob + reached + 1, "/");
        if (next > literal)
            break;
        AUTO_FREE char *path = text_slice(glob, next);
        if (!look_at(look, path))
            return;
        reached = next;
    }
    AUTO_FREE char *start = text_slice(glob, reached);
    look_beneath(look, start);
}

void survey_again(struct survey *survey, const char *path)
{
    const struct look look = {survey};
    if (look_at(look, path))
        look_beneath(look, path);
    if (!*path && survey->options.areas.paths[AREA_GIT])
        look_beneath(look, GIT_AREA_PREFIX);
    for (const char *glob; (glob = scope_next_added(&survey->scope));)
        look_for(survey, glob);
}

void survey_ask_git_again(struct survey *survey)
{
    AUTO(json_t) *marks = must(json_copy(survey->marks));
    const char *path;
    json_t *mark;
    json_object_foreach (marks, path, mark) {
        if (json_integer_value(mark) != MARK_HIDDEN || json_object_get(survey->first_marks, path))
            continue;
        AUTO_PLACE(place);
        struct path_verdict verdict = path_judge(&survey->scope.rules, path, 0);
        if (verdict.class == PATH_HIDDEN && areas_find(&survey->options.areas, path, &place))
            hide(survey, path, &place, verdict.pattern);
    }
}

struct survey *survey_new(const struct survey_options *options)
{
    struct survey *survey = allocate(sizeof *survey);
    *survey = (struct survey){*options, .marks = must(json_object()), .linked = must(json_object())};
    scope_open(&survey->scope, &survey->options);
    widen_from_above(&survey->scope);
    if (survey->scope.rules.lists.protect.count || survey->scope.rules.lists.hide.count)
        survey_again(survey, "");
    /* A file's other names may have been passed before the marked one was met. */
    if (json_object_size(survey->linked))
        survey_again(survey, "");
    json_decref(TAKE(survey->linked));
    survey->first_marks = must(json_copy(survey->marks));
    return survey;
}

bool survey_would_report(const struct survey *survey, const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    return path_judge(&survey->scope.rules, path, S_IFREG).class == PATH_PROTECTED &&
           path_judge(&survey->scope.rules, folder, S_IFDIR).class == PATH_OPEN && !is_within_a_mark(survey, path);
}

const struct path_lists *survey_additions(const struct survey *survey)
{
    return &survey->scope.additions;
}

size_t survey_mark_count(const struct survey *survey)
{
    return json_object_size(survey->marks);
}

void survey_free(struct survey *survey)
{
    scope_close(&survey->scope);
    json_decref(survey->marks);
    json_decref(survey->first_marks);
    free(survey);
}

static const struct packing list_members[] = {
    {'p', PACKED(struct path_lists, protect)},
    {'h', PACKED(struct path_lists, hide)},
    {'e', PACKED(struct path_lists, exempt)},
    {0},
};

static void answer_additions(const void *options, struct buffer *answer)
{
    struct survey *survey = survey_new(options);
    pack(list_members, survey_additions(survey), answer);
    survey_free(survey);
}

bool survey_once(const struct survey_options *options, struct path_rules *rules, struct error *error)
{
    path_rules_load(options->manifest, rules);
    AUTO_BUFFER answer = {0};
    const struct reader_means means = {options->areas.roots, AREA_COUNT, .opens_files = true};
    if (!reader_call(answer_additions, options, means, &answer, error) ||
        !unpack(list_members, answer.data, answer.length, &rules->lists, error))
        return fail_within(error, "cannot look through %s", options->areas.paths[AREA_WORKSPACE]);
    return true;
}
