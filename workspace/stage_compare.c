/* Reads an overlay's upper folder as a list of changes. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/record.h"
#include "workspace/stage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

struct comparison {
    const struct stage *stage;
    struct staged_list deletions, others;
    struct error *error;
};

bool stage_find(const struct stage *stage, const char *path, struct place *place)
{
    int area = survey_area(&stage->real, path, &path);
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
    return survey_find(&stage->real, path, &real) && !S_ISDIR(real.status.st_mode) &&
           person_changed(stage, path, &real);
}

static bool same_content(const struct place *left, const struct place *right)
{
    AUTO_CLOSE int one = place_open(left, O_RDONLY);
    AUTO_CLOSE int other = place_open(right, O_RDONLY);
    char first[32 * KIB], second[sizeof first];
    for (ssize_t got; (got = read(one, first, sizeof first));)
        if (got < 0 || !fd_read_exact(other, second, (size_t)got) || memcmp(first, second, (size_t)got) != 0)
            return false;
    return true;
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

/* NOLINTNEXTLINE(misc-no-recursion): the limit on a path's length bounds the depth */
static bool delete_tree(struct comparison *work, const char *path)
{
    AUTO_PLACE(real);
    AUTO_LIST names = {0};
    if (!survey_find(&work->stage->real, path, &real))
        return true;
    if (S_ISDIR(real.status.st_mode) && !place_names(&real, &names))
        return fail_errno(work->error, "cannot list %s", path);
    struct staged change = {NULL, STAGED_DELETED, real.status.st_mode, person_changed(work->stage, path, &real)};
    place_close(&real);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!delete_tree(work, child))
            return false;
    }
    change.path = text_copy(path);
    append(&work->deletions, change);
    return true;
}

static bool is_opaque(const struct place *place)
{
    AUTO_CLOSE int fd = openat(place->folder, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char value;
    return fgetxattr(fd, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

static bool compare_entry(struct comparison *work, const char *path, bool *is_folder)
{
    AUTO_PLACE(staged);
    AUTO_PLACE(real);
    if (!stage_find(work->stage, path, &staged))
        return fail_errno(work->error, "cannot read the staged %s", path);
    mode_t mode = staged.status.st_mode;
    *is_folder = S_ISDIR(mode);
    /* A whiteout. A pipe or a socket is never applied, but what it replaced has gone too. */
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return delete_tree(work, path);
    bool exists = survey_find(&work->stage->real, path, &real);
    bool changes_kind = exists && S_ISDIR(mode) != S_ISDIR(real.status.st_mode);
    if (changes_kind && !delete_tree(work, path))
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

/* An opaque folder was removed and made again: it replaces all that the real one holds, at every depth. */
/* NOLINTNEXTLINE(misc-no-recursion): as above */
static bool compare_folder(struct comparison *work, const char *path, bool opaque)
{
    AUTO_PLACE(place);
    AUTO_LIST names = {0};
    AUTO_LIST real_names = {0};
    if (!stage_find(work->stage, path, &place) || !place_names(&place, &names))
        return fail_errno(work->error, "cannot list the staged %s", path);
    opaque = opaque || is_opaque(&place);
    if (opaque && survey_find(&work->stage->real, path, &place) && S_ISDIR(place.status.st_mode) &&
        !place_names(&place, &real_names))
        return fail_errno(work->error, "cannot list %s", path);
    for (size_t i = 0; i < real_names.count; i++) {
        AUTO_FREE char *child = path_join(path, real_names.items[i]);
        if (!stage_find(work->stage, child, &place) && !delete_tree(work, child))
            return false;
    }
    place_close(&place);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        bool is_folder;
        if (!compare_entry(work, child, &is_folder) || (is_folder && !compare_folder(work, child, opaque)))
            return false;
    }
    return true;
}

bool stage_compare(const struct stage *stage, struct staged_list *changes, struct error *error)
{
    struct comparison work = {.stage = stage, .error = error};
    bool compared = compare_folder(&work, "", false) && (!stage->git_folder || compare_folder(&work, ".git/", false));
    *changes = work.deletions;
    for (size_t i = 0; i < work.others.count; i++)
        append(changes, work.others.items[i]);
    free(work.others.items);
    return compared;
}
