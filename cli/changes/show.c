/* Prints the plan for a stage. */
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/changes/changes.h"
#include "workspace/disk.h"
#include "workspace/git/allowed.h"
#include "workspace/git/ignore.h"
#include "workspace/git/index.h"
#include "workspace/git/refs.h"
#include "workspace/git/settings.h"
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
    struct list folders; /* each ends with a slash */
    int answer;
};

/* By the person's own files, so that nothing staged can fold a change away. A folder with a tracked file is not folded.
 */
static int ask_ignored(const void *context, const struct git_facts *git)
{
    const struct asking *asking = context;
    const char *common = git->outside_folder ? git->outside_folder : git->nearest_folder;
    AUTO(json_t) *ignored = ignore_find(asking->review->stage.workspace, common, &asking->folders);
    AUTO_FREE char *path = git->nearest_folder ? path_join(git->nearest_folder, "index") : NULL;
    AUTO_INDEX(index);
    struct error error;
    if (path && !index_load(path, git->nearest_folder, &(struct git_format){0}, &index, &error))
        return EXIT_CHECK_FAILED;
    for (size_t i = 0; i < index.count; i++) {
        const char *name = index.entries[i].path;
        if (git->subfolder && !path_within(name, git->subfolder))
            continue;
        name += git->subfolder ? strlen(git->subfolder) + 1 : 0;
        for (const char *slash = name; (slash = strchr(slash + 1, '/'));)
            json_object_deln(ignored, name, (size_t)(slash + 1 - name));
    }
    for (void *at = json_object_iter(ignored); at; at = json_object_iter_next(ignored, at))
        if (!fd_write_all(asking->answer, json_object_iter_key(at), strlen(json_object_iter_key(at)) + 1))
            return EXIT_CHECK_FAILED;
    return 0;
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
        for (const char *slash = whole; !path_in_git(path) && (slash = strchr(slash + 1, '/'));)
            json_object_setn_new_nocheck(seen, whole, (size_t)(slash + 1 - whole), json_true());
    }
    map_keys(seen, &asking.folders);
    AUTO_BUFFER names = {0};
    const struct enclosure enclosure = {.workspace = review->stage.workspace, .fds = &answer, .fd_count = 1};
    if (asking.folders.count && enclosure_run(enclosure, ask_ignored, &asking) == 0 &&
        lseek(answer, 0, SEEK_SET) == 0 && fd_read_all(answer, LIMIT_BUFFER_BYTES, &names, &error))
        for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
            json_object_setn_new_nocheck(ignored, names.data + at, strlen(names.data + at) - 1, json_true());
    list_free(&asking.folders);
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

static void print_index(const char *real, const char *staged)
{
    AUTO_FREE char *old = path_join(real, "index");
    AUTO_FREE char *new = path_join(staged, "index");
    AUTO_INDEX(before);
    AUTO_INDEX(after);
    AUTO_LIST names = {0};
    struct error error;
    if (!disk_has(staged, "index") || !index_load(old, real, &(struct git_format){0}, &before, &error) ||
        !index_load(new, staged, &(struct git_format){0}, &after, &error))
        return;
    for (size_t i = 0; i < after.count; i++) {
        const struct index_entry *entry = index_find(&before, after.entries[i].path);
        if (!entry || !index_entry_equal(entry, &after.entries[i]))
            list_add(&names, after.entries[i].path);
    }
    for (size_t i = 0; i < before.count; i++)
        if (!index_find(&after, before.entries[i].path))
            list_add(&names, before.entries[i].path);
    AUTO_FREE char *joined = list_join(&names, ", ");
    if (names.count)
        print_heading("index entries", joined, false, NULL);
}

static void print_refs(const char *shown, const char *real, const char *staged)
{
    AUTO(json_t) *before = refs_read(real);
    AUTO(json_t) *after = refs_read(staged);
    AUTO_FREE char *objects = path_join(staged, "objects");
    AUTO_LIST names = {0};
    map_keys(before, &names);
    map_keys(after, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *old = member_text(before, name), *new = member_text(after, name);
        AUTO_FREE char *path = path_join(shown, name);
        AUTO_FREE char *file = path_join(staged, name);
        /* A loose ref that the stage leaves alone holds, whatever is packed. */
        bool is_staged = disk_has(real, name) ? disk_status(file).st_mode : new || disk_has(staged, "packed-refs");
        if (!is_staged || text_same(old, new) || text_equal(new, "?"))
            continue;
        AUTO_FREE char *remark = text_format("%s -> %s", old ? old : "none", new ? new : "none");
        print_heading("ref", text_equal(shown, ".git") ? name : path, false, remark);
        print_commits(real, path_is_folder(objects) ? objects : NULL, old, new);
    }
}

/* For each git folder with a staged ref or index, what that changes. */
static int print_git(const void *context, const struct git_facts *git)
{
    (void)git;
    const struct review *review = context;
    AUTO_LIST folders = {0};
    for (size_t i = 0; i < review->changes.count; i++) {
        const char *path = review->changes.items[i].path, *name = review->steps[i].git_name;
        AUTO_FREE char *folder = name ? text_slice(path, (size_t)(name - path)) : NULL;
        if (name && review->steps[i].phase > REPLACEMENTS)
            list_add_once(&folders, folder);
    }
    for (size_t i = 0; i < folders.count; i++) {
        const char *inner;
        int area = areas_split(&review->stage.real, folders.items[i], &inner);
        *strrchr(folders.items[i], '/') = '\0';
        AUTO_FREE char *real = path_join(review->stage.real.paths[area], inner);
        AUTO_FREE char *staged = text_format("%s/upper-%d%s%s", review->stage.folder, area, *inner ? "/" : "", inner);
        print_refs(folders.items[i], real, staged);
        print_index(real, staged);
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
        enclosure_run((struct enclosure){.workspace = review->stage.workspace, .readable = &uppers}, print_git, review);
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
