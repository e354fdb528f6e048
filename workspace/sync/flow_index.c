/* The index, which is compared entry by entry: an editor refreshes it all day and changes none. */
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/index.h"
#include "workspace/git/lock.h"
#include "workspace/sync/flow.h"

#include <string.h>

/* What the session cannot see is marked so that its git neither stages nor touches it. */
struct mask {
    char *top;
    const char *subfolder;    /* or NULL */
    json_t *hidden, *earlier; /* paths, as sets; the second as it was when the index was last masked */
    char *digest;             /* the first, each path after two slashes; NULL if nothing is masked */
};

static void mask_free(struct mask *mask)
{
    free(mask->top);
    json_decref(mask->hidden);
    json_decref(mask->earlier);
    free(mask->digest);
}

static void mask_add(struct mask *mask, json_t *paths, struct buffer *joined)
{
    for (void *at = json_object_iter(paths); at; at = json_object_iter_next(paths, at)) {
        const char *path = json_object_iter_key(at),
                   *inner = path_within(path, mask->top) ? path + strlen(mask->top) : "";
        if (*inner && buffer_printf(joined, "/%s", inner))
            map_set(mask->hidden, inner + 1, "");
    }
}

static void mask_open(const struct round *round, const char *name, const char *earlier, struct mask *mask)
{
    const struct sync *sync = round->sync;
    mask->earlier = map_new();
    for (const char *at = earlier, *end; at && *at; at = end) {
        end = strstr(at += strlen("//"), "//") ? strstr(at, "//") : at + strlen(at);
        json_object_setn_new_nocheck(mask->earlier, at, (size_t)(end - at), json_true());
    }
    if (!(mask->top = flow_top_of(round, name)))
        return;
    if (path_within(sync->workspace, mask->top))
        mask->subfolder = sync->subfolder;
    AUTO_BUFFER joined = {0};
    mask->hidden = map_new();
    mask_add(mask, sync->hidden, &joined);
    mask_add(mask, sync->masked, &joined);
    if (mask->subfolder || joined.length)
        mask->digest = text_copy(buffer_text(&joined));
}

static bool is_outside(const struct mask *mask, const char *path)
{
    return mask->subfolder && !path_within(path, mask->subfolder);
}

/* Returns whether it marked any entry. */
static bool mask_apply(const struct mask *mask, struct index *index)
{
    unsigned all = 0;
    for (size_t i = 0; mask->digest && i < index->count; i++) {
        struct index_entry *entry = &index->entries[i];
        unsigned flag = entry->stage                            ? 0
                        : is_outside(mask, entry->path)         ? INDEX_SKIP_WORKTREE
                        : set_covers(mask->hidden, entry->path) ? INDEX_ASSUME_VALID
                                                                : 0;
        entry->flags |= flag;
        all |= flag;
    }
    return all;
}

/* `outside` gets the paths outside the workspace whose entries have changed, and `unseen` the masked ones inside. */
static void mask_lift(const struct mask *mask, const struct index *base, struct index *index, struct list *outside,
                      struct list *unseen)
{
    for (size_t i = 0; (mask->subfolder || json_object_size(mask->earlier)) && i < index->count; i++) {
        struct index_entry *entry = &index->entries[i];
        if (!is_outside(mask, entry->path) && !set_covers(mask->earlier, entry->path))
            continue;
        const struct index_entry *before = index_find(base, entry->path);
        entry->flags = before ? before->flags : 0;
        if (before && index_entry_equal(before, entry))
            memcpy(entry->stat, before->stat, sizeof entry->stat);
        else
            list_add(is_outside(mask, entry->path) ? outside : unseen, entry->path);
    }
    for (size_t i = 0; mask->subfolder && i < base->count; i++)
        if (is_outside(mask, base->entries[i].path) && !index_find(index, base->entries[i].path))
            list_add(outside, base->entries[i].path);
}

struct exchange {
    struct list outside, unseen; /* see mask_lift */
    struct round *round;
    const char *name;
    struct mask mask;
    char *mask_key; /* in `agreed` */
    bool is_remasked;
    char *paths[SIDE_COUNT], *base_path;
    struct index base, indexes[SIDE_COUNT];
};

static void exchange_free(struct exchange *exchange)
{
    mask_free(&exchange->mask);
    list_free(&exchange->outside);
    list_free(&exchange->unseen);
    free(exchange->mask_key);
    free(exchange->base_path);
    index_free(&exchange->base);
    for (enum side side = REAL; side < SIDE_COUNT; side++) {
        free(exchange->paths[side]);
        index_free(&exchange->indexes[side]);
    }
}

static bool load(const struct exchange *exchange, enum side side, const char *path, struct index *index,
                 struct error *error)
{
    AUTO_FREE char *folder = path_parent(exchange->paths[side]);
    return index_load(path, folder, side == OWN ? &exchange->round->route.from : &exchange->round->route.to, index,
                      error);
}

/* NULL for `file` removes the index. */
static bool put(struct exchange *exchange, enum side side, const struct buffer *file, struct timespec time)
{
    struct round *round = exchange->round;
    const char *name = exchange->name, *seen = member_text(round->now[side], name);
    if (side == OWN && round->repository->is_orphan)
        return true;
    AUTO_FREE char *before = seen ? text_copy(seen) : NULL;
    AUTO_LOCK(lock);
    if (!lock_take(exchange->paths[side], &lock))
        return round_postpone(round, name, NULL);
    round_look_again(round, side, name);
    errno = EAGAIN;
    if (!text_same(before, member_text(round->now[side], name)) || (file && file->overflowed) ||
        !lock_commit(&lock, file ? buffer_text(file) : NULL, file ? file->length : 0, &time))
        return round_postpone(round, name, NULL);
    round_look_again(round, side, name);
    return true;
}

static bool put_masked(struct exchange *exchange, struct index *index)
{
    AUTO_BUFFER file = {0};
    mask_apply(&exchange->mask, index);
    index_write(index, exchange->round->route.to.is_sha256, &file);
    return put(exchange, OWN, &file, index->time);
}

static void agree(struct exchange *exchange, const struct buffer *file)
{
    struct round *round = exchange->round;
    if (file && !disk_write(exchange->base_path, buffer_text(file), file->length, 0600))
        return (void)round_postpone(round, exchange->name, NULL);
    map_set(round->repository->agreed, exchange->mask_key, exchange->mask.digest);
    round_agree(round, exchange->name);
}

/* As bytes where it can, so that git keeps its caches. */
static void flow_in(struct exchange *exchange)
{
    struct round *round = exchange->round;
    struct timespec time = disk_status(exchange->paths[REAL]).st_mtim;
    AUTO_BUFFER file = {0};
    struct error error;
    if (!disk_read(exchange->paths[REAL], LIMIT_GIT_INDEX_BYTES, &file)) {
        if (errno == ENOENT && disk_remove(exchange->base_path) && put(exchange, OWN, NULL, time))
            agree(exchange, NULL);
        disk_prune(exchange->paths[OWN], round->repository->folders[OWN]);
        return;
    }
    if (exchange->mask.digest && !exchange->indexes[REAL].count &&
        !load(exchange, REAL, exchange->paths[REAL], &exchange->indexes[REAL], &error))
        return (void)round_postpone(round, exchange->name, error.text);
    if (mask_apply(&exchange->mask, &exchange->indexes[REAL]) ? put_masked(exchange, &exchange->indexes[REAL])
                                                              : put(exchange, OWN, &file, time))
        agree(exchange, &file);
}

/* The person's git looks into each submodule that the index names, wherever that lies. */
static bool check_entries(struct exchange *exchange, const struct index *theirs, const struct index *merged)
{
    struct round *round = exchange->round;
    AUTO_BUFFER revisions = {0};
    struct error error;
    size_t at = 0;
    for (size_t i = 0; i < merged->count; i++) {
        const struct index_entry *entry = &merged->entries[i];
        while (at < theirs->count && strcmp(theirs->entries[at].path, entry->path) < 0)
            at++;
        if (at < theirs->count && index_entry_equal(&theirs->entries[at], entry))
            continue;
        AUTO_FREE char *name = index_object_name(entry, round->route.to.is_sha256);
        AUTO_FREE char *inner = exchange->mask.top ? text_format("%s/%s/.git", exchange->mask.top, entry->path) : NULL;
        if (entry->mode == INDEX_GITLINK && inner)
            strays_suspect(round->sync, inner);
        else if (entry->mode != INDEX_GITLINK && !(entry->flags & INDEX_INTENT_TO_ADD) && !round->route.to.is_partial)
            buffer_printf(&revisions, "%s\n", name);
    }
    if (!revisions.length || objects_are_whole(&round->route.to, &revisions, &error) ||
        round_has_objects(round, &revisions, &error))
        return true;
    sync_tell(round->sync, "stayed", exchange->paths[REAL], "stays in the session, since its objects are not whole: %s",
              error.text);
    return false;
}

static void warn_of_unseen_files(const struct exchange *exchange)
{
    struct sync *sync = exchange->round->sync;
    AUTO_FREE char *some = list_name_some(&exchange->outside);
    if (exchange->outside.count)
        sync_tell(
            sync, "outside", exchange->paths[REAL],
            "now has other versions of files outside the workspace, which were left as they are: %s. `git restore` "
            "brings them up to date, but drops any edit of the person's in them",
            some);
    for (size_t i = 0; exchange->mask.top && i < exchange->unseen.count; i++) {
        AUTO_FREE char *path = path_join(exchange->mask.top, exchange->unseen.items[i]);
        if (json_object_get(sync->hidden, path))
            sync_tell_at_exit(
                sync, "hidden", path,
                "is hidden, and now has another version in git's index: a checkout would overwrite your file");
    }
}

static void flow_out(struct exchange *exchange, bool they_changed)
{
    struct round *round = exchange->round;
    AUTO_INDEX(merged);
    AUTO_LIST clashes = {0};
    AUTO_BUFFER file = {0};
    if (they_changed)
        index_merge(&exchange->base, &exchange->indexes[REAL], &exchange->indexes[OWN], &merged, &clashes);
    struct index *result = they_changed ? &merged : &exchange->indexes[OWN];
    if (!check_entries(exchange, they_changed ? &exchange->indexes[REAL] : &exchange->base, result))
        return;
    index_write(result, round->route.to.is_sha256, &file);
    undo_note_index(round->sync->undo, exchange->paths[REAL]);
    if (!put(exchange, REAL, &file, result->time) ||
        ((they_changed || exchange->is_remasked) && !put_masked(exchange, result)))
        return;
    agree(exchange, &file);
    if (clashes.count)
        sync_tell(round->sync, "conflict", exchange->paths[REAL],
                  "had %s%s staged both inside the session and outside; what was staged outside holds",
                  clashes.items[0], clashes.count > 1 ? " and more" : "");
    warn_of_unseen_files(exchange);
}

void flow_index(struct round *round, const char *name)
{
    CLEANUP(exchange_free)
    struct exchange exchange = {.round = round,
                                .name = name,
                                .mask_key = text_format("m%s", name),
                                .paths = {round_path(round, REAL, name), round_path(round, OWN, name)},
                                .base_path = round_base_path(round, name)};
    mask_open(round, name, member_text(round->repository->agreed, exchange.mask_key), &exchange.mask);
    bool is_remasked = exchange.is_remasked =
        !text_same(exchange.mask.digest, member_text(round->repository->agreed, exchange.mask_key));
    bool they_wrote = round_has_changed(round, REAL, name), we_wrote = round_has_changed(round, OWN, name);
    if (!they_wrote && !we_wrote && !is_remasked)
        return;
    if (!json_object_get(round->now[OWN], name))
        return flow_in(&exchange);
    struct index *base = &exchange.base, *ours = &exchange.indexes[OWN], *theirs = &exchange.indexes[REAL];
    struct error error;
    if (!load(&exchange, REAL, exchange.base_path, base, &error) ||
        (they_wrote && !load(&exchange, REAL, exchange.paths[REAL], theirs, &error)))
        return (void)round_postpone(round, name, error.text);
    bool they_changed = they_wrote && (!index_equal(base, theirs) || !json_object_get(round->now[REAL], name));
    if (they_changed)
        undo_note_staged(round->sync->undo, exchange.paths[REAL], base, theirs, &round->route.to);
    unsigned mishaps = git_mishaps();
    if (we_wrote && !(load(&exchange, OWN, exchange.paths[OWN], ours, &error) &&
                      (index_is_safe(ours) || fail(&error, "it names a path that git would not")))) {
        if (git_mishaps() != mishaps)
            return (void)round_postpone(round, name, error.text);
        sync_tell(round->sync, "stayed", exchange.paths[REAL], "was not taken from the session: %s", error.text);
        return flow_in(&exchange);
    }
    if (we_wrote)
        mask_lift(&exchange.mask, base, ours, &exchange.outside, &exchange.unseen);
    bool we_changed =
        we_wrote && (!index_equal(base, ours) || !(they_wrote || json_object_get(round->now[REAL], name)));
    if (we_changed && round_may_leave(round, name))
        flow_out(&exchange, they_changed);
    else if (we_changed && (!they_changed || list_has(&round->blocked, "")))
        return;
    else if (they_changed || is_remasked)
        flow_in(&exchange);
    else
        agree(&exchange, NULL);
}
