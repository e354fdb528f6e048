#include "workspace/git/index.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/disk.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <sodium.h>
#include <string.h>

enum { FLAG_EXTENDED = 0x4000, LONGEST_NAME = 0xfff, STAGE_SHIFT = 12, ALIGNMENT = 8 };

static void append(struct index *index, struct index_entry entry)
{
    index->entries = array_grow(index->entries, index->count, sizeof *index->entries);
    entry.path = text_copy(entry.path);
    index->entries[index->count++] = entry;
}

static void add_entry(void *context, const struct git_entry *read, size_t hash_size)
{
    struct index *index = context;
    struct index_entry entry = {(char *)read->path,       .mode = read->mode, .stage = read->stage,
                                .seconds = read->seconds, .size = read->size, .flags = read->flags};
    memcpy(entry.stat, read->stat, sizeof entry.stat);
    memcpy(entry.object, read->object, hash_size);
    index->was_plain &= !S_ISDIR(read->mode);
    append(index, entry);
}

static bool parse(const char *path, struct index *index, char shared[GIT_SHARED_NAME_SIZE], struct error *error)
{
    AUTO_CLOSE int fd = disk_open(path);
    struct stat status;
    index_free(index);
    index->was_plain = true;
    *shared = '\0';
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT || fail_errno(error, "the index cannot be read");
    if ((uint64_t)status.st_size > LIMIT_GIT_INDEX_BYTES)
        return fail(error, "the index is larger than %zu MiB", LIMIT_GIT_INDEX_BYTES / MIB);
    FILE *file = must(fdopen(fd_take(&fd), "r"));
    bool is_index = git_index_parse(file, add_entry, index, shared);
    fclose(file);
    index->time = status.st_mtim;
    index->was_plain &= !*shared;
    return is_index || fail(error, "the index is damaged");
}

bool index_load(const char *path, const char *shared_folder, const struct git_format *format, struct index *index,
                struct error *error)
{
    char shared[GIT_SHARED_NAME_SIZE];
    if (!parse(path, index, shared, error))
        return false;
    if (index->was_plain)
        return true;
    struct timespec time = index->time;
    AUTO_FREE char *folder = git_scratch("expanding");
    AUTO_FREE char *copy = path_join(folder, "index");
    AUTO_FREE char *tree = path_join(folder, "tree");
    AUTO_FREE char *rest = path_join(shared_folder, shared);
    AUTO_FREE char *rest_copy = path_join(folder, shared);
    if (!disk_remove(folder) || !disk_make_folders(tree) || !disk_copy(path, copy) ||
        (*shared && !disk_copy(rest, rest_copy) && errno != ENOENT))
        return fail_errno(error, "the index cannot be copied");
    const struct git_call call = {*format, copy, tree};
    if (!GIT(&call, error, "update-index", "--no-split-index", "--force-write-index") ||
        !parse(copy, index, shared, error))
        return false;
    index->time = time;
    index->was_plain = false;
    return true;
}

static int compare(const struct index_entry *left, const struct index_entry *right)
{
    int order = strcmp(left->path, right->path);
    return order ? order : (int)left->stage - (int)right->stage;
}

static bool is_safe(const struct index_entry *entry)
{
    for (const char *name = entry->path, *end = "/"; *end; name = end + 1) {
        size_t length = (size_t)((end = strchrnul(name, '/')) - name);
        if (strncmp(name, "..", length) == 0 || (length == strlen(".git") && strncasecmp(name, ".git", length) == 0))
            return false;
    }
    return entry->mode == (S_IFREG | 0644) || entry->mode == (S_IFREG | 0755) || entry->mode == S_IFLNK ||
           entry->mode == INDEX_GITLINK;
}

bool index_is_safe(const struct index *index)
{
    for (size_t i = 0; i < index->count; i++)
        if (!is_safe(&index->entries[i]) || (i && compare(&index->entries[i - 1], &index->entries[i]) >= 0))
            return false;
    return true;
}

bool index_entry_equal(const struct index_entry *left, const struct index_entry *right)
{
    return compare(left, right) == 0 && left->mode == right->mode && left->flags == right->flags &&
           memcmp(left->object, right->object, sizeof left->object) == 0;
}

bool index_equal(const struct index *left, const struct index *right)
{
    for (size_t i = 0; left->count == right->count && i < left->count; i++)
        if (!index_entry_equal(&left->entries[i], &right->entries[i]))
            return false;
    return left->count == right->count;
}

const struct index_entry *index_find(const struct index *index, const char *path)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(index->entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < index->count && text_equal(index->entries[low].path, path) ? &index->entries[low] : NULL;
}

/* Takes the stages of one path off the front of `rest`, which borrows its entries. */
static struct index take_path(struct index *rest, const char *path)
{
    struct index taken = {rest->entries};
    while (taken.count < rest->count && text_equal(rest->entries[taken.count].path, path))
        taken.count++;
    rest->entries = taken.count ? rest->entries + taken.count : rest->entries;
    rest->count -= taken.count;
    return taken;
}

static const char *first_path(const struct index *indexes, size_t count)
{
    const char *first = NULL;
    for (size_t i = 0; i < count; i++)
        if (indexes[i].count && (!first || strcmp(indexes[i].entries->path, first) < 0))
            first = indexes[i].entries->path;
    return first;
}

void index_merge(const struct index *base, const struct index *ours, const struct index *theirs, struct index *merged,
                 struct list *clashes)
{
    struct index rest[] = {*base, *ours, *theirs};
    *merged = (struct index){.time = ours->time.tv_sec < theirs->time.tv_sec ? ours->time : theirs->time};
    merged->time.tv_nsec = 0;
    for (const char *path; (path = first_path(rest, COUNT(rest)));) {
        struct index before = take_path(&rest[0], path), our = take_path(&rest[1], path),
                     their = take_path(&rest[2], path);
        bool is_theirs = index_equal(&before, &our);
        if (!is_theirs && !index_equal(&before, &their) && !index_equal(&our, &their))
            list_add(clashes, path);
        const struct index *chosen = is_theirs ? &their : &our;
        for (size_t i = 0; i < chosen->count; i++)
            append(merged, chosen->entries[i]);
    }
}

static void append_short(struct buffer *file, unsigned number)
{
    buffer_append(file, &(uint16_t){htons((uint16_t)number)}, sizeof(uint16_t));
}

void index_write(const struct index *index, bool is_sha256, struct buffer *file)
{
    uint32_t version = 2;
    for (size_t i = 0; i < index->count; i++)
        version = index->entries[i].flags & ~(unsigned)INDEX_ASSUME_VALID ? 3 : version;
    buffer_append_text(file, "DIRC");
    buffer_append(file, (uint32_t[]){htonl(version), htonl((uint32_t)index->count)}, 2 * sizeof version);
    for (size_t i = 0; i < index->count; i++) {
        const struct index_entry *entry = &index->entries[i];
        size_t start = file->length, length = strlen(entry->path);
        unsigned more = entry->flags & ~(unsigned)INDEX_ASSUME_VALID;
        buffer_append(file, entry->stat, sizeof entry->stat);
        buffer_append(file, entry->object, is_sha256 ? SHA256_BYTES : SHA1_BYTES);
        append_short(file, (entry->flags & INDEX_ASSUME_VALID) | (more ? FLAG_EXTENDED : 0) |
                               entry->stage << STAGE_SHIFT | (unsigned)(length < LONGEST_NAME ? length : LONGEST_NAME));
        if (more)
            append_short(file, more);
        buffer_append(file, entry->path, length);
        buffer_append(file, (char[ALIGNMENT]){0}, ALIGNMENT - (file->length - start) % ALIGNMENT);
    }
    unsigned char checksum[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    file->overflowed |=
        !EVP_Digest(file->data, file->length, checksum, &size, is_sha256 ? EVP_sha256() : EVP_sha1(), NULL);
    buffer_append(file, checksum, size);
}

char *index_object_name(const struct index_entry *entry, bool is_sha256)
{
    char digits[2 * SHA256_BYTES + 1];
    return text_copy(sodium_bin2hex(digits, sizeof digits, entry->object, is_sha256 ? SHA256_BYTES : SHA1_BYTES));
}

void index_free(struct index *index)
{
    for (size_t i = 0; i < index->count; i++)
        free(index->entries[i].path);
    free(index->entries);
    *index = (struct index){0};
}
