#include "workspace/disk.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <sodium.h>
#include <string.h>

DEFINE_AUTO(EVP_MD_CTX, EVP_MD_CTX_free)

bool disk_find(const char *path, struct place *place)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return place_find(root, path + 1, place);
}

struct stat disk_status(const char *path)
{
    AUTO_PLACE(place);
    return disk_find(path, &place) ? place.status : (struct stat){0};
}

bool disk_has(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return disk_status(path).st_mode != 0;
}

int disk_open(const char *path)
{
    AUTO_PLACE(place);
    return disk_find(path, &place) ? place_open(&place, O_RDONLY) : -1;
}

bool disk_read(const char *path, size_t limit, struct buffer *content)
{
    AUTO_CLOSE int fd = disk_open(path);
    struct error ignored;
    return fd >= 0 && fd_read_all(fd, limit, content, &ignored);
}

struct visit {
    bool (*visit)(void *context, const struct walk_entry *entry);
    void *context;
    bool is_whole;
};

static bool pass_entry(void *context, const struct walk_entry *entry)
{
    const struct visit *visit = context;
    return visit->visit(visit->context, entry);
}

static void note_closed(void *visit, const char *path)
{
    (void)path;
    ((struct visit *)visit)->is_whole = false;
}

bool disk_walk(const char *path, bool (*visit)(void *context, const struct walk_entry *entry), void *context)
{
    AUTO_PLACE(place);
    struct visit walk = {visit, context, true};
    if (!disk_find(path, &place) || !S_ISDIR(place.status.st_mode))
        return false;
    place_walk(&place, "", &(struct walk){pass_entry, note_closed, &walk});
    return walk.is_whole;
}

void disk_names(const char *path, struct list *names)
{
    AUTO_PLACE(place);
    if (disk_find(path, &place))
        place_names(&place, names);
}

static bool make_place(const char *path, struct place *place)
{
    if (disk_find(path, place))
        return true;
    for (const char *slash = path; errno == ENOENT && (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = text_slice(path, (size_t)(slash - path));
        if (!disk_find(folder, place) ||
            (!place->status.st_mode && mkdirat(place->folder, place->name, 0777) < 0 && errno != EEXIST))
            return false;
        errno = ENOENT;
    }
    return disk_find(path, place);
}

bool disk_make_folders(const char *path)
{
    AUTO_FREE char *inner = path_join(path, "-");
    AUTO_PLACE(place);
    return make_place(inner, &place);
}

bool disk_write(const char *path, const void *data, size_t length, mode_t mode)
{
    AUTO_PLACE(place);
    if (!make_place(path, &place))
        return false;
    AUTO_FREE char *target = S_ISLNK(mode) ? text_slice(data, length) : NULL;
    if (target)
        return place_link(&place, target);
    AUTO_CLOSE int draft = draft_new(place.folder);
    return draft >= 0 && fd_write_all(draft, data, length) && draft_install(draft, &place, mode & ACCESSPERMS, false);
}

bool disk_install(const char *path, int source, mode_t mode, const struct timespec *time)
{
    if (S_ISLNK(mode)) {
        char target[PATH_MAX];
        ssize_t length = pread(source, target, sizeof target, 0);
        return length >= 0 && disk_write(path, target, (size_t)length, mode);
    }
    AUTO_PLACE(place);
    AUTO_CLOSE int draft = make_place(path, &place) ? draft_new(place.folder) : -1;
    return draft >= 0 && draft_copy_sparse(draft, source) &&
           (!time || futimens(draft, (struct timespec[]){*time, *time}) == 0) &&
           draft_install(draft, &place, mode & ACCESSPERMS, false);
}

bool disk_copy(const char *from, const char *to)
{
    AUTO_PLACE(place);
    if (!disk_find(from, &place))
        return false;
    AUTO_FREE char *target = S_ISLNK(place.status.st_mode) ? place_read_link(&place) : NULL;
    if (target)
        return disk_write(to, target, strlen(target), S_IFLNK);
    AUTO_CLOSE int source = place_open(&place, O_RDONLY);
    return source >= 0 && disk_install(to, source, place.status.st_mode, &place.status.st_mtim);
}

struct copying {
    const char *from, *to;
    bool is_whole;
};

static bool copy_entry(void *context, const struct walk_entry *entry)
{
    struct copying *copying = context;
    AUTO_FREE char *from = path_join(copying->from, entry->path);
    AUTO_FREE char *to = path_join(copying->to, entry->path);
    mode_t type = entry->place.status.st_mode;
    copying->is_whole &=
        S_ISDIR(type) ? disk_make_folders(to) : (!S_ISREG(type) && !S_ISLNK(type)) || disk_copy(from, to);
    return true;
}

bool disk_copy_tree(const char *from, const char *to)
{
    struct copying copying = {from, to, true};
    return S_ISDIR(disk_status(from).st_mode) ? disk_walk(from, copy_entry, &copying) && copying.is_whole
                                              : disk_copy(from, to);
}

bool disk_remove(const char *path)
{
    AUTO_PLACE(place);
    return disk_find(path, &place) ? tree_remove(place.folder, place.name) : errno == ENOENT || errno == ENOTDIR;
}

void disk_prune(const char *path, const char *top)
{
    AUTO_FREE char *folder = text_copy(path);
    for (char *slash; (slash = strrchr(folder, '/')) && (size_t)(slash - folder) > strlen(top);) {
        *slash = '\0';
        AUTO_PLACE(place);
        if (!disk_find(folder, &place) || unlinkat(place.folder, place.name, AT_REMOVEDIR) < 0)
            return;
    }
}

char *disk_identity(const char *path)
{
    AUTO_PLACE(place);
    if (!disk_find(path, &place) || !place.status.st_mode)
        return NULL;
    struct timespec birth = place_birth(&place);
    return text_format("%llu %lld.%09ld", (unsigned long long)place.status.st_ino, (long long)birth.tv_sec,
                       birth.tv_nsec);
}

bool disk_is_settled(const struct stat *status)
{
    return time_is_before(status->st_ctim, clock_of_files());
}

static char *as_digits(const unsigned char digest[crypto_hash_sha256_BYTES])
{
    char digits[2 * crypto_hash_sha256_BYTES + 1];
    return text_copy(sodium_bin2hex(digits, sizeof digits, digest, crypto_hash_sha256_BYTES));
}

char *disk_digest(int fd)
{
    AUTO(EVP_MD_CTX) *hash = must(EVP_MD_CTX_new());
    unsigned char block[64 * KIB];
    ssize_t length = EVP_DigestInit_ex(hash, EVP_sha256(), NULL) ? 1 : -1;
    for (off_t at = 0; length > 0 && (length = pread(fd, block, sizeof block, at)) > 0; at += length)
        EVP_DigestUpdate(hash, block, (size_t)length);
    return length == 0 && EVP_DigestFinal_ex(hash, block, NULL) ? as_digits(block) : NULL;
}

char *digest_of(const void *data, size_t length)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, data, length);
    return as_digits(digest);
}

json_t *map_new(void)
{
    return must(json_object());
}

void map_set(json_t *map, const char *key, const char *text)
{
    if (text)
        json_object_set_new_nocheck(map, key, json_string_nocheck(text));
    else
        json_object_del(map, key);
}

bool set_covers(const json_t *set, const char *path)
{
    for (const char *end = path; *end && json_object_size(set);)
        if (json_object_getn(set, path, (size_t)((end = strchrnul(end + 1, '/')) - path)))
            return true;
    return false;
}

void map_keys(json_t *map, struct list *keys)
{
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
        list_add(keys, json_object_iter_key(at));
    list_sort(keys);
    size_t kept = 0;
    for (size_t i = 0; i < keys->count; i++) {
        char *key = TAKE(keys->items[i]);
        if (kept && text_equal(keys->items[kept - 1], key))
            free(key);
        else
            keys->items[kept++] = key;
    }
    keys->count = kept;
}

json_t *map_load(const char *path)
{
    json_t *map = map_new();
    AUTO_BUFFER content = {0};
    if (!disk_read(path, LIMIT_BUFFER_BYTES, &content) || !text_equal(buffer_text(&content), MAP_FORMAT))
        return map;
    const char *end = content.data + content.length;
    for (const char *key = content.data + sizeof MAP_FORMAT, *text; key < end && (text = key + strlen(key) + 1) < end;
         key = text + strlen(text) + 1)
        map_set(map, key, text);
    return map;
}

bool map_save(const char *path, json_t *map)
{
    AUTO_BUFFER content = {0};
    const char *key;
    json_t *text;
    buffer_append(&content, MAP_FORMAT, sizeof MAP_FORMAT);
    json_object_foreach (map, key, text) {
        buffer_append(&content, key, strlen(key) + 1);
        buffer_append(&content, json_string_value(text), json_string_length(text) + 1);
    }
    return !content.overflowed && disk_write(path, content.data, content.length, 0600);
}

bool text_same(const char *left, const char *right)
{
    return left == right || text_equal(left, right);
}
