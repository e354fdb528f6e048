/* Prints the plan for a stage. */
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/changes/changes.h"
#include "workspace/disk.h"
#include "workspace/git/allowed.h"
#include "workspace/git/refs.h"
#include "workspace/git/run.h"
#include "workspace/homes.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static const char *const kind_names[] = {
    [STAGED_DELETED] = "deleted", [STAGED_ADDED] = "added", [STAGED_MODIFIED] = "modified"};

static json_t *describe(const struct step *step)
{
    AUTO_FREE char *mode = text_format("%03o", step->mode & ACCESSPERMS);
    return json_pack("{s:o, s:s, s:s, s:b, s:s?, s:s, s:s, s:b}", "path", json_text(step->change->path), "change",
                     kind_names[step->change->kind], "type", type_name(step->mode), "conflict",
                     step->fate == FATE_CONFLICT, "refused", step->rule, "state", "staged", "mode", mode, "applies",
                     step->fate == FATE_APPLIED);
}

static bool print_content(const struct review *review, const struct step *step)
{
    const struct staged *change = step->change;
    AUTO_PLACE(real);
    AUTO_PLACE(staged);
    if (change->kind != STAGED_ADDED)
        (void)!areas_find(&review->stage.real, change->path, &real);
    if (change->kind != STAGED_DELETED)
        (void)!stage_find(&review->stage, change->path, &staged);
    CLEANUP(side_close) struct side before = side_at(&real);
    CLEANUP(side_close) struct side after = side_at(&staged);
    after.mode = after.mode ? step->mode | (S_ISDIR(step->mode) ? S_IRWXU : 0) : 0;
    return print_sides(change->path, &before, &after);
}

struct asking {
    const struct review *review;
    struct buffer folders; /* each ends with NUL */
    int answer;
};

/* By the person's own files, so that a staged .gitignore hides nothing. */
static int ask_ignored(const void *context, const struct git_facts *git)
{
    const struct asking *asking = context;
    AUTO_FREE char *exclude = git->nearest_folder
                                  ? text_format("core.excludesFile=%s/info/exclude",
                                                git->outside_folder ? git->outside_folder : git->nearest_folder)
                                  : NULL;
    const struct git_call call = {
        .work_tree = asking->review->stage.workspace, .input = &asking->folders, .output_fd = asking->answer};
    struct error ignored;
    /* It fails if none is ignored. */
    (void)!GIT(&call, &ignored, "-c", exclude ? exclude : "core.excludesFile=", "check-ignore", "--no-index", "--stdin",
               "-z");
    return 0;
}

static bool is_environment(const struct review *review, const char *folder)
{
    AUTO_FREE char *sign = path_join(folder, "pyvenv.cfg");
    AUTO_PLACE(place);
    return path_in_dependency(folder) ||
           (stage_find(&review->stage, sign, &place) && !areas_find(&review->stage.real, folder, &place));
}

/* The folders that are shown as one line, as a set. */
static json_t *find_ignored(const struct review *review)
{
    json_t *ignored = map_new();
    AUTO(json_t) *seen = map_new();
    struct error error;
    AUTO_CLOSE int stage = open(review->stage.folder, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int answer = draft_new(stage);
    struct asking asking = {review, .answer = answer};
    for (size_t i = 0; i < review->changes.count && !review->request->paths.count; i++) {
        const char *path = review->changes.items[i].path;
        AUTO_FREE char *whole = text_format("%s%s", path, S_ISDIR(review->changes.items[i].mode) ? "/" : "");
        for (const char *slash = whole; !path_in_git(path) && (slash = strchr(slash + 1, '/'));) {
            AUTO_FREE char *folder = text_slice(whole, (size_t)(slash - whole));
            if (!json_object_get(seen, folder) && is_environment(review, folder))
                map_set(ignored, folder, "");
            else if (!json_object_get(seen, folder) && buffer_printf(&asking.folders, "./%s/", folder))
                buffer_append(&asking.folders, "", 1);
            map_set(seen, folder, "");
        }
    }
    AUTO_BUFFER names = {0};
    if (asking.folders.length &&
        enclosure_run((struct enclosure){.workspace = review->stage.workspace, .fds = &answer, .fd_count = 1},
                      ask_ignored, &asking) == 0 &&
        lseek(answer, 0, SEEK_SET) == 0 && fd_read_all(answer, asking.folders.length, &names, &error))
        for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
            if (strlen(names.data + at) > strlen(".//"))
                json_object_setn_new_nocheck(ignored, names.data + at + strlen("./"),
                                             strlen(names.data + at) - strlen(".//"), json_true());
    buffer_free(&asking.folders);
    return ignored;
}

/* The outermost of them that holds a path, or NULL. */
static char *folded_into(json_t *ignored, const char *path)
{
    for (const char *end = path; *end;)
        if (json_object_getn(ignored, path, (size_t)((end = strchrnul(end + 1, '/')) - path)))
            return text_slice(path, (size_t)(end - path));
    return NULL;
}

/* For each git folder with a staged ref, the commits that this brings. */
static int print_new_commits(const void *context, const struct git_facts *git)
{
    (void)git;
    const struct review *review = context;
    AUTO(json_t) *folders = map_new();
    for (size_t i = 0; i < review->changes.count; i++) {
        const char *path = review->changes.items[i].path, *name = review->steps[i].git_name, *inner;
        int area = areas_split(&review->stage.real, path, &inner);
        if (!name || (git_kind_of(name) != GIT_REF && !text_equal(name, "packed-refs")))
            continue;
        AUTO_FREE char *within = text_slice(inner, (size_t)(name - inner) - (name != inner));
        AUTO_FREE char *real = path_join(review->stage.real.paths[area], within);
        AUTO_FREE char *staged = text_format("%s/upper-%d%s%s", review->stage.folder, area, *within ? "/" : "", within);
        map_set(folders, real, staged);
    }
    const char *real, *name;
    json_t *staged, *value;
    json_object_foreach (folders, real, staged) {
        AUTO(json_t) *before = refs_read(real);
        AUTO(json_t) *after = refs_read(json_string_value(staged));
        AUTO_FREE char *objects = path_join(json_string_value(staged), "objects");
        json_object_foreach (after, name, value) {
            if (json_equal(value, json_object_get(before, name)) || text_equal(json_string_value(value), "?"))
                continue;
            AUTO_FREE char *remark = text_format(
                "%s -> %s", member_text(before, name) ? member_text(before, name) : "none", json_string_value(value));
            print_heading("ref", name, false, remark);
            print_commits(real, path_is_folder(objects) ? objects : NULL, member_text(before, name),
                          json_string_value(value));
        }
    }
    return 0;
}

static void print_totals(const struct review *review, json_t *folded, size_t objects, bool has_refs)
{
    const char *folder;
    json_t *count;
    json_object_foreach (folded, folder, count) {
        AUTO_FREE char *remark = text_format("%lld changes in an ignored folder; `changes show %s` shows them",
                                             json_integer_value(count), folder);
        print_heading("changed", folder, true, remark);
    }
    AUTO_LIST uppers = {0};
    for (int area = 0; area < AREA_COUNT; area++)
        list_printf(&uppers, "%s/upper-%d", review->stage.folder, area);
    if (has_refs && !review->request->names_only)
        enclosure_run((struct enclosure){.workspace = review->stage.workspace, .readable = &uppers}, print_new_commits,
                      review);
    if (objects)
        printf("and %zu changes among git's objects\n", objects);
    AUTO_LIST homes = {0};
    homes_list_staged(review->request->state, &homes);
    for (size_t i = 0; i < homes.count && !review->request->paths.count; i++)
        print_heading("changed the sandbox's home", homes.items[i], false, NULL);
}

int changes_show(const struct review *review)
{
    const struct request_for_changes *request = review->request;
    AUTO(json_t) *ignored = request->as_json ? NULL : find_ignored(review);
    AUTO(json_t) *folded = map_new();
    size_t objects = 0;
    bool has_refs = false, is_shown = true;
    for (size_t i = 0; i < review->changes.count; i++) {
        const struct step *step = &review->steps[i];
        const char *path = step->change->path, *name = step->git_name;
        bool is_plain = step->fate == FATE_APPLIED || step->fate == FATE_WAITS;
        AUTO_FREE char *folder = is_plain && !name ? folded_into(ignored, path) : NULL;
        if (step->fate == FATE_UNASKED)
            continue;
        has_refs |= step->phase == PACKED_REFS || step->phase == GIT_FILES;
        if (request->as_json) {
            json_array_append_new(request->listed, describe(step));
        } else if (folder) {
            json_object_set_new_nocheck(folded, folder, json_integer(member_integer(folded, folder, 0) + 1));
        } else if (is_plain && (step->phase < NEW_FILES || step->phase == OLD_OBJECTS)) {
            objects++;
        } else {
            AUTO_FREE char *remark =
                step->reason ? text_format("%s%s", step->fate == FATE_CONFLICT ? "" : "not applied: ", step->reason)
                             : NULL;
            print_heading(kind_names[step->change->kind], path, S_ISDIR(step->mode), remark);
            if (!request->names_only && (!name || step->fate == FATE_REFUSED || git_kind_of(name) == GIT_CONFIG))
                is_shown &= print_content(review, step);
        }
    }
    if (!request->as_json)
        print_totals(review, folded, objects, has_refs);
    return is_shown ? 0 : EXIT_CHECK_FAILED;
}
