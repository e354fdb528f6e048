/* The order of a round. After a crash at any step, git finds all that the person's refs and index name. */
#include "workspace/sync/flow.h"

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/lock.h"
#include "workspace/git/refs.h"
#include "workspace/git/settings.h"

#include <string.h>

static bool is_head(const char *name)
{
    return text_equal(name + git_worktree_length(name), "HEAD");
}

static void forget(struct round *round, const char *prefix)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (round->repository->agreed, next, key, value)
        if (text_starts(key + 1, prefix))
            json_object_del(round->repository->agreed, key);
}

/*
 * Inside, a working tree outside the workspace looks as if it were gone, and `git gc` would prune it. So the removal
 * of a worktree's folder comes out only if the tree lay in the workspace and has gone too.
 */
static void settle_removed_worktrees(struct round *round)
{
    AUTO_FREE char *folder = round_path(round, REAL, "worktrees");
    AUTO_LIST names = {0};
    disk_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *prefix = text_format("worktrees/%s/", names.items[i]);
        AUTO_FREE char *name = text_format("%sgitdir", prefix);
        if (!round_agreed(round, OWN, name) || disk_has(round->repository->folders[OWN], name))
            continue;
        AUTO_FREE char *top = flow_top_of(round, name);
        AUTO_FREE char *real = path_join(folder, names.items[i]);
        if (top && path_within(top, round->sync->workspace) && !disk_has(top, ".git")) {
            undo_note_removal(round->sync->undo, real);
            disk_remove(real);
            disk_prune(real, round->repository->folders[REAL]);
        }
        forget(round, prefix);
    }
}

/* A branch that moved without its index would make the person's next commit undo the session's. */
static bool awaits_index(struct round *round)
{
    AUTO_FREE char *path = round_path(round, REAL, "index");
    AUTO_LOCK(lock);
    return json_object_size(round->outgoing) && round_has_changed(round, OWN, "index") && !lock_take(path, &lock) &&
           !round_postpone(round, "index", NULL);
}

static void read_format(struct round *round)
{
    struct object_route *route = &round->route;
    settings_read_format(round->repository->folders[REAL], &route->to);
    const json_t *shallow = json_object_get(round->outgoing, "shallow");
    AUTO_FREE char *real = round_path(round, REAL, "shallow");
    AUTO_FREE char *copy = git_scratch("shallow");
    if (json_is_string(shallow) ? disk_write(copy, json_string_value(shallow), json_string_length(shallow), 0600)
                                : !shallow && disk_copy(real, copy))
        route->to.shallow = TAKE(copy);
    route->from.shallow = route->to.shallow;
    route->from.is_sha256 = route->to.is_sha256;
    route->from.is_partial = route->to.is_partial;
}

static void import_objects(struct round *round)
{
    struct repository *repository = round->repository;
    struct error error;
    if (!objects_import(&round->route, repository->imported, &error) ||
        !objects_import_lfs(repository->folders[OWN], repository->folders[REAL], repository->imported, &error))
        round_postpone(round, "objects", error.text);
}

static void note_checkouts(const struct round *round)
{
    for (size_t i = 0; i < round->names.count; i++) {
        const char *name = round->names.items[i], *value = is_head(name) ? member_text(round->now[REAL], name) : NULL;
        if (value && round_agreed(round, REAL, name) &&
            (round_has_changed(round, REAL, name) ||
             (ref_target(value) && round_has_changed(round, REAL, ref_target(value))))) {
            undo_note_checkout(round->sync->undo, round->repository->folders[REAL], name, value);
            round->sync->has_new_checkout = true;
        }
    }
}

static void exchange(struct round *round, const struct list *changed)
{
    note_checkouts(round);
    flow_gather(round);
    for (size_t i = 0; i < changed->count; i++)
        if (git_kind_of(changed->items[i]) == GIT_CONFIG)
            flow_config(round, changed->items[i], NULL);
    read_format(round);
    import_objects(round);
    if (awaits_index(round))
        return;
    flow_check_objects(round);
    /* Removals first, since a new ref may need an old one's name as its folder. */
    for (int removes = 1; removes >= 0; removes--)
        for (size_t i = 0; i < changed->count; i++) {
            const char *name = changed->items[i];
            bool is_removed = !json_object_get(round->now[REAL], name) || !json_object_get(round->now[OWN], name);
            is_removed = is_removed && round_agreed(round, REAL, name);
            if (git_kind_of(name) == GIT_REF && !is_head(name) && is_removed == removes)
                flow_ref(round, name);
        }
    for (int removes = 1; removes >= 0; removes--)
        for (size_t i = 0; i < changed->count; i++) {
            const char *name = changed->items[i];
            enum git_kind kind = git_kind_of(name);
            bool is_removed = !json_object_get(round->now[REAL], name) || !json_object_get(round->now[OWN], name);
            is_removed = is_removed && round_agreed(round, REAL, name);
            if (kind != GIT_REF && kind != GIT_INDEX && kind != GIT_CONFIG && is_removed == removes)
                flow_file(round, name);
        }
    for (size_t i = 0; i < round->names.count; i++)
        if (text_ends(round->names.items[i], "index") && git_kind_of(round->names.items[i]) == GIT_INDEX)
            flow_index(round, round->names.items[i]);
    for (size_t i = 0; i < changed->count; i++)
        if (is_head(changed->items[i]))
            flow_ref(round, changed->items[i]);
    flow_exclude_hidden(round);
}

/* Many refs come in faster as the one file that holds them. */
static void copy_packed_refs(struct round *round)
{
    AUTO_FREE char *real = round_path(round, REAL, "packed-refs");
    AUTO_FREE char *own = round_path(round, OWN, "packed-refs");
    AUTO(json_t) *refs = map_new();
    if (disk_has(round->repository->folders[OWN], "HEAD") || !disk_copy(real, own) ||
        !refs_add_packed(round->repository->folders[OWN], refs))
        return;
    round->now[REAL] = round->now[OWN] = refs;
    for (void *at = json_object_iter(refs); at; at = json_object_iter_next(refs, at))
        round_agree(round, json_object_iter_key(at));
    round->now[REAL] = round->now[OWN] = NULL;
}

bool flow_once(struct sync *sync, struct repository *repository)
{
    CLEANUP(round_close) struct round round = {sync, repository};
    if (!json_object_size(repository->agreed) && !repository->is_orphan)
        copy_packed_refs(&round);
    settle_removed_worktrees(&round);
    if (!round_open(&round))
        return round_postpone(&round, "", NULL);
    AUTO_LIST changed = {0};
    for (size_t i = 0; i < round.names.count; i++)
        if (round_has_changed(&round, OWN, round.names.items[i]) ||
            round_has_changed(&round, REAL, round.names.items[i]))
            list_add(&changed, round.names.items[i]);
    unsigned mishaps = git_mishaps();
    exchange(&round, &changed);
    round.is_unfinished |= git_mishaps() != mishaps;
    locks_settle();
    undo_save_notes(sync->undo);
    AUTO_FREE char *path = path_join(repository->base, "agreed");
    if (round.has_news && !map_save(path, repository->agreed))
        round_postpone(&round, "", NULL);
    repository->is_new &= round.is_unfinished;
    return !round.is_unfinished;
}

static void name_operation(struct round *round, const char *operation)
{
    AUTO_FREE char *path = round_path(round, REAL, operation);
    AUTO_FREE char *kept = flow_keep_autostash(round, operation);
    sync_tell_at_exit(round->sync, "stayed", path,
                      "holds an unfinished operation that could run a program, and was dropped with the session%s%s",
                      kept ? "; its uncommitted work is kept for `git stash apply` as " : "", kept ? kept : "");
}

void flow_name_leftovers(struct sync *sync, struct repository *repository)
{
    CLEANUP(round_close) struct round round = {sync, repository};
    if (!round_open(&round))
        return;
    for (size_t i = 0; i < round.names.count; i++) {
        const char *name = round.names.items[i];
        enum git_kind kind = git_kind_of(name);
        AUTO_FREE char *path = round_path(&round, REAL, name);
        AUTO_FREE char *operation = text_slice(name, git_operation_length(name));
        if (*operation && !list_has(&round.blocked, operation) && round_has_changed(&round, OWN, name) &&
            json_object_get(round.now[OWN], name)) {
            list_add(&round.blocked, operation);
            name_operation(&round, operation);
        }
        AUTO_LIST keys = {0};
        if (kind == GIT_CONFIG)
            flow_config(&round, name, &keys);
        AUTO_FREE char *joined = list_join(&keys, ", ");
        if (keys.count)
            sync_tell_at_exit(sync, "stayed", path, "was not given these settings of the session's: %s", joined);
        if (!*operation && kind != GIT_CONFIG && kind != GIT_SCRATCH && round_has_changed(&round, OWN, name) &&
            json_object_get(round.now[OWN], name))
            sync_tell_at_exit(sync, "stayed", path, "was changed in the session only");
    }
}
