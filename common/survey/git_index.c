#include "base/text.h"
#include "survey/git.h"

#include <limits.h>
#include <sodium.h>
#include <string.h>

enum {
    HEADER_BYTES = 12,
    STAT_BYTES = GIT_STAT_BYTES,
    FLAG_BYTES = 2,
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
    ALIGNMENT = 8
};
enum { FLAG_ASSUME_VALID = 0x8000, KNOWN_EXTENDED_FLAGS = 0x6000 };
enum { FLAG_EXTENDED = 0x4000, NAME_LENGTH_MASK = 0xfff, STAGE_SHIFT = 12, MOST_EXTENSIONS = 16 };

struct cursor {
    FILE *input;
    uint32_t version;
    size_t hash_size;
    unsigned char fixed[STAT_BYTES + SHA256_BYTES + FLAG_BYTES];
    char path[NAME_LENGTH_MASK + 1]; /* version 4 writes each as a change to the one before */
};

static uint32_t number(const unsigned char *at)
{
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static bool take(struct cursor *cursor, void *bytes, size_t length)
{
    return fread_unlocked(bytes, 1, length, cursor->input) == length;
}

/* How much of the previous path this one keeps. */
static bool read_kept(struct cursor *cursor, size_t *kept)
{
    size_t dropped = 0, length = strlen(cursor->path);
    for (unsigned char byte; dropped <= length && take(cursor, &byte, 1); dropped++) {
        dropped = dropped << 7 | (byte & 0x7f);
        if (!(byte & 0x80)) {
            *kept = length - dropped;
            return dropped <= length;
        }
    }
    return false;
}

/* `before` is the size of the entry so far. */
static bool read_path(struct cursor *cursor, size_t length, size_t before)
{
    size_t kept = 0;
    if (cursor->version == 4 && (!read_kept(cursor, &kept) || kept > length))
        return false;
    if (!take(cursor, cursor->path + kept, length - kept + 1) || strnlen(cursor->path, length + 1) != length)
        return false;
    unsigned char padding[ALIGNMENT];
    return cursor->version == 4 || take(cursor, padding, ALIGNMENT - 1 - (before + length) % ALIGNMENT);
}

static bool read_entry(struct cursor *cursor, struct git_entry *entry)
{
    const unsigned char *fixed = cursor->fixed;
    size_t size = STAT_BYTES + cursor->hash_size + FLAG_BYTES;
    if (!take(cursor, cursor->fixed, size))
        return false;
    unsigned flags = (unsigned)fixed[size - 2] << 8 | fixed[size - 1];
    unsigned char more_flags[FLAG_BYTES] = {0};
    size_t extra = flags & FLAG_EXTENDED ? FLAG_BYTES : 0;
    if (!take(cursor, more_flags, extra) || !read_path(cursor, flags & NAME_LENGTH_MASK, size + extra))
        return false;
    *entry =
        (struct git_entry){.path = cursor->path,
                           .stat = fixed,
                           .flags = (flags & FLAG_ASSUME_VALID) | ((unsigned)more_flags[0] << 8 & KNOWN_EXTENDED_FLAGS),
                           .object = fixed + STAT_BYTES,
                           .mode = number(fixed + 24),
                           .stage = flags >> STAGE_SHIFT & 3,
                           .seconds = number(fixed + 8),
                           .nanoseconds = number(fixed + 12),
                           .inode = number(fixed + 20),
                           .size = number(fixed + 36)};
    /* A sparse file's hole would read as any number of entries. */
    return entry->mode != 0;
}

/* The "link" extension names the shared index. */
static void read_extensions(struct cursor *cursor, char shared[GIT_SHARED_NAME_SIZE])
{
    unsigned char head[8], hash[SHA256_BYTES];
    for (int count = 0; count < MOST_EXTENSIONS && take(cursor, head, sizeof head); count++) {
        if (memcmp(head, "link", 4) == 0 && take(cursor, hash, cursor->hash_size)) {
            sodium_bin2hex(stpcpy(shared, "sharedindex."), 2 * SHA256_BYTES + 1, hash, cursor->hash_size);
            return;
        }
        if (fseek(cursor->input, number(head + 4), SEEK_CUR) < 0)
            return;
    }
}

static bool read_entries(struct cursor *cursor, git_entry_visitor *visit, void *context)
{
    unsigned char header[HEADER_BYTES];
    rewind(cursor->input);
    if (!take(cursor, header, sizeof header) || memcmp(header, "DIRC", 4) != 0)
        return false;
    cursor->version = number(header + 4);
    cursor->path[0] = '\0';
    if (cursor->version < 2 || cursor->version > 4)
        return false;
    for (uint32_t left = number(header + 8); left; left--) {
        struct git_entry entry;
        if (!read_entry(cursor, &entry))
            return false;
        if (visit)
            visit(context, &entry, cursor->hash_size);
    }
    return true;
}

/* A bitmap in git's EWAH form: each marker word counts a run of equal words, and then the literal ones that follow. */
static void read_bitmap(struct cursor *cursor, bool *bits, size_t count)
{
    unsigned char word[8];
    uint64_t literals = 0;
    size_t at = 0;
    for (uint32_t left = take(cursor, word, sizeof word) ? number(word + 4) : 0;
         left && take(cursor, word, sizeof word); left--) {
        uint64_t value = (uint64_t)number(word) << 32 | number(word + 4);
        uint64_t length = 64 * (literals ? 1 : value >> 1 & UINT32_MAX);
        for (uint64_t bit = 0; bit < length && at < count; bit++)
            bits[at++] = (literals ? value >> bit : value) & 1;
        literals = literals ? literals - 1 : value >> 33;
    }
}

void git_index_deletions(FILE *index, size_t hash_size, bool *is_deleted, size_t count)
{
    struct cursor cursor = {index, .hash_size = hash_size};
    char shared[GIT_SHARED_NAME_SIZE] = "";
    if (read_entries(&cursor, NULL, NULL))
        read_extensions(&cursor, shared);
    if (*shared)
        read_bitmap(&cursor, is_deleted, count);
}

bool git_index_parse(FILE *index, git_entry_visitor *visit, void *context, char shared[GIT_SHARED_NAME_SIZE])
{
    /* The index does not say which hash it uses. Each entry states its name's length, which fits only one. */
    static const size_t hash_sizes[] = {SHA1_BYTES, SHA256_BYTES};
    *shared = '\0';
    for (size_t i = 0; i < COUNT(hash_sizes); i++) {
        struct cursor cursor = {index, .hash_size = hash_sizes[i]};
        if (!read_entries(&cursor, NULL, NULL))
            continue;
        read_extensions(&cursor, shared);
        return read_entries(&cursor, visit, context);
    }
    return false;
}
