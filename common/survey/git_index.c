#include "base/text.h"
#include "survey/git.h"

#include <limits.h>
#include <string.h>

enum { HEADER_BYTES = 12, STAT_BYTES = 40, SHA1_BYTES = 20, SHA256_BYTES = 32 };
enum { FLAG_EXTENDED = 0x4000, NAME_LENGTH_MASK = 0xfff, STAGE_SHIFT = 12 };

struct cursor {
    const unsigned char *at, *end;
    uint32_t version;
    size_t hash_size;
    char path[PATH_MAX]; /* version 4 writes each as a change to the one before */
};

static uint32_t number(const unsigned char *at)
{
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

/* How much of the previous path this one keeps. */
static bool read_kept(struct cursor *cursor, size_t *kept)
{
    size_t dropped = 0, length = strlen(cursor->path);
    for (; cursor->at < cursor->end && dropped <= length; dropped++) {
        dropped = dropped << 7 | (*cursor->at & 0x7f);
        if (!(*cursor->at++ & 0x80)) {
            *kept = length - dropped;
            return dropped <= length;
        }
    }
    return false;
}

static bool read_entry(struct cursor *cursor, struct git_entry *entry)
{
    const unsigned char *start = cursor->at;
    size_t fixed = STAT_BYTES + cursor->hash_size + 2, kept = 0;
    if ((size_t)(cursor->end - start) < fixed + 2)
        return false;
    unsigned flags = (unsigned)start[fixed - 2] << 8 | start[fixed - 1];
    cursor->at += fixed + (flags & FLAG_EXTENDED ? 2 : 0);
    if (cursor->version == 4 && !read_kept(cursor, &kept))
        return false;
    const unsigned char *stop = memchr(cursor->at, 0, (size_t)(cursor->end - cursor->at));
    if (!stop || kept + (size_t)(stop - cursor->at) != (flags & NAME_LENGTH_MASK))
        return false;
    memcpy(cursor->path + kept, cursor->at, (size_t)(stop - cursor->at) + 1);
    size_t size = cursor->version == 4 ? (size_t)(stop - start) + 1 : ((size_t)(stop - start) + 8) & ~(size_t)7;
    if (size > (size_t)(cursor->end - start))
        return false;
    cursor->at = start + size;
    *entry = (struct git_entry){.path = cursor->path,
                                .object = start + STAT_BYTES,
                                .mode = number(start + 24),
                                .stage = flags >> STAGE_SHIFT & 3,
                                .seconds = number(start + 8),
                                .nanoseconds = number(start + 12),
                                .inode = number(start + 20),
                                .size = number(start + 36)};
    return true;
}

static bool walk(const unsigned char *data, size_t length, size_t hash_size, git_entry_visitor *visit, void *context)
{
    struct cursor cursor = {data + HEADER_BYTES, data + length, number(data + 4), hash_size, ""};
    for (uint32_t left = number(data + 8); left; left--) {
        struct git_entry entry;
        if (!read_entry(&cursor, &entry))
            return false;
        if (visit)
            visit(context, &entry, hash_size);
    }
    return true;
}

bool git_index_parse(const char *data, size_t length, git_entry_visitor *visit, void *context)
{
    const unsigned char *bytes = (const unsigned char *)data;
    if (length < HEADER_BYTES || memcmp(data, "DIRC", 4) != 0 || number(bytes + 4) < 2 || number(bytes + 4) > 4)
        return false;
    /* The index does not say which hash it uses. Each entry states its name's length, which fits only one. */
    size_t hash_size = walk(bytes, length, SHA1_BYTES, NULL, NULL) ? SHA1_BYTES : SHA256_BYTES;
    return (hash_size == SHA1_BYTES || walk(bytes, length, hash_size, NULL, NULL)) &&
           walk(bytes, length, hash_size, visit, context);
}
