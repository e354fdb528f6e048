#include "workspace/record.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"
#include "json/document.h"

#include <fcntl.h>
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
