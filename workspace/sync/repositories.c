#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "session/guest.h"
#include "workspace/git/lock.h"
#include "workspace/sync/flow.h"

#include <string.h>

enum { MOST_REPOSITORIES = 2000, MOST_TRIES = 3 };

static void repository_free(struct repository *repository)
{
    free(repository->folders[REAL]);
    free(repository->folders[OWN]);
    free(repository->base);
    free(repository->identity);
    json_decref(repository->agreed);
    json_decref(repository->imported);
    free(repository->alternates);
    free(repository);
}

static struct repository *repository_new(const char *session_folder, const char *real, const char *own)
{
    struct repository *repository = allocate(sizeof *repository);
    AUTO_FREE char *digest = digest_of(own, strlen(own));
    *repository = (struct repository){.folders = {text_copy(real), text_copy(own)},
                                      .base = text_format("%s/bases/%.16s", session_folder, digest),
                                      .imported = map_new(),
                                      .identity = disk_identity(real),
                                      .is_marked = true};
    AUTO_FREE char *agreed = path_join(repository->base, "agreed");
    repository->agreed = map_load(agreed);
    return repository;
}

static struct repository *find_in(struct repository *first, const char *real)
{
    while (first && !text_equal(first->folders[REAL], real))
        first = first->next;
    return first;
}

struct repository *repositories_find(const struct sync *sync, const char *real)
{
    return find_in(sync->repositories, real);
}

bool repositories_include(const struct sync *sync, const char *path)
{
    const char *identity;
    json_t *folder;
    json_object_foreach (sync->adopted, identity, folder) {
        AUTO_FREE char *now =
            path_within(path, json_string_value(folder)) ? disk_identity(json_string_value(folder)) : NULL;
        if (text_equal(now, identity))
            return true;
    }
    return false;
}

struct twins {
    struct sync *sync;
    const char *hidden, *folder;
    struct stat file;
};

static bool unlink_twin(void *context, const struct walk_entry *entry)
{
    const struct twins *twins = context;
    struct place place = entry->place;
    if (place.status.st_ino != twins->file.st_ino || !place_look(&place) || place.status.st_dev != twins->file.st_dev ||
        unlinkat(place.folder, place.name, 0) < 0)
        return true;
    sync_tell(twins->sync, "hidden", twins->hidden, "had another name, %s/%s, which would have shown it and is removed",
              sync_relative(twins->sync, twins->folder), entry->path);
    return false;
}

void repositories_unlink_twins(struct sync *sync, const char *hidden)
{
    struct twins twins = {sync, hidden, .file = disk_status(hidden)};
    for (const struct repository *at = sync->repositories; at && S_ISREG(twins.file.st_mode) && twins.file.st_nlink > 1;
         at = at->next) {
        disk_walk(twins.folder = at->folders[REAL], unlink_twin, &twins);
        twins.file = disk_status(hidden);
    }
}

void repositories_mark(struct sync *sync, const char *real)
{
    for (struct repository *at = sync->repositories; at; at = at->next)
        at->is_marked |= !real || text_equal(at->folders[REAL], real);
}

static bool borrow(struct sync *sync, struct repository *repository)
{
    bool has_lfs = disk_has(repository->folders[REAL], "lfs/objects");
    if (repository->alternates && has_lfs == repository->borrows_lfs)
        return true;
    if (!repository->number && sync->borrow_count >= MOST_REPOSITORIES)
        return errno = EMFILE, false;
    repository->number = repository->number ? repository->number : ++sync->borrow_count;
    AUTO_FREE char *number = text_format("%u", repository->number);
    int count = sync_order(sync, ORDER_BORROW, repository->folders[REAL], number);
    if (count < 0)
        return false;
    AUTO_LIST folders = {0};
    AUTO_FREE char *objects = session_place(sync->session, GUEST_OBJECTS);
    for (int i = 0; i < count; i++)
        list_printf(&folders, "%s/%s-%d/objects", objects, number, i);
    free(repository->alternates);
    repository->alternates = list_join(&folders, ":");
    repository->borrows_lfs = has_lfs;
    return true;
}

static bool make_skeleton(const char *git_folder)
{
    static const char *const names[] = {"objects/info", "objects/pack", "refs/heads", "refs/tags"};
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *path = path_join(git_folder, names[i]);
        AUTO_FREE char *parent = path_parent(path);
        if (!disk_make_folders(path) &&
            !(disk_remove(S_ISDIR(disk_status(parent).st_mode) ? path : parent) && disk_make_folders(path)))
            return false;
    }
    return true;
}

/* A folder that was emptied, or made anew, says nothing about what the person's should lose. */
static bool repair(struct sync *sync, struct repository *repository)
{
    const char *own = repository->folders[OWN];
    AUTO_FREE char *path = path_join(own, "objects/info/alternates");
    AUTO_BUFFER present = {0};
    AUTO_FREE char *wanted = text_format("%s\n", repository->alternates);
    for (char *colon = wanted; (colon = strchr(colon, ':'));)
        *colon = '\n';
    bool borrows = disk_read(path, PATH_MAX, &present) && text_starts(buffer_text(&present), GUEST_OBJECTS);
    bool is_whole = borrows && S_ISREG(disk_status(path).st_mode) && disk_has(own, "HEAD") && disk_has(own, "refs");
    if (!is_whole && json_object_size(repository->agreed)) {
        sync_tell(sync, "rebuilt", repository->folders[REAL],
                  "cannot be removed or replaced from a session, and is back as it was");
        json_object_clear(repository->agreed);
        disk_remove(repository->base);
    }
    if (is_whole && (text_starts(buffer_text(&present), wanted)))
        return true;
    AUTO_FREE char *hooks = path_join(own, "hooks");
    /* A new submodule may borrow from where it was cloned. */
    if (repository->is_new && borrows)
        return make_skeleton(own);
    return make_skeleton(own) && disk_write(path, wanted, strlen(wanted), 0644) && disk_make_folders(hooks);
}

struct search {
    struct repository **list;
    const struct repository *parent;
    const char *session_folder, *modules;
};

static bool on_module_folder(void *context, const struct walk_entry *entry)
{
    const struct search *search = context;
    const struct repository *parent = search->parent;
    if (!S_ISDIR(entry->place.status.st_mode))
        return false;
    AUTO_FREE char *real = text_format("%s/%s/%s", parent->folders[REAL], search->modules, entry->path);
    AUTO_FREE char *own = text_format("%s/%s/%s", parent->folders[OWN], search->modules, entry->path);
    if (find_in(*search->list, real))
        return false;
    bool is_real = disk_has(real, "HEAD");
    if (!is_real && !(disk_has(own, "HEAD") && disk_has(own, "config")))
        return true;
    /* It would enclose submodules that the person has. */
    if (!is_real && disk_status(real).st_mode && !disk_has(real, "objects"))
        return false;
    struct repository *module = repository_new(search->session_folder, real, own), **end = search->list;
    module->is_module = true;
    module->is_new = !is_real;
    module->is_orphan = parent->is_orphan;
    while (*end)
        end = &(*end)->next;
    *end = module;
    return false;
}

static void find_modules(struct sync *sync, struct repository **list, const struct repository *parent,
                         const char *session_folder)
{
    AUTO_FREE char *worktrees = path_join(parent->folders[REAL], "worktrees");
    AUTO_LIST names = {0};
    disk_names(worktrees, &names);
    for (size_t i = 0; i <= names.count; i++) {
        AUTO_FREE char *modules = i ? text_format("worktrees/%s/modules", names.items[i - 1]) : text_copy("modules");
        struct search search = {list, parent, session_folder, modules};
        for (enum side side = REAL; side < SIDE_COUNT; side++) {
            AUTO_FREE char *folder = path_join(parent->folders[side], modules);
            AUTO_PLACE(place);
            if (disk_walk(folder, on_module_folder, &search) && disk_find(folder, &place))
                sync_watch(sync, &place, parent->folders[REAL]);
        }
    }
}

static bool is_gone(const struct repository *repository)
{
    AUTO_FREE char *now = disk_identity(repository->folders[REAL]);
    return !repository->is_new && !text_equal(now, repository->identity);
}

static bool flow_one(struct sync *sync, struct repository *repository)
{
    if (repository->is_new && make_skeleton(repository->folders[REAL]) && !repository->identity)
        repository->identity = disk_identity(repository->folders[REAL]);
    if (!borrow(sync, repository) || !repair(sync, repository))
        return round_postpone(&(struct round){sync, repository}, "", NULL);
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        size_t told = sync->news.length;
        if (flow_once(sync, repository))
            return true;
        /* Only a lost race is worth another try at once. */
        if (sync->news.length != told)
            break;
    }
    return false;
}

static bool flow_list(struct sync *sync, struct repository **list, const char *session_folder)
{
    bool is_finished = true;
    for (struct repository **link = list, *at; (at = *link);) {
        if (at->is_marked && is_gone(at)) {
            if (at->is_module && disk_remove(at->folders[OWN]))
                disk_remove(at->base);
            *link = at->next;
            repository_free(at);
            continue;
        }
        if (at->is_marked) {
            at->is_marked = false;
            bool has_flowed = flow_one(sync, at);
            at->is_marked |= at->is_waiting = !has_flowed;
            is_finished &= has_flowed;
            find_modules(sync, list, at, session_folder);
        }
        link = &at->next;
    }
    return is_finished;
}

bool repositories_flow(struct sync *sync)
{
    return flow_list(sync, &sync->repositories, sync->folder);
}

bool repositories_can_adopt(const char *real)
{
    AUTO_FREE char *objects = path_join(real, "objects");
    AUTO_FREE char *refs = path_join(real, "refs");
    return disk_has(real, "HEAD") && S_ISDIR(disk_status(objects).st_mode) && S_ISDIR(disk_status(refs).st_mode) &&
           !disk_has(real, "reftable") && !disk_has(real, "commondir");
}

bool repositories_adopt(struct sync *sync, const char *real, struct error *error)
{
    AUTO_FREE char *identity = disk_identity(real);
    if (!identity)
        return true;
    map_set(sync->adopted, identity, real);
    sync->has_new_baseline = true;
    if (!repositories_can_adopt(real)) {
        if (disk_has(real, "HEAD"))
            sync_tell(sync, "read-only", real,
                      "is read-only in the session: its refs or objects are not plain folders of its own");
        return sync_order(sync, ORDER_FIX, real, NULL) >= 0 || fail_errno(error, "cannot cover %s", real);
    }
    AUTO_FREE char *record = path_join(sync->folder, "repositories");
    AUTO(json_t) *known = map_load(record);
    AUTO_FREE char *own = text_format("%s/git/%zu", sync->folder, json_object_size(known));
    map_set(known, own, real);
    if (!disk_make_folders(own) || !map_save(record, known))
        return fail_errno(error, "cannot make a private git folder in the state folder");
    struct repository *repository = repository_new(sync->folder, real, own);
    repository->next = sync->repositories;
    sync->repositories = repository;
    /* Mounted even if it is not yet filled, since the real one must not stay in view. */
    if (sync_order(sync, ORDER_PRIVATE, real, own + strlen(ENCLOSED_STORE "/")) < 0)
        return fail_errno(error, "cannot mount a private git folder on %s", real);
    return true;
}

void repositories_name_leftovers(struct sync *sync)
{
    for (struct repository *at = sync->repositories; at; at = at->next)
        if (at->alternates && !at->is_waiting)
            flow_name_leftovers(sync, at);
}

bool repositories_recover(struct sync *sync, const char *folder)
{
    AUTO_FREE char *record = path_join(folder, "repositories");
    AUTO_FREE char *journal = path_join(folder, "locks");
    AUTO(json_t) *known = map_load(record);
    struct repository *list = NULL;
    const char *own;
    json_t *real;
    locks_recover(journal);
    json_object_foreach (known, own, real) {
        struct repository *orphan = repository_new(folder, json_string_value(real), own);
        orphan->is_orphan = true;
        orphan->next = list;
        list = orphan;
        /* One that was never filled holds nothing of the session's. */
        orphan->is_marked = json_object_size(orphan->agreed) && disk_has(json_string_value(real), "HEAD");
    }
    bool is_finished = flow_list(sync, &list, folder);
    for (struct repository *next; list; list = next) {
        next = list->next;
        if (list->alternates && is_finished)
            flow_name_leftovers(sync, list);
        repository_free(list);
    }
    return is_finished;
}
