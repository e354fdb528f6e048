/* What both sides of a repository hold at the start of a round. */
#include "base/bounds.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/refs.h"
#include "workspace/sync/flow.h"

#include <fcntl.h>
#include <string.h>

enum { MOST_NAMES = 1000 * 1000, MOST_KNOWN_TIPS = 64 };

char *round_path(const struct round *round, enum side side, const char *name)
{
    return path_join(round->repository->folders[side], name);
}

char *round_base_path(const struct round *round, const char *name)
{
    AUTO_FREE char *digest = digest_of(name, strlen(name));
    return path_join(round->repository->base, digest);
}

const char *round_agreed(const struct round *round, enum side side, const char *name)
{
    AUTO_FREE char *key = text_format("%d%s", side, name);
    return member_text(round->repository->agreed, key);
}

bool round_has_changed(const struct round *round, enum side side, const char *name)
{
    return !text_same(member_text(round->now[side], name), round_agreed(round, side, name));
}

void round_agree(struct round *round, const char *name)
{
    for (enum side side = REAL; side < SIDE_COUNT; side++) {
        AUTO_FREE char *key = text_format("%d%s", side, name);
        map_set(round->repository->agreed, key, member_text(round->now[side], name));
    }
    round->has_news = true;
}

/* Git rewrites small files in place, faster than a stamp shows. */
static char *value_of(enum git_kind kind, struct place place)
{
    if (!place_look(&place) || S_ISDIR(place.status.st_mode))
        return NULL;
    bool is_read =
        kind == GIT_REF || ((kind == GIT_STATE || kind == GIT_CONFIG) && (uint64_t)place.status.st_size <= MIB);
    AUTO_CLOSE int fd = is_read ? place_open(&place, O_RDONLY) : -1;
    if (fd < 0)
        return kind == GIT_REF ? text_copy("?") : status_stamp(&place.status);
    return kind == GIT_REF ? ref_parse(fd) : disk_digest(fd);
}

void round_look_again(struct round *round, enum side side, const char *name)
{
    AUTO_FREE char *path = round_path(round, side, name);
    AUTO_PLACE(place);
    AUTO_FREE char *value = disk_find(path, &place) ? value_of(git_kind_of(name), place) : NULL;
    map_set(round->now[side], name, value);
}

static struct path_verdict judge(const struct round *round, const char *name)
{
    AUTO_FREE char *real = round_path(round, REAL, name);
    AUTO_FREE char *path = areas_locate(&round->sync->areas, real);
    return path_judge(&round->sync->rules, path ? path : "", S_IFREG);
}

bool round_is_hidden(const struct round *round, const char *name)
{
    struct path_verdict verdict = judge(round, name);
    return verdict.class == PATH_HIDDEN && !verdict.is_default;
}

struct scan {
    struct round *round;
    enum side side;
};

static void watch(const struct scan *scan, const struct place *folder)
{
    struct repository *repository = scan->round->repository;
    /* Without a watch it is looked at every time. */
    if (!repository->is_orphan && !sync_watch(scan->round->sync, folder, repository->folders[REAL]))
        repository->is_marked = true;
}

static bool on_entry(void *context, const struct walk_entry *entry)
{
    const struct scan *scan = context;
    json_t *found = scan->round->now[scan->side];
    const char *inner = entry->path + git_worktree_length(entry->path);
    enum git_kind kind = git_kind_of(entry->path);
    if (kind == GIT_APART || json_object_size(found) > MOST_NAMES)
        return false;
    if (S_ISDIR(entry->place.status.st_mode)) {
        /* A reflog changes under its ref's lock. */
        if (!path_within(inner, "logs") && !path_within(inner, "rr-cache"))
            watch(scan, &entry->place);
        return true;
    }
    AUTO_FREE char *value = value_of(kind, entry->place);
    map_set(found, entry->path, value);
    return false;
}

static bool scan_side(struct round *round, enum side side)
{
    const char *folder = round->repository->folders[side];
    struct scan scan = {round, side};
    AUTO_PLACE(top);
    round->now[side] = map_new();
    if (!disk_find(folder, &top))
        return false;
    watch(&scan, &top);
    /* Loose refs first, as git reads them, since one may be packed meanwhile. */
    if (!disk_walk(folder, on_entry, &scan) || !refs_add_packed(folder, round->now[side]))
        return false;
    map_keys(round->now[side], &round->names);
    errno = E2BIG;
    return json_object_size(round->now[side]) <= MOST_NAMES;
}

bool round_open(struct round *round)
{
    const struct repository *repository = round->repository;
    round->outgoing = map_new();
    for (void *at = json_object_iter(repository->agreed); at; at = json_object_iter_next(repository->agreed, at))
        if (*json_object_iter_key(at) == '0' + REAL)
            list_add(&round->names, json_object_iter_key(at) + 1);
    round->route = (struct object_route){
        .from = {round_path(round, OWN, "objects"), repository->alternates},
        .to = {round_path(round, REAL, "objects"), strchr(repository->alternates, ':') ? repository->alternates : NULL},
        .drafts = round->sync->folder};
    return scan_side(round, OWN) && scan_side(round, REAL);
}

void round_close(struct round *round)
{
    json_decref(round->now[REAL]);
    json_decref(round->now[OWN]);
    json_decref(round->outgoing);
    list_free(&round->names);
    list_free(&round->blocked);
    free((char *)round->route.from.objects);
    free((char *)round->route.to.objects);
    free((char *)round->route.to.shallow);
}

void round_note_file(const struct round *round, const char *name, const char *content, size_t length)
{
    static const char *const passing[] = {"shallow", "FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG"};
    bool counts = git_kind_of(name) != GIT_LOG || !content || text_equal(name, "logs/refs/stash");
    for (size_t i = 0; i < COUNT(passing); i++)
        counts &= !text_equal(name + git_worktree_length(name), passing[i]);
    AUTO_FREE char *path = round_path(round, REAL, name);
    if (counts && !round->repository->is_new)
        undo_note_file(round->sync->undo, path, content, length);
}

bool round_is_of_other_tree(const struct round *round, const char *name)
{
    size_t length = git_worktree_length(name);
    AUTO_FREE char *pointer_name = text_format("%.*sgitdir", (int)length, name);
    if (!length || !json_object_get(round->now[REAL], pointer_name))
        return false;
    AUTO_FREE char *top = flow_top_of(round, pointer_name);
    return !top || !(path_within(top, round->sync->workspace) || path_within(round->sync->workspace, top));
}

static bool is_start_of(const char *prefix, const char *text)
{
    return text_starts(text, prefix);
}

bool round_may_leave(const struct round *round, const char *name)
{
    /* The first manifests protect these by name, because nothing judged their content. */
    bool is_judged = git_kind_of(name) == GIT_CONFIG || glob_path("worktrees/*/*dir", name);
    /* A default glob is for the working tree, and not for a branch of that name. */
    struct path_verdict verdict = judge(round, name);
    enum path_class class =
        verdict.pattern && glob_is_default(&round->sync->rules, verdict.pattern) ? PATH_OPEN : verdict.class;
    return !list_matches(&round->blocked, is_start_of, name) && !round_is_of_other_tree(round, name) &&
           (class == PATH_OPEN || (class == PATH_PROTECTED && is_judged));
}

bool round_postpone(struct round *round, const char *name, const char *cause)
{
    round->is_unfinished = true;
    /* The second is a ref that is in the way until this round removes it. */
    if (!cause && (errno == EAGAIN || errno == ENOTDIR))
        return false;
    AUTO_FREE char *path = round_path(round, REAL, name);
    sync_tell(round->sync, "waiting", path,
              "is not yet the same inside the session and outside, and will be tried again: %s",
              cause             ? cause
              : errno == EEXIST ? "a git holds its lock"
                                : strerror(errno));
    return false;
}

/* The walk ends at what the person's refs already reach. A few of those are enough, and each costs a read. */
static void add_known_tips(const struct round *round, struct buffer *revisions)
{
    for (int is_touched = 1, count = 0; is_touched >= 0; is_touched--)
        for (size_t i = 0; i < round->names.count && count < MOST_KNOWN_TIPS; i++) {
            const char *name = round->names.items[i], *value = member_text(round->now[REAL], name);
            bool is_branch =
                text_starts(name, "refs/heads/") || text_equal(name, "HEAD") || text_starts(name, "refs/remotes/");
            if (is_branch && value && git_is_object_name(value) &&
                !!json_object_get(round->outgoing, name) == is_touched)
                count += buffer_printf(revisions, "^%s\n", value);
        }
}

bool round_has_objects(struct round *round, const struct buffer *revisions, struct error *error)
{
    AUTO_BUFFER bounded = {0};
    buffer_append_text(&bounded, buffer_text(revisions));
    add_known_tips(round, &bounded);
    unsigned mishaps = git_mishaps();
    return objects_are_whole(&round->route.to, &bounded, error) ||
           (objects_fetch(&round->route, &bounded, error) && objects_are_whole(&round->route.to, &bounded, error)) ||
           (git_mishaps() != mishaps && round_postpone(round, "objects", error->text));
}
