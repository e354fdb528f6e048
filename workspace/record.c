#include "workspace/record.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"
#include "json/document.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

bool record_load(const char *path, struct list *texts, struct error *error)
{
    AUTO_BUFFER content = {0};
    if (!file_read(path, LIMIT_BUFFER_BYTES, &content, error))
        return false;
    if (!text_equal(buffer_text(&content), "1"))
        return fail(error, "%s: is not in format 1, the only one that this version reads", path);
    for (size_t at = sizeof "1"; at < content.length; at += strlen(content.data + at) + 1)
        list_add(texts, content.data + at);
    return true;
}

bool record_save(const char *path, const struct list *texts, struct error *error)
{
    AUTO_BUFFER content = {0};
    buffer_append(&content, "1", sizeof "1");
    for (size_t i = 0; i < texts->count; i++)
        buffer_append(&content, texts->items[i], strlen(texts->items[i]) + 1);
    if (content.overflowed)
        return fail(error, "%s: would be larger than %zu bytes", path, LIMIT_BUFFER_BYTES);
    return file_replace(path, content.data, content.length, 0600, error);
}

void record_load_hidden(const char *state, struct list *paths)
{
    AUTO_FREE char *path = state ? path_join(state, "hidden") : NULL;
    struct error error;
    if (path && access(path, F_OK) == 0 && !record_load(path, paths, &error))
        say("%s", error.text);
}

bool record_save_hidden(const char *state, const struct list *paths, struct error *error)
{
    AUTO_FREE char *path = state ? path_join(state, "hidden") : NULL;
    return !path || record_save(path, paths, error);
}

const char *const record_redirects[] = {"commondir", "config.worktree", NULL};

char *record_move_away(const char *state, const struct place *place, struct error *error)
{
    AUTO_FREE char *name = text_format("%s.refused-%08x", place->name, randombytes_random());
    /* Renamed first, which works for any kind of file and takes effect at once. */
    if (renameat(place->folder, place->name, place->folder, name) < 0 && errno != ENOENT)
        return error_set_errno(error, "it cannot be renamed"), NULL;
    AUTO_FREE char *folder = state ? path_join(state, "moved") : NULL;
    AUTO_FREE char *kept = folder ? path_join(folder, name) : NULL;
    AUTO_BUFFER content = {0};
    AUTO_CLOSE int file = beneath_open(place->folder, name);
    if (!kept || file < 0 || !fd_read_all(file, LIMIT_GIT_CONFIG_BYTES, &content, error) ||
        !folder_make(folder, 0700, error) || !file_replace(kept, buffer_text(&content), content.length, 0600, error))
        return TAKE(name);
    unlinkat(place->folder, name, 0);
    return TAKE(kept);
}

char *record_stamp(const struct place *place)
{
    const struct stat *status = &place->status;
    /* An editor's `git status` rewrites the index all the time, with the same entries. */
    AUTO_CLOSE int index = text_equal(place->name, "index") ? place_open(place, O_RDONLY) : -1;
    char *digest = index >= 0 ? git_index_digest(index) : NULL;
    if (digest)
        return digest;
    if (S_ISDIR(status->st_mode))
        return text_copy("folder");
    return text_format("%llu %lld %lld.%09ld", (unsigned long long)status->st_ino, (long long)status->st_size,
                       (long long)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}
