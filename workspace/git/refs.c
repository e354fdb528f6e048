#include "workspace/git/refs.h"

#include "base/bounds.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"
#include "workspace/git/allowed.h"
#include "workspace/git/lock.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static bool read_packed(const char *folder, struct buffer *text)
{
    AUTO_FREE char *path = path_join(folder, "packed-refs");
    return disk_read(path, LIMIT_GIT_FILE_BYTES, text) || errno == ENOENT;
}

bool refs_add_packed(const char *folder, json_t *refs)
{
    AUTO_BUFFER text = {0};
    if (!read_packed(folder, &text))
        return false;
    for (char *rest = text.data, *name; (name = strsep(&rest, "\n"));) {
        const char *value = strsep(&name, " ");
        if (name && git_is_object_name(value) && text_starts(name, "refs/") && git_kind_of(name) == GIT_REF &&
            !json_object_get(refs, name))
            map_set(refs, name, value);
    }
    return true;
}

char *ref_parse(int fd)
{
    char text[PATH_MAX] = "";
    ssize_t length = pread(fd, text, sizeof text - 1, 0);
    return length > 0 ? text_slice(text, strcspn(text, "\r\n")) : text_copy("?");
}

static bool add_loose(void *refs, const struct walk_entry *entry)
{
    if (S_ISDIR(entry->place.status.st_mode))
        return path_within(entry->path, "refs");
    AUTO_CLOSE int fd = git_kind_of(entry->path) == GIT_REF ? place_open(&entry->place, O_RDONLY) : -1;
    AUTO_FREE char *value = fd < 0 ? NULL : ref_parse(fd);
    map_set(refs, entry->path, value);
    return false;
}

json_t *refs_read(const char *folder)
{
    AUTO(json_t) *refs = map_new();
    return disk_walk(folder, add_loose, refs) && refs_add_packed(folder, refs) ? TAKE(refs) : NULL;
}

bool refs_collide(json_t *refs, const char *name)
{
    for (void *at = json_object_iter(refs); at; at = json_object_iter_next(refs, at)) {
        const char *other = json_object_iter_key(at);
        if (!text_equal(other, name) && (path_within(other, name) || path_within(name, other)))
            return true;
    }
    return false;
}

/* The line of a packed ref, or NULL. */
static char *find_packed(const struct buffer *text, const char *name)
{
    AUTO_FREE char *ending = text_format(" %s\n", name);
    char *found = text->data ? strstr(text->data, ending) : NULL;
    while (found && found > text->data && found[-1] != '\n')
        found--;
    return found;
}

static bool remove_packed(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, "packed-refs");
    AUTO_LOCK(lock);
    AUTO_BUFFER text = {0};
    if (!lock_take(path, &lock) || !read_packed(folder, &text))
        return false;
    char *line = find_packed(&text, name);
    if (!line)
        return true;
    const char *next = line + strcspn(line, "\n") + 1;
    if (*next == '^')
        next = strchrnul(next, '\n') + (strchr(next, '\n') != NULL);
    memmove(line, next, strlen(next) + 1);
    return lock_commit(&lock, text.data, strlen(text.data), NULL);
}

char *ref_read(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_CLOSE int loose = disk_open(path);
    AUTO_BUFFER packed = {0};
    if (loose < 0 && !read_packed(folder, &packed))
        return text_copy("?");
    const char *line = find_packed(&packed, name);
    return loose >= 0 ? ref_parse(loose) : line ? text_slice(line, strcspn(line, " ")) : NULL;
}

const char *ref_target(const char *value)
{
    return value && text_starts(value, "ref: ") ? value + strlen("ref: ") : NULL;
}

static bool is_still(const char *folder, const char *name, const char *expected)
{
    AUTO_FREE char *value = ref_read(folder, name);
    errno = EAGAIN;
    return text_same(value, expected);
}

void ref_log(const char *folder, const char *name, const char *before, const char *after, const char *message)
{
    AUTO_FREE char *path = text_format("%s/logs/%s", folder, name);
    AUTO_FREE char *zeros = text_format("%0*d", (int)strlen(after), 0);
    AUTO_PLACE(place);
    AUTO_CLOSE int log = disk_find(path, &place) ? place_open(&place, O_WRONLY | O_APPEND) : -1;
    if (log >= 0)
        dprintf(log, "%s %s SHarness <> %lld +0000\t%s\n", before && git_is_object_name(before) ? before : zeros, after,
                (long long)time(NULL), message);
}

bool ref_update(const char *folder, const char *name, const char *expected, const char *value)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_FREE char *line = value ? text_format("%s\n", value) : NULL;
    AUTO_LOCK(lock);
    return lock_take(path, &lock) && is_still(folder, name, expected) &&
           (value || !text_starts(name, "refs/") || remove_packed(folder, name)) &&
           lock_commit(&lock, line, line ? strlen(line) : 0, NULL);
}
