#include "session/info.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/text.h"

#include <string.h>

#define MEMBER(name) PACKED(struct session_info, name)
/* A value that no member has. The members of one added folder follow it. */
#define NEXT_FOLDER "+"

static const struct packing members[] = {
    {'L', MEMBER(has_launcher)},
    {'S', MEMBER(is_staged)},
    {'U', MEMBER(records_undo)},
    {'w', MEMBER(workspace)},
    {'s', MEMBER(state)},
    {'m', MEMBER(manifest_path)},
    {'f', MEMBER(folder)},
    {'t', MEMBER(trust)},
    {'T', MEMBER(has_stores)},
    {'h', MEMBER(hidden)},
    {'W', MEMBER(writable)},
    {'r', MEMBER(narrows)},
    {'u', MEMBER(guest.uid)},
    {'o', MEMBER(guest.file_uid)},
    {'g', MEMBER(guest.file_gid)},
    {'c', MEMBER(mounts.commands.source)},
    {'C', MEMBER(mounts.commands.git_source)},
    {'a', MEMBER(mounts.app.source)},
    {'A', MEMBER(mounts.app.git_source)},
    {'^', MEMBER(mounts.app.direct_source)},
    {'G', MEMBER(mounts.git_folder)},
    {'i', MEMBER(mounts.pins)},
    {'n', MEMBER(mounts.git_config)},
    {'P', MEMBER(mounts.additions.protect)},
    {'H', MEMBER(mounts.additions.hide)},
    {'Y', MEMBER(mounts.additions.yielding)},
    {'O', MEMBER(mounts.objects)},
    {'p', MEMBER(mounts.git_pointer)},
    {'N', MEMBER(mounts.own_git_name)},
    {'M', MEMBER(mounts.own_marks)},
    {'e', MEMBER(mounts.homes)},
    {'F', MEMBER(mounts.has_fuse)},
    {'0', MEMBER(mounts.caches)},
    {'1', MEMBER(setup.home)},
    {'2', MEMBER(setup.home_as_named)},
    {'3', MEMBER(setup.ways)},
    {'4', MEMBER(setup.shown)},
    {'5', MEMBER(setup.settings)},
    {'6', MEMBER(setup.caches)},
    {'7', MEMBER(setup.path)},
    {'8', MEMBER(setup.variables)},
    {'9', MEMBER(setup.overrides)},
    {'?', MEMBER(setup.guards)},
    {'!', MEMBER(setup.unapproved)},
    {'=', MEMBER(setup.has_copies)},
    {'/', MEMBER(mounts.is_subfolder)},
    {'#', MEMBER(number)},
    {'-', MEMBER(review_flags)},
    {'v', MEMBER(passed)},
    {'k', MEMBER(links)},
    {'l', MEMBER(lifeline)},
    {'d', MEMBER(fuse)},
    {'V', MEMBER(values)},
    {0},
};

int session_info_seal(const struct session_info *info, struct error *error)
{
    AUTO_BUFFER packed = {0};
    pack(members, info, &packed);
    for (size_t i = 0; i < info->added_count; i++) {
        buffer_append(&packed, NEXT_FOLDER, sizeof NEXT_FOLDER);
        pack(members, &info->added[i], &packed);
    }
    if (packed.overflowed)
        return error_set(error, "the session's description is larger than %zu bytes", LIMIT_BUFFER_BYTES), -1;
    return fd_from_memory(packed.data, packed.length, error);
}

static bool unpack_all(const char *data, size_t length, struct session_info *info, struct error *error)
{
    struct session_info *part = info;
    size_t start = 0;
    for (size_t at = 0; at < length; at += strlen(data + at) + 1) {
        if (!text_equal(data + at, NEXT_FOLDER) || at + sizeof NEXT_FOLDER > length)
            continue;
        if (!unpack(members, data + start, at - start, part, error))
            return false;
        if (info->added_count == LIMIT_ADDED_FOLDERS)
            return fail(error, "has more than %d added folders", LIMIT_ADDED_FOLDERS);
        part = session_info_add(info);
        start = at + sizeof NEXT_FOLDER;
    }
    return unpack(members, data + start, length - start, part, error);
}

bool session_info_read(int fd, struct session_info *info, struct error *error)
{
    AUTO_BUFFER packed = {0};
    if (!fd_read_all(fd, LIMIT_BUFFER_BYTES, &packed, error) ||
        !unpack_all(buffer_text(&packed), packed.length, info, error))
        return fail_within(error, "the session's description");
    return true;
}

struct session_info *session_info_add(struct session_info *info)
{
    info->added = array_grow(info->added, info->added_count, sizeof *info->added);
    struct session_info *added = &info->added[info->added_count++];
    *added = (struct session_info){.number = (uint32_t)info->added_count};
    return added;
}

const struct session_info *session_workspace(const struct session_info *info, size_t number)
{
    return number ? &info->added[number - 1] : info;
}

char *session_place(const struct session_info *workspace, const char *path)
{
    return workspace->number ? text_format("%s-%u", path, workspace->number) : text_copy(path);
}

const char *session_review_flags(const struct session_info *workspace)
{
    return workspace->review_flags ? workspace->review_flags : "";
}

void session_info_add_writable(struct session_info *info, const struct manifest *manifest)
{
    for (size_t i = 0; i <= manifest->bash.profiles.count; i++) {
        const struct list *paths =
            i ? &manifest->bash.profiles.items[i - 1].guest.policy.write : &manifest->app.guest.policy.write;
        for (size_t at = 0; at < paths->count; at++)
            list_add_once(&info->writable, paths->items[at]);
    }
}

char *session_home(const struct session_info *info, const char *name)
{
    if (info->mounts.homes)
        return path_join(info->mounts.homes, name);
    return info->state ? text_format("%s/homes/%s", info->state, name) : NULL;
}

struct guest_mount guest_mount_of_profile(const struct guest_mount *commands, const char *profile)
{
    return (struct guest_mount){text_format("%s-%s", commands->source, profile),
                                text_format("%s-%s", commands->git_source, profile)};
}

void session_info_free(struct session_info *info)
{
    while (info->added_count)
        pack_free(members, &info->added[--info->added_count]);
    free(TAKE(info->added));
    pack_free(members, info);
}
