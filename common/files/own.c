#include "files/own.h"

#include "base/text.h"
#include "files/beneath.h"
#include "json/document.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#define CHANGING "changing"
enum { CHANGE_SECONDS = 5 };

int own_open_spans(int marks, const char *session_id)
{
    AUTO_FREE char *name = text_format("spans-%s", session_id);
    return openat(marks, name, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

void own_remove_spans(int marks, const char *session_id)
{
    AUTO_FREE char *name = text_format("spans-%s", session_id);
    unlinkat(marks, name, 0);
}

uint64_t own_path_number(const char *path)
{
    char hash[HASH_SIZE];
    hash_bytes(path, strlen(path), hash);
    return strtoull(hash + strlen(hash) - 2 * sizeof(uint64_t), NULL, 16);
}

void own_note_span(int spans, struct timespec from, uint64_t path)
{
    struct span span = {from, .path = path};
    clock_gettime(CLOCK_REALTIME, &span.to);
    (void)!write(spans, &span, sizeof span);
}

/* A mark is a symlink, whose target is read and replaced in one step. */
static struct place place_of(int marks, const char *path, char hash[HASH_SIZE])
{
    hash_bytes(path, strlen(path), hash);
    return (struct place){marks, strchr(hash, ':') + 1};
}

bool own_is_marked(int marks, const char *path, const struct stat *file)
{
    char hash[HASH_SIZE];
    struct place place = place_of(marks, path, hash);
    AUTO_FREE char *mark = place_look(&place) ? place_read_link(&place) : NULL;
    AUTO_FREE char *stamp = status_stamp(file);
    return text_equal(mark, stamp) ||
           (text_equal(mark, CHANGING) && time(NULL) - place.status.st_mtime < CHANGE_SECONDS);
}

void own_mark(int marks, const char *path, const struct stat *file)
{
    char hash[HASH_SIZE];
    struct place place = place_of(marks, path, hash);
    AUTO_FREE char *mark = file ? status_stamp(file) : text_copy(CHANGING);
    if ((file && !file->st_mode) || !place_link(&place, mark))
        unlinkat(marks, place.name, 0);
}
