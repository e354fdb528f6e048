#include "workspace/mounter.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/record.h"

#include <fcntl.h>

/* A role on its own keeps no records. */
static const char *records_folder(const struct mounter *mounter)
{
    const struct session_info *session = mounter->mounts->session;
    return session->has_launcher ? session->state : NULL;
}

void mounter_open(struct mounter *mounter)
{
    mounter->first = must(json_object());
    mounter->later = must(json_object());
    mounter->forbidden = must(json_object());
    record_load_hidden(records_folder(mounter), &mounter->once_hidden);
    mounter->saved_hidden = mounter->once_hidden.count;
}

void mounter_close(struct mounter *mounter)
{
    json_decref(mounter->first);
    json_decref(mounter->later);
    json_decref(mounter->forbidden);
    list_free(&mounter->once_hidden);
}

static bool tell(struct mounter *mounter, const char *kind, const char *path, const char *sentence, bool at_exit)
{
    size_t *count = text_equal(kind, "moved") ? &mounter->move_count : &mounter->report_count;
    if (!at_exit && ++*count == MOST_REPORTS + 1)
        say("after %d findings like the last, further ones are not reported", MOST_REPORTS);
    if (!at_exit && *count > MOST_REPORTS)
        return true;
    AUTO_FREE char *message = text_format("%s %s", path, sentence);
    mounter->report(mounter->context, json_pack("{s:o, s:o, s:s, s:b}", "message", json_text(message), "path",
                                                json_text(path), "kind", kind, "at_exit", at_exit));
    return true;
}

static bool cover(struct mounter *mounter, const char *path, enum mark mark, struct error *error)
{
    bool is_first = !mounter->has_settled || json_object_get(mounter->first, path);
    json_t *known = is_first ? mounter->first : mounter->later;
    /* It fails when the look has ended, and the whole count is known. */
    if (!json_object_get(known, path) &&
        json_object_size(mounter->first) + json_object_size(mounter->later) >= LIMIT_COVERS) {
        mounter->is_overfull = true;
        return true;
    }
    if (!json_object_get(known, path))
        json_object_set_new_nocheck(known, path, json_integer(mark));
    const char *inner;
    int area = areas_split(&mounter->mounts->areas, path, &inner);
    bool is_placed = false;
    /* A path that has gone, or changed its kind meanwhile, is announced again when something takes its name. */
    if (!covers_place(&mounter->mounts->covers, area, inner, mark, &is_placed) && errno != ENOENT && errno != ENOTDIR &&
        errno != ELOOP)
        return fail_errno(error, "cannot cover %s", path);
    if (!is_placed)
        return true;
    if (mark == MARK_HIDDEN)
        list_add_once(&mounter->once_hidden, path);
    if (mounter->has_settled)
        tell(mounter, "covered", path, is_first ? "was replaced, and is covered again" : "is new, and is now covered",
             false);
    else if (mark == MARK_UNREADABLE)
        say("%s is hidden though git tracks it, so `git add -A` will fail on it in the session", path);
    return true;
}

static bool lift(struct mounter *mounter, const char *path)
{
    if (json_object_del(mounter->later, path) < 0)
        return true;
    const char *inner;
    int area = areas_split(&mounter->mounts->areas, path, &inner);
    if (covers_lift(&mounter->mounts->covers, area, inner))
        tell(mounter, "tracked", path, "is no longer hidden, because git tracks it", false);
    return true;
}

static bool move_away(struct mounter *mounter, const char *path, struct error *error)
{
    /* Through the host's own mount: on an idmapped one, only the guests' account can change anything. */
    const char *inner;
    const struct areas *areas = &mounter->mounts->areas;
    AUTO_CLOSE int root = open(areas->paths[areas_split(areas, path, &inner)], O_PATH | O_CLOEXEC);
    AUTO_PLACE(place);
    if (!place_find(root, inner, &place) || !place.status.st_mode)
        return true;
    AUTO_FREE char *kept = record_move_away(records_folder(mounter), &place, error);
    if (!kept)
        return fail_within(error, "%s would redirect git's config and hooks, and must be removed before you run git",
                           path);
    AUTO_FREE char *sentence = text_format("would have redirected git's config and hooks; it was moved to %s", kept);
    return tell(mounter, "moved", path, sentence, false);
}

static bool forbid(struct mounter *mounter, const char *path, struct error *error)
{
    bool redirects = false;
    for (const char *const *name = record_redirects; *name; name++)
        redirects |= path_in_git(path) && text_equal(path_name(path), *name);
    if (!redirects || mounter->has_settled || mounter->mounts->session->is_staged ||
        json_object_size(mounter->forbidden) >= LIMIT_ADDITIONS)
        return fail(error, "the workspace's watcher may not have %s moved", path);
    json_object_set_new_nocheck(mounter->forbidden, path, json_true());
    return true;
}

bool mounter_clear_forbidden(struct mounter *mounter, struct error *error)
{
    bool is_clear = true;
    const char *path;
    json_t *unused;
    json_object_foreach (mounter->forbidden, path, unused) {
        struct error failure;
        if (!move_away(mounter, path, &failure))
            is_clear = fail(error, "%s", failure.text);
    }
    return is_clear;
}

bool mounter_restore_covers(struct mounter *mounter, struct error *error)
{
    const char *path;
    json_t *mark;
    json_object_foreach (mounter->first, path, mark)
        if (!cover(mounter, path, (enum mark)json_integer_value(mark), error))
            return false;
    return true;
}

static bool add(struct mounter *mounter, struct list *globs, const char *glob, struct error *error)
{
    if (mounter->has_settled || ++mounter->addition_count > LIMIT_ADDITIONS)
        return fail(error, "the workspace adds to fs.protect and fs.hide too late, or more than %d times",
                    LIMIT_ADDITIONS);
    list_add(globs, glob);
    return true;
}

static bool settle(struct mounter *mounter, const char *count, struct error *error)
{
    if (mounter->is_overfull)
        return fail(error, "fs.protect and fs.hide match %.20s paths and the limit is %d: name their folders instead",
                    count, LIMIT_COVERS);
    mounter->has_settled = true;
    if (mounter->saved_hidden == mounter->once_hidden.count)
        return true;
    mounter->saved_hidden = mounter->once_hidden.count;
    return record_save_hidden(records_folder(mounter), &mounter->once_hidden, error);
}

/* The orders whose text is a path. */
static bool obey_for_path(struct mounter *mounter, enum order order, const char *path, struct error *error)
{
    const char *inner;
    areas_split(&mounter->mounts->areas, path, &inner);
    if (!beneath_is_valid(inner))
        return fail(error, "the workspace's watcher named %s, which is no path in the workspace", path);
    if ((order == ORDER_TELL_APPEARED || order == ORDER_TELL_CREATED) && json_object_get(mounter->forbidden, path))
        return move_away(mounter, path, error);
    switch (order) {
    case ORDER_COVER_UNREADABLE:
        return cover(mounter, path, MARK_UNREADABLE, error);
    case ORDER_COVER_HIDDEN:
        return cover(mounter, path, MARK_HIDDEN, error);
    case ORDER_COVER_PROTECTED:
        return cover(mounter, path, MARK_PROTECTED, error);
    case ORDER_LIFT:
        return lift(mounter, path);
    case ORDER_FORBID:
        return forbid(mounter, path, error);
    case ORDER_TELL_TRACKED:
        say("%s is not hidden, because git tracks it", path);
        return true;
    case ORDER_TELL_APPEARED:
        return tell(mounter, "appeared", path, "is a protected path and has just been created", false);
    case ORDER_TELL_CREATED:
        return tell(mounter, "appeared", path,
                    "is a protected path and was created during the session: read it before your tools run it", true);
    case ORDER_TELL_CHANGED:
        return tell(mounter, "changed", path, "was changed; it was not hidden, because git tracks it", true);
    default:
        return fail(error, "the workspace's watcher gave an unknown order");
    }
}

bool mounter_obey(struct mounter *mounter, enum order order, const char *text, struct error *error)
{
    struct path_lists *additions = &mounter->mounts->session->mounts.additions;
    switch (order) {
    case ORDER_ADD_PROTECT:
        return add(mounter, &additions->protect, text, error);
    case ORDER_ADD_HIDE:
        return add(mounter, &additions->hide, text, error);
    case ORDER_ADD_EXEMPT:
        return add(mounter, &additions->exempt, text, error);
    case ORDER_TELL_BLIND:
        say("inotify's limits (fs.inotify.max_user_*) are reached, so changes to covered paths are noticed a second "
            "late");
        return true;
    case ORDER_UNCONFINED:
        return fail(error, "the workspace's watcher cannot be confined: %s", text);
    case ORDER_SETTLED:
        return settle(mounter, text, error);
    case ORDER_BUSY:
    case ORDER_DONE:
        return true;
    default:
        return obey_for_path(mounter, order, text, error);
    }
}
