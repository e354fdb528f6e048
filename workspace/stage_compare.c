/* Reads an overlay's upper folder as a list of changes. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/record.h"
#include "workspace/stage.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

struct comparison {
    const struct stage *stage;
    struct staged_list deletions, others;
    struct error *error;
};

bool stage_find(const struct stage *stage, const char *path, struct place *place)
{
    int area = areas_split(&stage->real, path, &path);
    return place_find(stage->uppers[area], path, place) && place->status.st_mode;
}

void staged_list_free(struct staged_list *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        free(changes->items[i].path);
    free(changes->items);
    *changes = (struct staged_list){0};
}

static void append(struct staged_list *list, struct staged change)
{
    list->items = array_grow(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = change;
}

static bool person_changed(const struct stage *stage, const char *path, const struct place *real)
{
    const char *before = json_string_value(json_object_get(stage->baseline, path));
    AUTO_FREE char *now = real->status.st_mode ? record_stamp(real) : NULL;
    return now ? !text_equal(before, now) : before != NULL;
}

bool stage_would_overwrite(const struct stage *stage, const char *path)
{
    AUTO_PLACE(real);
    return areas_find(&stage->real, path, &real) && !S_ISDIR(real.status.st_mode) && person_changed(stage, path, &real);
}

static bool same_content(const struct place *left, const struct place *right)
{
    AUTO_CLOSE int one = place_open(left, O_RDONLY);
    AUTO_CLOSE int other = place_open(right, O_RDONLY);
    return one >= 0 && fd_starts_with(other, one);
}

static bool is_same(const struct stage *stage, const struct place *staged, const struct place *real)
{
    mode_t mode = staged->status.st_mode, differing = mode ^ real->status.st_mode;
    if (S_ISLNK(mode)) {
        AUTO_FREE char *one = place_read_link(staged);
        AUTO_FREE char *other = place_read_link(real);
        return text_equal(one, other);
    }
    if (stage->manifest->has[ROLE_FS] && !stage->manifest->fs.exec_bits && !(real->status.st_mode & 0111))
        differing &= ~(mode_t)0111;
    return S_ISREG(mode) && !(differing & (S_IFMT | ACCESSPERMS)) && staged->status.st_size == real->status.st_size &&
           same_content(staged, real);
}

bool stage_agrees(const struct stage *stage, const char *path)
{
    AUTO_PLACE(staged);
    AUTO_PLACE(real);
    bool is_staged = stage_find(stage, path, &staged) && !S_ISCHR(staged.status.st_mode);
    if (!areas_find(&stage->real, path, &real))
        return !is_staged;
    return is_staged &&
           (S_ISDIR(staged.status.st_mode) ? S_ISDIR(real.status.st_mode) : is_same(stage, &staged, &real));
}

/* -1 unless the place is a folder. */
static int enter(const struct place *place)
{
    return openat(place->folder, place->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static struct place look_up(int folder, const char *name)
{
    struct place place = {folder, name};
    return place_look(&place) ? place : (struct place){-1, name};
}

/* NOLINTNEXTLINE(misc-no-recursion): the limit on a path's length bounds the depth */
static bool delete_tree(struct comparison *work, const char *path, struct place real)
{
    AUTO_LIST names = {0};
    if (!real.status.st_mode || strlen(path) >= PATH_MAX)
        return true;
    if (S_ISDIR(real.status.st_mode) && !place_names(&real, &names))
        return fail_errno(work->error, "cannot list %s", path);
    AUTO_CLOSE int folder = enter(&real);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!delete_tree(work, child, look_up(folder, names.items[i])))
            return false;
    }
    append(&work->deletions, (struct staged){text_copy(path), STAGED_DELETED, real.status.st_mode,
                                             person_changed(work->stage, path, &real)});
    return true;
}

bool stage_is_opaque(const struct place *place)
{
    AUTO_CLOSE int fd = openat(place->folder, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char value;
    return fgetxattr(fd, OVERLAY_OPAQUE, &value, 1) == 1 && value == 'y';
}

static bool compare_entry(struct comparison *work, const char *path, struct place staged, struct place real)
{
    if (strlen(path) >= PATH_MAX)
        return fail(work->error, "a staged path is longer than %d bytes: %s", PATH_MAX, path);
    mode_t mode = staged.status.st_mode;
    if (!mode)
        return fail(work->error, "cannot read the staged %s", path);
    /* A whiteout. A pipe or a socket is never applied, but what it replaced has gone too. */
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return delete_tree(work, path, real);
    bool exists = real.status.st_mode != 0;
    bool changes_kind = exists && S_ISDIR(mode) != S_ISDIR(real.status.st_mode);
    if (changes_kind && !delete_tree(work, path, real))
        return false;
    if (exists && !changes_kind && (S_ISDIR(mode) || is_same(work->stage, &staged, &real)))
        return true;
    /* A name of another kind that is gone was deleted by an apply that then stopped. */
    bool was_folder = text_equal(json_string_value(json_object_get(work->stage->baseline, path)), "folder");
    bool conflicts = (exists || (!S_ISDIR(mode) && !was_folder)) && person_changed(work->stage, path, &real);
    append(&work->others,
           (struct staged){text_copy(path), exists && !changes_kind ? STAGED_MODIFIED : STAGED_ADDED, mode, conflicts});
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
static bool compare_folder(struct comparison *work, const char *path, struct place staged, struct place real,
                           bool opaque)
{
    AUTO_LIST names = {0};
    AUTO_LIST real_names = {0};
    AUTO_CLOSE int staged_folder = enter(&staged);
    if (staged_folder < 0 || !place_names(&staged, &names))
        return fail_errno(work->error, "cannot list the staged %s", path);
    opaque = opaque || stage_is_opaque(&staged);
    AUTO_CLOSE int real_folder = enter(&real);
    if (S_ISDIR(real.status.st_mode) && (real_folder < 0 || (opaque && !place_names(&real, &real_names))))
        return fail_errno(work->error, "cannot list %s", path);
    for (size_t i = 0; i < real_names.count; i++) {
        AUTO_FREE char *child = path_join(path, real_names.items[i]);
        if (!look_up(staged_folder, real_names.items[i]).status.st_mode &&
            !delete_tree(work, child, look_up(real_folder, real_names.items[i])))
            return false;
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        staged = look_up(staged_folder, names.items[i]);
        real = look_up(real_folder, names.items[i]);
        if (!compare_entry(work, child, staged, real) ||
            (S_ISDIR(staged.status.st_mode) && !compare_folder(work, child, staged, real, opaque)))
            return false;
    }
    return true;
}

bool stage_compare(const struct stage *stage, struct staged_list *changes, struct error *error)
{
    struct comparison work = {.stage = stage, .error = error};
    /* It holds two descriptors for each level. */
    process_raise_descriptor_limit();
    bool compared = true;
    for (int area = 0; compared && area < AREA_COUNT && stage->real.paths[area]; area++)
        compared = compare_folder(&work, area == AREA_GIT ? GIT_AREA_PREFIX : "", look_up(stage->uppers[area], "."),
                                  look_up(stage->real.roots[area], "."), false);
    *changes = work.deletions;
    for (size_t i = 0; i < work.others.count; i++)
        append(changes, work.others.items[i]);
    free(work.others.items);
    return compared;
}
