/* Whether git tracks a file, and has its very content. */
#include "base/bounds.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/reader.h"
#include "survey/git.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <string.h>

enum { SHA1_BYTES = 20 };

DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)

bool git_name_blob(const struct place *file, size_t hash_size, unsigned char name[GIT_HASH_BYTES])
{
    AUTO_FREE char *target = S_ISLNK(file->status.st_mode) ? place_read_link(file) : NULL;
    AUTO_CLOSE int fd = target ? -1 : place_open(file, O_RDONLY);
    AUTO_FREE char *head =
        text_format("blob %lld", target ? (long long)strlen(target) : (long long)file->status.st_size);
    AUTO(EVP_MD_CTX) *hash = must(EVP_MD_CTX_new());
    if (!EVP_DigestInit_ex(hash, hash_size == SHA1_BYTES ? EVP_sha1() : EVP_sha256(), NULL))
        return false;
    EVP_DigestUpdate(hash, head, strlen(head) + 1);
    if (target)
        EVP_DigestUpdate(hash, target, strlen(target));
    char block[32 * KIB];
    ssize_t length = 0;
    while (!target && (length = read(fd, block, sizeof block)) > 0)
        EVP_DigestUpdate(hash, block, (size_t)length);
    return length == 0 && EVP_DigestFinal_ex(hash, name, NULL);
}

/* The index that was read last. In a split one, an entry that replaces a shared one has no path. */
static struct listing {
    char *stamp;
    struct listed {
        char *path;
        unsigned char object[GIT_HASH_BYTES];
    } * entries;
    size_t count, hash_size;
} listing;

static void add_entry(void *context, const struct git_entry *entry, size_t hash_size)
{
    (void)context;
    listing.entries = array_grow(listing.entries, listing.count, sizeof *listing.entries);
    listing.entries[listing.count].path = text_copy(entry->path);
    memcpy(listing.entries[listing.count++].object, entry->object, listing.hash_size = hash_size);
}

static int compare_listed(const void *left, const void *right)
{
    return strcmp(((const struct listed *)left)->path, ((const struct listed *)right)->path);
}

static void add_shared(FILE *index, int folder, const char *name)
{
    char unused[GIT_SHARED_NAME_SIZE];
    size_t first = listing.count;
    AUTO_CLOSE int fd = beneath_open(folder, name);
    AUTO(FILE) *shared = git_index_open(fd);
    if (!shared || !git_index_parse(shared, add_entry, NULL, unused) || listing.count == first)
        return;
    size_t count = listing.count - first;
    AUTO_FREE bool *is_deleted = allocate(count * sizeof *is_deleted);
    git_index_deletions(index, listing.hash_size, is_deleted, count);
    listing.count = first;
    for (size_t i = 0; i < count; i++)
        if (is_deleted[i])
            free(listing.entries[first + i].path);
        else
            listing.entries[listing.count++] = listing.entries[first + i];
    qsort(listing.entries, listing.count, sizeof *listing.entries, compare_listed);
}

static void list_index(const char *git_folder)
{
    AUTO_CLOSE int folder = open(git_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd = beneath_open(folder, "index");
    struct stat status = {0};
    fstat(fd, &status);
    AUTO_FREE char *stamp = status_stamp(&status);
    if (text_equal(stamp, listing.stamp))
        return;
    for (size_t i = 0; i < listing.count; i++)
        free(listing.entries[i].path);
    free(listing.entries);
    free(listing.stamp);
    listing = (struct listing){TAKE(stamp)};
    char shared[GIT_SHARED_NAME_SIZE];
    AUTO(FILE) *index = git_index_open(fd);
    if (index && git_index_parse(index, add_entry, NULL, shared) && *shared)
        add_shared(index, folder, shared);
}

/* The first entry that is not before `path`, or NULL. */
static const struct listed *first_from(const char *path)
{
    size_t low = 0;
    for (size_t high = listing.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(listing.entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < listing.count ? &listing.entries[low] : NULL;
}

enum git_tracking git_tracks(const char *path, const struct place *file)
{
    reader_require();
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *top = NULL;
    AUTO_FREE char *git_folder = git_folder_above(parent, &top);
    if (!git_folder || !top)
        return GIT_UNTRACKED;
    list_index(git_folder);
    bool is_folder = S_ISDIR(file->status.st_mode);
    AUTO_FREE char *inner = text_format("%s%s", path + strlen(top) + 1, is_folder ? "/" : "");
    const struct listed *entry = first_from(inner);
    if (!entry || !(is_folder ? text_starts : text_equal)(entry->path, inner))
        return GIT_UNTRACKED;
    unsigned char name[GIT_HASH_BYTES];
    if (is_folder || (uint64_t)file->status.st_size > LIMIT_GIT_CONFIG_BYTES ||
        !git_name_blob(file, listing.hash_size, name))
        return GIT_TRACKED;
    bool is_same = memcmp(entry->object, name, listing.hash_size) == 0;
    for (size_t i = 0; i < listing.count && !*listing.entries[i].path; i++)
        is_same |= memcmp(listing.entries[i].object, name, listing.hash_size) == 0;
    return is_same ? GIT_TRACKED_AS_IS : GIT_TRACKED;
}
