#include "workspace/git/objects.h"

#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/git/allowed.h"

#include <fcntl.h>
#include <string.h>

/* As git's own transfer.unpackLimit. */
enum { MOST_UNPACKED = 100, MOST_DAMAGED = 16 };

static int new_draft(const struct object_route *route, struct error *error)
{
    AUTO_CLOSE int folder = open(route->drafts, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int draft = draft_new(folder);
    if (draft < 0)
        error_set_errno(error, "cannot make a file in the state folder");
    return draft;
}

static bool take_pack(const struct git_format *to, int pack, bool is_promised, struct error *error)
{
    const struct git_call call = {*to, .input_fd = pack};
    return GIT(&call, error, "index-pack", "--stdin", is_promised ? "--promisor" : NULL);
}

struct loose {
    const struct object_route *route;
    struct list names;
    int damaged;
};

static char *loose_path(const char *objects, const char *name)
{
    return text_format("%s/%.2s/%s", objects, name, name + 2);
}

static bool add_loose(void *context, const struct walk_entry *entry)
{
    struct loose *loose = context;
    if (S_ISDIR(entry->place.status.st_mode))
        return strlen(entry->path) == 2;
    AUTO_FREE char *name = text_format("%.2s%s", entry->path, entry->place.name);
    size_t digits = (size_t)2 * (loose->route->to.is_sha256 ? SHA256_BYTES : SHA1_BYTES);
    if (!S_ISREG(entry->place.status.st_mode) || strlen(entry->path) != digits + 1 || !git_is_object_name(name))
        return false;
    list_adopt(&loose->names, TAKE(name));
    return false;
}

/* One damaged object must not hold back the others, so a batch that cannot be packed is halved. */
/* NOLINTNEXTLINE(misc-no-recursion): each level halves `count` */
static bool import_loose(struct loose *loose, size_t first, size_t count, struct error *error)
{
    const struct object_route *route = loose->route;
    AUTO_BUFFER names = {0};
    for (size_t i = first; i < first + count; i++)
        buffer_printf(&names, "%s\n", loose->names.items[i]);
    AUTO_CLOSE int pack = new_draft(route, error);
    if (pack < 0)
        return false;
    const struct git_call packing = {route->from, .input = &names, .output_fd = pack};
    bool is_few = count <= MOST_UNPACKED;
    unsigned mishaps = git_mishaps();
    if (!GIT(&packing, error, "pack-objects", "--stdout", "-q", "--window=0", is_few ? "--compression=0" : NULL)) {
        if (count == 1 || git_mishaps() != mishaps)
            return git_mishaps() == mishaps && ++loose->damaged < MOST_DAMAGED;
        return import_loose(loose, first, count / 2, error) &&
               import_loose(loose, first + count / 2, count - count / 2, error);
    }
    const struct git_call unpacking = {route->to, .input_fd = pack};
    if (!(is_few ? GIT(&unpacking, error, "unpack-objects", "-q") : take_pack(&route->to, pack, false, error)))
        return false;
    for (size_t i = first; i < first + count; i++) {
        AUTO_FREE char *path = loose_path(route->from.objects, loose->names.items[i]);
        disk_remove(path);
    }
    return true;
}

static bool import_packs(const struct object_route *route, json_t *done, struct error *error)
{
    AUTO_FREE char *folder = path_join(route->from.objects, "pack");
    AUTO_LIST names = {0};
    bool are_imported = true;
    disk_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!text_starts(name, "pack-") || !text_ends(name, ".pack") || json_object_get(done, name))
            continue;
        AUTO_FREE char *path = path_join(folder, name);
        AUTO_FREE char *promise = text_format("%.*spromisor", (int)(strlen(name) - strlen("pack")), name);
        AUTO_CLOSE int pack = disk_open(path);
        if (pack >= 0 && !take_pack(&route->to, pack, disk_has(folder, promise), error))
            are_imported = false;
        else
            map_set(done, name, "");
    }
    return are_imported;
}

bool objects_import(const struct object_route *route, json_t *done, struct error *error)
{
    struct loose loose = {route};
    disk_walk(route->from.objects, add_loose, &loose);
    bool are_imported = !loose.names.count || import_loose(&loose, 0, loose.names.count, error);
    list_free(&loose.names);
    return import_packs(route, done, error) && are_imported;
}

struct large {
    const char *to;
    json_t *done;
    struct error *error;
    bool are_imported;
};

/* The copy is what is checked, since the source may still be changing. */
static bool import_large(void *context, const struct walk_entry *entry)
{
    struct large *large = context;
    const char *name = entry->place.name;
    if (!S_ISREG(entry->place.status.st_mode) || !git_is_object_name(name) || json_object_get(large->done, name))
        return true;
    AUTO_FREE char *folder = text_format("%s/lfs/objects/%.2s/%.2s", large->to, name, name + 2);
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_PLACE(place);
    AUTO_CLOSE int source = place_open(&entry->place, O_RDONLY);
    if (source < 0 || disk_has(folder, name))
        return false;
    AUTO_CLOSE int draft = disk_make_folders(folder) && disk_find(path, &place) ? draft_new(place.folder) : -1;
    AUTO_FREE char *digest = draft >= 0 && draft_copy_sparse(draft, source) ? disk_digest(draft) : NULL;
    if (!digest || (text_equal(digest, name) && !draft_install(draft, &place, 0644, false)))
        large->are_imported = fail_errno(large->error, "cannot write the LFS object %s", name);
    else
        map_set(large->done, name, "");
    return false;
}

bool objects_import_lfs(const char *from, const char *to, json_t *done, struct error *error)
{
    AUTO_FREE char *folder = path_join(from, "lfs/objects");
    struct large large = {to, .done = done, .error = error, .are_imported = true};
    disk_walk(folder, import_large, &large);
    return large.are_imported;
}

bool objects_are_whole(const struct git_format *format, const struct buffer *revisions, struct error *error)
{
    const struct git_call call = {*format, .input = revisions};
    return GIT(&call, error, "rev-list", "--objects", "--quiet",
               format->is_partial ? "--missing=allow-promisor" : "--missing=error", "--stdin");
}

bool objects_fetch(const struct object_route *route, const struct buffer *revisions, struct error *error)
{
    AUTO_CLOSE int pack = new_draft(route, error);
    const struct git_call call = {route->from, .input = revisions, .output_fd = pack};
    return pack >= 0 && GIT(&call, error, "pack-objects", "--stdout", "-q", "--revs") &&
           take_pack(&route->to, pack, false, error);
}
