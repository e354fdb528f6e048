/* Decides what `apply` does with each staged change. `changes` prints this plan, and `apply` carries it out. */
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/changes/changes.h"
#include "launcher/session/state.h"
#include "survey/survey.h"
#include "workspace/disk.h"
#include "workspace/git/allowed.h"
#include "workspace/store.h"
#include "workspace/undo/undo.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>

void review_free(struct review *review)
{
    for (size_t i = 0; review->steps && i < review->changes.count; i++)
        free(review->steps[i].reason);
    free(review->steps);
    filter_free(review->gates[AREA_WORKSPACE].filter);
    path_rules_free(&review->gates[AREA_WORKSPACE].rules);
    staged_list_free(&review->changes);
    stage_close(&review->stage);
}

struct git_folder {
    const struct stage *stage;
    const char *path;
    size_t length;
};

static bool has_head(const void *context, const char *inner)
{
    const struct git_folder *folder = context;
    AUTO_FREE char *path = text_format("%.*s/%s/HEAD", (int)folder->length, folder->path, inner);
    AUTO_PLACE(place);
    return stage_find(folder->stage, path, &place) || areas_find(&folder->stage->real, path, &place);
}

const char *review_git_name(const struct review *review, const char *path)
{
    const struct git_folder folder = {&review->stage, path, path_git_length(path)};
    if (!folder.length || !path[folder.length])
        return NULL;
    return git_name_within(path + folder.length + 1, has_head, &folder);
}

/* After a crash between any two phases, git finds all that its refs name, and no file's only copy has gone. */
static enum phase phase_of(const struct review *review, const struct staged *change, json_t *deleted)
{
    const char *name = review_git_name(review, change->path);
    if (name && (path_within(name, "objects") || path_within(name, "lfs")))
        return change->kind == STAGED_DELETED ? OLD_OBJECTS : text_ends(name, ".idx") ? PACK_INDEXES : NEW_OBJECTS;
    if (name)
        return text_equal(name, "packed-refs") ? PACKED_REFS : GIT_FILES;
    if (change->kind != STAGED_ADDED)
        return change->kind == STAGED_DELETED ? OLD_FILES : CHANGED_FILES;
    return set_covers(deleted, change->path) ? REPLACEMENTS : NEW_FILES;
}

static void set_fate(struct step *step, enum fate fate, const char *rule, const char *reason)
{
    free(step->reason);
    step->fate = fate;
    step->rule = rule;
    step->reason = reason ? text_copy(reason) : NULL;
}

void review_leave(struct step *step, const struct refusal *refusal)
{
    if (!refusal)
        return set_fate(step, FATE_CONFLICT, NULL, "you have changed it too");
    const char *text = refusal->error.text, *after = strstr(text, ": ");
    size_t length = strlen(step->change->path);
    set_fate(step, FATE_REFUSED, refusal->rule ? refusal->rule : "files",
             text_starts(text, step->change->path) && text_starts(text + length, ": ") ? text + length + 2
             : after                                                                   ? after + 2
                                                                                       : text);
}

static void judge_content(struct review *review, struct step *step)
{
    const char *path;
    struct gate *gate = &review->gates[areas_split(&review->stage.real, step->change->path, &path)];
    struct refusal refusal;
    AUTO_PLACE(staged);
    AUTO_PLACE(real);
    bool exists = step->change->kind != STAGED_ADDED && areas_find(&review->stage.real, step->change->path, &real);
    bool is_file = step->change->kind != STAGED_DELETED && S_ISREG(step->change->mode);
    AUTO_CLOSE int content =
        is_file && stage_find(&review->stage, step->change->path, &staged) ? place_open(&staged, O_RDONLY) : -1;
    AUTO_KNOWN known = {0};
    if (exists && is_file)
        known_add(&known, place_open(&real, O_RDONLY));
    if (is_file)
        step->mode =
            S_IFREG | gate_mode(gate, S_ISREG(real.status.st_mode) ? real.status.st_mode : 0, step->change->mode);
    if (is_file && content < 0)
        set_fate(step, FATE_REFUSED, "files", "cannot be read");
    else if ((exists && !gate_allows_loss(gate, path, &real, content, &refusal)) ||
             (is_file && !(gate_allows_size(gate, path, staged.status.st_size, &refusal) &&
                           gate_allows_content(gate, path, content, 0, 0, &known, &refusal))))
        review_leave(step, &refusal);
}

/* A folder above it will not do, unless that is protected as a whole. */
static bool is_named_as_protected(const struct review *review, const char *whole, const struct path_rules *rules)
{
    const struct list *paths = &review->request->paths;
    for (size_t i = 0; i < paths->count; i++) {
        const char *inner = paths->items[i] + strlen(review->stage.workspace);
        if (text_equal(whole, paths->items[i]) ||
            (path_within(whole, paths->items[i]) &&
             path_judge(rules, inner + (*inner == '/'), S_IFDIR).class != PATH_OPEN))
            return true;
    }
    return false;
}

/* The person's `git gc` may have packed an object that the stage has too. */
static bool review_conflicts(const struct review *review, const struct step *step)
{
    const struct staged *change = step->change;
    AUTO_PLACE(real);
    if (step->phase < NEW_FILES && !areas_find(&review->stage.real, change->path, &real))
        return false;
    return (change->conflicts || stage_would_overwrite(&review->stage, change->path)) &&
           !list_has(&review->request->overwrite, change->path);
}

static void judge(struct review *review, struct step *step, const struct path_rules *rules)
{
    const struct request_for_changes *request = review->request;
    const struct staged *change = step->change;
    AUTO_FREE char *whole = path_join(review->stage.workspace, change->path);
    struct path_verdict verdict = path_judge(rules, change->path, change->mode & S_IFMT);
    AUTO_FREE char *protection =
        verdict.pattern
            ? text_format("is %s by fs.%s (%s)%s", verdict.class == PATH_HIDDEN ? "hidden" : "protected",
                          path_class_rule(verdict.class), verdict.pattern, ", so it is applied only by name")
            : NULL;
    AUTO_PLACE(real);
    /* The session's own file, which hides nothing of the person's. */
    bool is_own = verdict.is_default && !areas_find(&review->stage.real, change->path, &real);
    step->is_named = request->paths.count && paths_select(&request->paths, whole);
    if (request->paths.count && !step->is_named)
        set_fate(step, FATE_UNASKED, NULL, NULL);
    else if (step->git_name && text_ends(change->path, ".lock"))
        set_fate(step, FATE_DROPPED, NULL, "is a lock that git left behind");
    else if (review_conflicts(review, step))
        review_leave(step, NULL);
    else if (protection && !is_own && !is_named_as_protected(review, whole, rules) && !path_in_git(change->path))
        set_fate(step, FATE_REFUSED, path_class_rule(verdict.class), protection);
    else if (!list_has(&request->paths, whole) && !review_is_inert(review, change))
        set_fate(step, FATE_REFUSED, "protect", "could make git run something, so it is applied only by its own name");
    else
        judge_content(review, step);
}

static char *fingerprint(const struct review *review, const struct step *step, bool of_staged, bool by_size)
{
    AUTO_PLACE(place);
    const struct staged *change = step->change;
    bool is_working_file = step->phase >= NEW_FILES && step->phase <= REPLACEMENTS && step->fate != FATE_DROPPED;
    if (!is_working_file || change->kind == (of_staged ? STAGED_DELETED : STAGED_ADDED) ||
        !(of_staged ? stage_find(&review->stage, change->path, &place)
                    : areas_find(&review->stage.real, change->path, &place)) ||
        !S_ISREG(place.status.st_mode) || !place.status.st_size)
        return NULL;
    AUTO_CLOSE int content = by_size ? -1 : place_open(&place, O_RDONLY);
    return by_size ? text_format("%lld", (long long)place.status.st_size) : disk_digest(content);
}

/* Only files whose sizes match are read. */
static void find_moves(struct review *review)
{
    for (int by_size = 1; by_size >= 0; by_size--) {
        json_t *seen[2] = {map_new(), map_new()};
        AUTO_LIST prints = {0};
        for (size_t i = 0; i < 2 * review->changes.count; i++) {
            const struct step *step = &review->steps[i / 2];
            AUTO_FREE char *print = by_size || step->is_moving ? fingerprint(review, step, i % 2, by_size) : NULL;
            list_add(&prints, print ? print : "");
            if (print)
                map_set(seen[i % 2], print, "");
        }
        for (size_t i = 0; 2 * i < prints.count; i++)
            review->steps[i].is_moving =
                json_object_get(seen[1], prints.items[2 * i]) || json_object_get(seen[0], prints.items[2 * i + 1]);
        json_decref(seen[0]);
        json_decref(seen[1]);
    }
}

static void make_wait(struct step *step, const char *reason)
{
    if (step->fate == FATE_APPLIED && !step->is_done)
        set_fate(step, FATE_WAITS, NULL, reason);
}

void review_hold_back(struct review *review)
{
    bool lacks_file = false, splits_move = false, splits_git = false, omits_git = false, removes_moved = false;
    AUTO(json_t) *occupied = map_new();
    for (size_t i = 0; i < review->changes.count; i++) {
        const struct step *step = &review->steps[i];
        bool is_left = step->fate == FATE_CONFLICT || step->fate == FATE_REFUSED;
        bool is_working_file = step->phase >= NEW_FILES && step->phase <= REPLACEMENTS;
        /* It may be a file that was moved and then edited. */
        lacks_file |= step->fate == FATE_REFUSED && is_working_file && step->change->kind != STAGED_DELETED &&
                      !S_ISDIR(step->mode);
        splits_move |= is_left && step->is_moving;
        removes_moved |= step->is_moving && (step->phase == OLD_FILES || step->phase == REPLACEMENTS);
        omits_git |= step->fate == FATE_UNASKED && !is_working_file;
        for (const char *end = step->change->path;
             is_left && step->change->kind == STAGED_DELETED && (end = strchr(end + 1, '/'));)
            json_object_setn_new_nocheck(occupied, step->change->path, (size_t)(end - step->change->path), json_true());
        splits_git |=
            is_left && !is_working_file && (step->fate == FATE_CONFLICT || !text_equal(step->rule, "protect"));
    }
    for (size_t i = 0; i < review->changes.count; i++) {
        struct step *step = &review->steps[i];
        if ((splits_move || (lacks_file && removes_moved)) && step->is_moving)
            make_wait(step, "is part of a move that cannot be applied whole");
        if ((lacks_file || splits_move) && (step->phase == REPLACEMENTS || step->phase == OLD_FILES))
            make_wait(step, "waits, since a file that is not applied may hold its content");
        if (step->change->kind == STAGED_DELETED && json_object_get(occupied, step->change->path))
            make_wait(step, "waits for what is left in it");
        enum git_kind kind = step->phase == GIT_FILES ? git_kind_of(step->git_name) : GIT_REF;
        if (omits_git && step->phase > REPLACEMENTS && kind != GIT_CONFIG && kind != GIT_LOCAL)
            make_wait(step, "is applied only with the rest of git's files: name their `.git` as a whole");
        if (splits_git && step->phase > REPLACEMENTS)
            make_wait(step, "waits until git's other files can be applied");
    }
}

/* Half of a move would remove the only copy. */
static void refuse_half_moves(struct review *review)
{
    bool is_half = false;
    for (size_t i = 0; i < review->changes.count; i++)
        is_half |= review->steps[i].is_moving && review->steps[i].fate == FATE_UNASKED &&
                   review->steps[i].change->kind != STAGED_DELETED;
    for (size_t i = 0; is_half && i < review->changes.count; i++)
        if (review->steps[i].is_moving && review->steps[i].change->kind != STAGED_ADDED)
            make_wait(&review->steps[i], "was moved, and is applied only with the place that it was moved to");
}

/* The rules are those of the session's manifest, widened by the person's own files and never by staged ones. */
bool review_open(const struct request_for_changes *request, struct review *review, struct error *error)
{
    struct stage *stage = &review->stage;
    unsigned char key[FILTER_KEY_BYTES];
    review->request = request;
    if (!stage_open(request->state, stage, error) || !stage_compare(stage, &review->changes, error) ||
        !state_filter_key(request->state, key, error))
        return false;
    AUTO_FREE char *store = path_join(stage->folder, "store");
    review->lacks_import = store_awaits_launch(store);
    struct filter *filter = filter_new(stage->manifest, key, error);
    sodium_memzero(key, sizeof key);
    struct gate *gate = &review->gates[AREA_WORKSPACE];
    *gate = (struct gate){stage->real.roots[AREA_WORKSPACE], stage->workspace, .filter = filter, .judges_git = true};
    if (!filter || !survey_once(&(struct survey_options){stage->manifest, stage->real}, &gate->rules, error))
        return false;
    /* Which paths may change is the plan's to decide. */
    AUTO_PATH_RULES rules = {gate->rules.lists};
    gate->rules.lists = (struct path_lists){0};
    struct path_rules limits = {.max_file_mb = gate->rules.max_file_mb, .max_files = gate->rules.max_files};
    review->gates[AREA_GIT] =
        (struct gate){stage->real.roots[AREA_GIT], stage->git_folder, limits, filter, .judges_git = true};
    review->steps = allocate((review->changes.count + 1) * sizeof *review->steps);
    AUTO(json_t) *deleted = map_new();
    for (size_t i = 0; i < review->changes.count; i++) {
        const struct staged *change = &review->changes.items[i];
        review->steps[i] = (struct step){change, .phase = phase_of(review, change, deleted), .mode = change->mode,
                                         .git_name = review_git_name(review, change->path)};
        if (change->kind == STAGED_DELETED)
            map_set(deleted, change->path, "");
        judge(review, &review->steps[i], &rules);
    }
    find_moves(review);
    refuse_half_moves(review);
    review_hold_back(review);
    return true;
}
