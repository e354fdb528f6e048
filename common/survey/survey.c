#include "survey/survey.h"

#include "base/memory.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/reader.h"
#include "files/own.h"
#include "survey/git.h"
#include "survey/scope.h"
#include "survey/widen.h"

#include <string.h>

struct survey {
    struct survey_options options;
    struct scope scope;
    json_t *covered;       /* paths, as a set */
    json_t *first_covered; /* NULL during the first look */
    struct list skipped;   /* SHarness's own folders */
    enum company company;
    struct timespec began;
    bool enters_dependencies;
};

/* One descent. `is_wanted`: a glob that the survey added led here. */
struct look {
    struct survey *survey;
    bool is_wanted;
};

static bool is_first_look(const struct survey *survey)
{
    return !survey->first_covered;
}

static void tell(struct survey *survey, enum found finding, const char *path, const struct place *place)
{
    if (finding <= FOUND_FIXED)
        json_object_set_new_nocheck(survey->covered, path, json_true());
    if (survey->options.events)
        survey->options.events->found(survey->options.context, finding, path, place);
}

static enum git_tracking tracking_of(const struct survey *survey, const char *path, const struct place *place)
{
    AUTO_FREE char *host_path = areas_host_path(&survey->options.areas, path);
    return git_tracks(host_path, place);
}

/* A file that is older than the session was moved here, and is the person's. */
static bool may_be_commands(const struct survey *survey, const char *path, const struct place *place)
{
    struct timespec birth = place_birth(place);
    return survey->company == COMPANY_COMMAND && !json_object_get(survey->covered, path) &&
           !(birth.tv_sec && time_is_before(birth, survey->began));
}

/* Returns whether a path that `hide` names is to be covered. */
static bool hide(struct survey *survey, const char *path, const struct place *place, struct path_verdict verdict)
{
    enum found finding = FOUND_HIDDEN_BY_DEFAULT;
    int marks = survey->options.own_marks;
    /* A checkout writes its files before the index, and git would commit an empty cover as the file's new content. */
    bool may_be_checked_out = survey->company != COMPANY_NONE && !is_first_look(survey) &&
                              S_ISREG(place->status.st_mode) && !json_object_get(survey->first_covered, path);
    if (!verdict.is_default)
        finding = may_be_checked_out || tracking_of(survey, path, place) ? FOUND_UNREADABLE : FOUND_HIDDEN;
    else if (json_object_get(survey->first_covered, path))
        finding = FOUND_HIDDEN_BY_DEFAULT;
    else if (may_be_commands(survey, path, place) || (marks && own_is_marked(marks, path, &place->status)))
        finding = FOUND_LEFT;
    else if (tracking_of(survey, path, place) == GIT_TRACKED_AS_IS)
        finding = FOUND_TRACKED;
    bool is_covered = finding < FOUND_FIXED;
    if (finding == FOUND_TRACKED)
        scope_exempt(&survey->scope, path);
    if (!is_covered && json_object_del(survey->covered, path) == 0)
        tell(survey, FOUND_UNHIDDEN, path, place);
    tell(survey, finding, path, place);
    if (is_covered)
        scope_note_twins(&survey->scope, &place->status, TWIN_HIDDEN);
    return is_covered;
}

static bool count_entry(void *count, const struct walk_entry *entry)
{
    (void)entry;
    return ++*(size_t *)count <= LIMIT_HELD_FOLDER_ENTRIES;
}

static bool is_too_large_to_hold(const struct survey *survey, const char *path, const struct place *place)
{
    AUTO_FREE char *folder = path_folder(path);
    size_t count = 0;
    if (S_ISDIR(place->status.st_mode) && path_judge(&survey->scope.rules, folder, S_IFDIR).class == PATH_OPEN)
        place_walk(place, "", &(struct walk){count_entry, .context = &count});
    return count > LIMIT_HELD_FOLDER_ENTRIES ||
           (S_ISREG(place->status.st_mode) && place->status.st_size > LIMIT_HELD_FILE_BYTES);
}

static bool is_beneath(const char *folder, const char *path)
{
    return path_within(path, folder) && !text_equal(path, folder);
}

static void protect(const struct look *look, const char *path, const struct place *place)
{
    struct survey *survey = look->survey;
    struct list *fixed = &survey->scope.fixed;
    if (list_matches(fixed, is_beneath, path))
        return;
    if (is_first_look(survey) && is_too_large_to_hold(survey, path, place))
        list_add_once(fixed, path);
    bool is_known = is_first_look(survey) || (look->is_wanted && survey->company == COMPANY_NONE);
    if (list_has(fixed, path))
        tell(survey, FOUND_FIXED, path, place);
    else if (!S_ISDIR(place->status.st_mode))
        tell(survey, is_known ? FOUND_KNOWN : FOUND_PROTECTED, path, place);
    scope_note_twins(&survey->scope, &place->status, TWIN_PROTECTED);
}

/* All in a git folder is the syncer's. The workspace's own pointer decides what the next session may reach. */
static void meet_git(struct survey *survey, const char *path, const struct place *place)
{
    if (is_first_look(survey) && !S_ISDIR(place->status.st_mode) && text_equal(path, ".git"))
        list_add_once(&survey->scope.fixed, path);
    tell(survey, list_has(&survey->scope.fixed, path) ? FOUND_FIXED : FOUND_SUSPECT, path, place);
    if (list_has(&survey->scope.fixed, path))
        tell(survey, FOUND_SUSPECT, path, place);
    widen_git_entry(&survey->scope, path, place, survey->company == COMPANY_NONE);
    if (survey->options.events && S_ISDIR(place->status.st_mode))
        survey->options.events->folder(survey->options.context, path, place);
}

static bool is_outermost_dependency(const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    return !path_in_dependency(folder);
}

/* Whatever links lie on the way, one of them must name the folder of the homes. */
bool link_may_enter_home(const struct place *link)
{
    AUTO_FREE char *target = place_read_link(link);
    AUTO_LIST names = {0};
    list_split(&names, target ? target : "", '/');
    bool is_in_homes = false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (text_starts(name, "upper-home-") ||
            (is_in_homes && (text_equal(name, "app") || text_starts(name, "profile-"))))
            return true;
        is_in_homes = text_equal(name, "homes") || (is_in_homes && (!*name || text_equal(name, ".")));
    }
    return is_in_homes;
}

/* Applies the rules to one name, of which the type is known. Returns whether to go on beneath it. */
static bool consider(const struct look *look, const char *path, struct place place)
{
    struct survey *survey = look->survey;
    mode_t type = place.status.st_mode & S_IFMT;
    struct path_verdict verdict = path_judge(&survey->scope.rules, path, type);
    bool is_git = text_equal(place.name, ".git");
    if (!S_ISDIR(type) && text_equal(place.name, "HEAD") && !path_in_dependency(path))
        tell(survey, is_first_look(survey) && tracking_of(survey, path, &place) ? FOUND_FIXTURE : FOUND_SUSPECT, path,
             &place);
    if (S_ISDIR(type) && path_in_dependency(path) && is_outermost_dependency(path))
        tell(survey, FOUND_DEPENDENCIES, path, &place);
    if (verdict.class == PATH_OPEN && !is_git && !S_ISLNK(type))
        return S_ISDIR(type) && !list_has(&survey->skipped, path);
    if (!place_look(&place))
        return false;
    if (S_ISLNK(type) && link_may_enter_home(&place))
        tell(survey, FOUND_TRAP, path, &place);
    /* A protected link that a session makes is held, so its target is nothing to anyone. */
    if (S_ISLNK(type) && (verdict.class != PATH_PROTECTED || survey->company == COMPANY_NONE))
        widen_link(&survey->scope, path, &place, verdict);
    if (verdict.class == PATH_HIDDEN && hide(survey, path, &place, verdict))
        return false;
    if (is_git && !path_in_dependency(path))
        meet_git(survey, path, &place);
    else if (!is_git && path_judge_protection(&survey->scope.rules, path, type).class == PATH_PROTECTED)
        protect(look, path, &place);
    return S_ISDIR(type) && !is_git;
}

static bool skips(const struct look *look, const char *folder)
{
    const struct survey *survey = look->survey;
    return !look->is_wanted && !survey->enters_dependencies && path_in_dependency(folder);
}

static bool on_entry(void *context, const struct walk_entry *entry)
{
    const struct look *look = context;
    struct survey *survey = look->survey;
    if (S_ISREG(entry->place.status.st_mode) && json_object_size(survey->scope.linked))
        scope_check_twin(&survey->scope, entry->path, entry->place);
    if (!consider(look, entry->path, entry->place))
        return false;
    if (skips(look, entry->path))
        return json_object_size(survey->scope.linked);
    if (survey->options.events)
        survey->options.events->folder(survey->options.context, entry->path, &entry->place);
    return true;
}

/* A folder that cannot be listed may still be searched, or be made readable later. */
static void on_closed(void *context, const char *path)
{
    struct survey *survey = ((const struct look *)context)->survey;
    if (*path && survey->scope.rules.lists.hide.count && is_first_look(survey))
        tell(survey, FOUND_HIDDEN, path, NULL);
}

static void look_beneath(struct look look, const char *path)
{
    const struct survey_options *options = &look.survey->options;
    AUTO_PLACE(folder);
    if (skips(&look, path) || !areas_find(&options->areas, path, &folder))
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
    size_t literal = strcspn(glob, "*"), reached = 0;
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
    for (const char *glob; (glob = scope_next_added(&survey->scope));)
        look_for(survey, glob);
}

void survey_set_company(struct survey *survey, enum company company)
{
    survey->company = company;
}

void survey_again_with(struct survey *survey, const char *path, enum company company)
{
    enum company usual = survey->company;
    survey->company = company;
    if (text_equal(path, ".git"))
        widen_from_above(&survey->scope);
    survey_again(survey, path);
    survey->company = usual;
}

void survey_ask_git_again(struct survey *survey)
{
    AUTO(json_t) *covered = must(json_copy(survey->covered));
    const char *path;
    json_t *unused;
    json_object_foreach (covered, path, unused) {
        AUTO_PLACE(place);
        struct path_verdict verdict = path_judge(&survey->scope.rules, path, 0);
        if (verdict.is_default && !json_object_get(survey->first_covered, path) &&
            areas_find(&survey->options.areas, path, &place))
            hide(survey, path, &place, verdict);
    }
}

struct survey *survey_new(const struct survey_options *options)
{
    struct survey *survey = allocate(sizeof *survey);
    *survey = (struct survey){*options, .covered = must(json_object()), .began = clock_of_files()};
    scope_open(&survey->scope, &survey->options);
    for (size_t i = 0; options->hidden && i < options->hidden->count; i++) {
        char *inside = path_follow(options->areas.paths[AREA_WORKSPACE], "", options->hidden->items[i]);
        if (inside)
            list_adopt(&survey->skipped, inside);
    }
    survey->enters_dependencies = scope_reaches_dependencies(&survey->scope);
    widen_from_above(&survey->scope);
    survey_again(survey, "");
    /* A file's other names may have been passed before it was met. */
    if (json_object_size(survey->scope.linked))
        survey_again(survey, "");
    json_decref(TAKE(survey->scope.linked));
    survey->first_covered = must(json_copy(survey->covered));
    return survey;
}

const struct path_lists *survey_additions(const struct survey *survey)
{
    return &survey->scope.additions;
}

size_t survey_cover_count(const struct survey *survey)
{
    return json_object_size(survey->covered);
}

void survey_free(struct survey *survey)
{
    scope_close(&survey->scope);
    json_decref(survey->covered);
    json_decref(survey->first_covered);
    list_free(&survey->skipped);
    free(survey);
}

static const struct packing list_members[] = {
    {'p', PACKED(struct path_lists, protect)},
    {'h', PACKED(struct path_lists, hide)},
    {'y', PACKED(struct path_lists, yielding)},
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
