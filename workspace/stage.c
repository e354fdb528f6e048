#include "workspace/stage.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"
#include "workspace/overlay.h"
#include "workspace/record.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

bool stage_exists(const char *state)
{
    AUTO_FREE char *about = path_join(state, "stage/about");
    return access(about, F_OK) == 0;
}

static int take_lock(const char *state, struct error *error)
{
    AUTO_FREE char *path = path_join(state, "stage.lock");
    AUTO_CLOSE int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        return fd_take(&lock);
    if (errno == EWOULDBLOCK)
        error_set(error, "a session or another `sharness-ai changes` is using the stage: wait until it has ended");
    else
        error_set_errno(error, "cannot lock %s", path);
    return -1;
}

static bool hold(const char *state, struct stage *stage, struct error *error)
{
    *stage = (struct stage){path_join(state, "stage"), take_lock(state, error), .uppers = {-1, -1},
                            .real = {.roots = {-1, -1}}};
    return stage->lock >= 0;
}

static void forget(struct stage *stage)
{
    for (int area = 0; area < AREA_COUNT; area++) {
        fd_close(&stage->uppers[area]);
        fd_close(&stage->real.roots[area]);
    }
    free(TAKE(stage->workspace));
    free(TAKE(stage->git_folder));
    json_decref(TAKE(stage->baseline));
    manifest_release(TAKE(stage->manifest));
}

void stage_close(struct stage *stage)
{
    if (!stage->folder)
        return;
    forget(stage);
    fd_close(&stage->lock);
    free(TAKE(stage->folder));
}

static bool open_areas(struct stage *stage, const char *workspace, struct error *error)
{
    CLEANUP(git_facts_free) struct git_facts git = {0};
    if (!git_facts_find(workspace, &git, error))
        return false;
    stage->real.paths[AREA_WORKSPACE] = stage->workspace = text_copy(workspace);
    stage->real.paths[AREA_GIT] = stage->git_folder = TAKE(git.outside_folder);
    for (int area = 0; area < AREA_COUNT; area++) {
        AUTO_FREE char *upper = text_format("%s/upper-%d", stage->folder, area);
        const char *path = stage->real.paths[area];
        if (!path && path_is_folder(upper))
            return fail(error, "the stage holds changes to a git folder that %s no longer points to", workspace);
        if (!path)
            continue;
        if ((stage->real.roots[area] = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
            return fail_errno(error, "cannot open %s", path);
        if (!folder_make(upper, 0700, error))
            return false;
        if ((stage->uppers[area] = open(upper, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
            return fail_errno(error, "cannot open %s", upper);
    }
    return true;
}

static bool load(struct stage *stage, struct error *error)
{
    AUTO_FREE char *about_path = path_join(stage->folder, "about");
    AUTO_FREE char *baseline_path = path_join(stage->folder, "baseline");
    AUTO_LIST about = {0};
    AUTO_LIST stamps = {0};
    if (!record_load(about_path, &about, error) || !record_load(baseline_path, &stamps, error))
        return false;
    if (about.count != 2)
        return fail(error, "%s: is damaged", about_path);
    AUTO(json_t) *manifest = document_parse(about.items[1], strlen(about.items[1]), error);
    if (!manifest || !(stage->manifest = manifest_from_json(manifest, error)))
        return fail_within(error, "%s", about_path);
    stage->baseline = must(json_object());
    for (size_t i = 0; i + 1 < stamps.count; i += 2)
        json_object_set_new_nocheck(stage->baseline, stamps.items[i], json_string_nocheck(stamps.items[i + 1]));
    return open_areas(stage, about.items[0], error);
}

bool stage_open(const char *state, struct stage *stage, struct error *error)
{
    return hold(state, stage, error) && load(stage, error);
}

bool stage_discard(const char *state, struct error *error)
{
    AUTO_CLOSE int lock = take_lock(state, error);
    AUTO_FREE char *folder = path_join(state, "stage");
    AUTO_FREE char *kept = path_join(state, "discarded");
    return lock >= 0 && ((tree_remove(AT_FDCWD, kept) && rename(folder, kept) == 0) ||
                         fail_errno(error, "cannot move %s to %s", folder, kept));
}

bool stage_remove(const struct stage *stage, struct error *error)
{
    AUTO_FREE char *about = path_join(stage->folder, "about");
    return ((unlink(about) == 0 || errno == ENOENT) && tree_remove(AT_FDCWD, stage->folder)) ||
           fail_errno(error, "cannot remove %s", stage->folder);
}

void stage_restamp(struct stage *stage, const char *path)
{
    AUTO_PLACE(place);
    AUTO_FREE char *stamp = areas_find(&stage->real, path, &place) ? record_stamp(&place) : NULL;
    if (stamp)
        json_object_set_new_nocheck(stage->baseline, path, json_string(stamp));
    else
        json_object_del(stage->baseline, path);
}

bool stage_save_baseline(const struct stage *stage, struct error *error)
{
    AUTO_LIST stamps = {0};
    const char *path;
    json_t *stamp;
    json_object_foreach (stage->baseline, path, stamp) {
        list_add(&stamps, path);
        list_add(&stamps, json_string_value(stamp));
    }
    AUTO_FREE char *file = path_join(stage->folder, "baseline");
    return record_save(file, &stamps, error);
}

static bool add_stamp(void *stamps, const struct walk_entry *entry)
{
    struct place place = entry->place;
    if (!place_look(&place))
        return false;
    list_add(stamps, entry->path);
    list_adopt(stamps, record_stamp(&place));
    return true;
}

/* What is staged in the homes stays. */
static bool clear(const struct stage *stage, struct error *error)
{
    AUTO_LIST names = {0};
    place_names(&(struct place){AT_FDCWD, stage->folder}, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(stage->folder, names.items[i]);
        if (!(stage->baseline && strstr(names.items[i], "-home-")) && !tree_remove(AT_FDCWD, path))
            return fail_errno(error, "cannot remove %s", path);
    }
    return true;
}

static bool restamp_if_applied(void *stage, const struct walk_entry *entry)
{
    if (!S_ISDIR(entry->place.status.st_mode) && stage_agrees(stage, entry->path))
        stage_restamp(stage, entry->path);
    return true;
}

/* An apply that was interrupted has not noted what it did, which would later pass for the person's own change. */
static bool note_applied(struct stage *stage, struct error *error)
{
    const char *path;
    json_t *stamp;
    void *next;
    AUTO_FREE char *mark = path_join(stage->folder, STAGE_APPLYING);
    if (access(mark, F_OK) < 0)
        return true;
    json_object_foreach_safe (stage->baseline, next, path, stamp) {
        AUTO_PLACE(place);
        if (!areas_find(&stage->real, path, &place) && stage_agrees(stage, path))
            json_object_del(stage->baseline, path);
    }
    for (int area = 0; area < AREA_COUNT && stage->real.paths[area]; area++)
        place_walk(&(struct place){stage->uppers[area], "."}, area == AREA_GIT ? ".git" : "",
                   &(struct walk){restamp_if_applied, .context = stage});
    return stage_save_baseline(stage, error) && (unlink(mark) == 0 || fail_errno(error, "cannot remove %s", mark));
}

static bool create(struct stage *stage, const char *workspace, struct error *error)
{
    if (!clear(stage, error))
        return false;
    forget(stage);
    if (!open_areas(stage, workspace, error))
        return false;
    AUTO_LIST stamps = {0};
    for (int area = 0; area < AREA_COUNT && stage->real.paths[area]; area++)
        place_walk(&(struct place){stage->real.roots[area], "."}, area == AREA_GIT ? ".git" : "",
                   &(struct walk){add_stamp, .context = &stamps});
    AUTO_FREE char *file = path_join(stage->folder, "baseline");
    return record_save(file, &stamps, error);
}

bool stage_begin(const char *state, const char *workspace, const struct manifest *manifest, struct stage *stage,
                 struct error *error)
{
    CLEANUP(staged_list_free) struct staged_list changes = {0};
    if (path_within(state, workspace))
        return fail(error, "--stage needs a state folder outside the workspace, and %s is inside it", state);
    if (!hold(state, stage, error) ||
        (stage_exists(state) && !(load(stage, error) && stage_compare(stage, &changes, error))))
        return false;
    if (changes.count && !text_equal(stage->workspace, workspace))
        return fail(error, "the state folder holds a stage of %s: apply or discard it first", stage->workspace);
    if (changes.count)
        say("going on with %zu staged changes; `sharness-ai changes` shows them", changes.count);
    if (!(changes.count ? note_applied(stage, error) : create(stage, workspace, error)))
        return false;
    AUTO_BUFFER canonical = {0};
    AUTO_LIST about = {0};
    AUTO_FREE char *file = path_join(stage->folder, "about");
    if (!document_canonical(manifest->json, &canonical, error))
        return false;
    list_add(&about, workspace);
    list_add(&about, buffer_text(&canonical));
    return record_save(file, &about, error);
}

int stage_mount(const struct stage *stage, const char *name, int lower, const struct account *account,
                struct error *error)
{
    int tree = overlay_mount(stage->folder, name, lower, account, false, error);
    if (tree < 0)
        error_prefix(error, "--stage needs an overlay (Linux 5.19), a workspace with no mount inside it, and a state "
                            "folder on a local file system with extended attributes");
    return tree;
}
