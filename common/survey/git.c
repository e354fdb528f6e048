#include "survey/git.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/reader.h"
#include "files/beneath.h"

#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <string.h>

bool git_read(int root, const char *path, size_t limit, struct buffer *content)
{
    reader_require();
    AUTO_CLOSE int fd = beneath_open(root, path);
    struct error ignored;
    return fd >= 0 && fd_read_all(fd, limit, content, &ignored);
}

char *git_read_pointer(int root, const char *path, const char *prefix)
{
    AUTO_BUFFER text = {0};
    if (!git_read(root, path, PATH_MAX, &text) || !text_starts(buffer_text(&text), prefix))
        return NULL;
    const char *start = buffer_text(&text) + strlen(prefix);
    return text_slice(start, strcspn(start, "\r\n"));
}

static int open_folder(const char *folder)
{
    return open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static char *resolve(const char *folder, const char *path)
{
    if (!path)
        return NULL;
    AUTO_FREE char *whole = path[0] == '/' ? text_copy(path) : path_join(folder, path);
    return realpath(whole, NULL);
}

static char *follow_pointer(const char *folder, const char *name, const char *prefix)
{
    AUTO_CLOSE int fd = open_folder(folder);
    AUTO_FREE char *written = git_read_pointer(fd, name, prefix);
    return resolve(folder, written);
}

FILE *git_index_open(int fd)
{
    reader_require();
    struct stat status;
    if (fstat(fd, &status) < 0 || (uint64_t)status.st_size > LIMIT_GIT_INDEX_BYTES)
        return NULL;
    return must(fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r"));
}

static void hash_entry(void *hash, const struct git_entry *entry, size_t hash_size)
{
    AUTO_FREE char *text = text_format("%o %u %s", entry->mode, entry->stage, entry->path);
    crypto_hash_sha256_update(hash, (const unsigned char *)text, strlen(text));
    crypto_hash_sha256_update(hash, entry->object, hash_size);
}

static void answer_digest(const void *index, struct buffer *answer)
{
    crypto_hash_sha256_state hash;
    unsigned char digest[crypto_hash_sha256_BYTES];
    char shared[GIT_SHARED_NAME_SIZE];
    crypto_hash_sha256_init(&hash);
    AUTO(FILE) *stream = git_index_open(*(const int *)index);
    if (stream && git_index_parse(stream, hash_entry, &hash, shared) && crypto_hash_sha256_final(&hash, digest) == 0)
        buffer_append(answer, digest, sizeof digest);
}

char *git_index_digest(int index)
{
    AUTO_BUFFER digest = {0};
    struct error ignored;
    char digits[2 * crypto_hash_sha256_BYTES + 1];
    if (!reader_call(answer_digest, &index, (struct reader_means){&index, 1}, &digest, &ignored) ||
        digest.length != crypto_hash_sha256_BYTES)
        return NULL;
    return text_format("sha256:%s", sodium_bin2hex(digits, sizeof digits, (unsigned char *)digest.data, digest.length));
}

/* It climbs by descriptor, since each whole path would cost as much again as its depth. */
char *git_folder_above(const char *folder, char **top)
{
    AUTO_FREE char *current = text_copy(folder);
    AUTO_CLOSE int level = -1;
    for (char *slash; (slash = strrchr(current, '/')); *slash = '\0') {
        AUTO_CLOSE int below = level;
        level = below < 0 ? open_folder(current) : openat(below, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        struct stat status;
        if (fstatat(level, ".git", &status, 0) < 0)
            continue;
        char *found =
            S_ISDIR(status.st_mode) ? path_join(current, ".git") : follow_pointer(current, ".git", "gitdir: ");
        if (found) {
            *top = TAKE(current);
            return found;
        }
    }
    return NULL;
}

static char *working_tree_of(const char *git_folder)
{
    AUTO_CLOSE int fd = open_folder(git_folder);
    AUTO_BUFFER text = {0};
    AUTO_LIST settings = {0};
    if (git_read(fd, "config", LIMIT_GIT_CONFIG_BYTES, &text))
        git_config_parse(buffer_text(&text), text.length, &settings);
    return resolve(git_folder, git_config_get(&settings, "core.worktree"));
}

static char *outside_folder(const char *workspace)
{
    AUTO_FREE char *own = follow_pointer(workspace, ".git", "gitdir: ");
    if (!own || path_within(own, workspace))
        return NULL;
    AUTO_FREE char *working_tree = working_tree_of(own);
    if (text_equal(working_tree, workspace) && !path_within(workspace, own))
        return TAKE(own);
    AUTO_FREE char *pointer = path_join(workspace, ".git");
    AUTO_FREE char *back = follow_pointer(own, "gitdir", "");
    AUTO_FREE char *common = follow_pointer(own, "commondir", "");
    AUTO_FREE char *expected = common ? text_format("%s/worktrees/%s", common, path_name(own)) : NULL;
    return text_equal(back, pointer) && text_equal(expected, own) ? TAKE(common) : NULL;
}

/* A home folder that is a repository of dotfiles has nothing to do with the projects in it. */
static char *folder_of_enclosing(const char *workspace, const char *top)
{
    if (git_tracks(workspace, &(struct place){.status.st_mode = S_IFDIR}) == GIT_UNTRACKED)
        return NULL;
    AUTO_FREE char *plain = path_join(top, ".git");
    struct stat status;
    return lstat(plain, &status) == 0 && S_ISDIR(status.st_mode) ? TAKE(plain) : outside_folder(top);
}

static const struct packing fact_members[] = {
    {'s', PACKED(struct git_facts, subfolder)},
    {'o', PACKED(struct git_facts, outside_folder)},
    {'n', PACKED(struct git_facts, nearest_folder)},
    {'c', PACKED(struct git_facts, guest_config)},
    {0},
};

static void answer_facts(const void *workspace, struct buffer *answer)
{
    AUTO_FREE char *top = NULL;
    AUTO_LIST person = {0};
    CLEANUP(git_facts_free) struct git_facts facts = {.nearest_folder = git_folder_above(workspace, &top)};
    bool is_beneath = top && !text_equal(top, workspace);
    facts.outside_folder = is_beneath ? folder_of_enclosing(workspace, top) : outside_folder(workspace);
    if (is_beneath && facts.outside_folder)
        facts.subfolder = text_copy((const char *)workspace + strlen(top) + 1);
    git_config_of_person(facts.nearest_folder, &person);
    facts.guest_config = git_config_for_guests(&person, geteuid() == 0, facts.subfolder);
    pack(fact_members, &facts, answer);
}

bool git_facts_find(const char *workspace, struct git_facts *facts, struct error *error)
{
    AUTO_BUFFER answer = {0};
    if (!reader_call(answer_facts, workspace, (struct reader_means){.opens_files = true}, &answer, error) ||
        !unpack(fact_members, answer.data, answer.length, facts, error))
        return fail_within(error, "cannot read git's files for %s", workspace);
    /* Sandboxes will write there, so the reader's word is not enough. */
    AUTO_FREE char *objects = facts->outside_folder ? path_join(facts->outside_folder, "objects") : NULL;
    if (objects && !path_is_folder(objects)) {
        free(TAKE(facts->outside_folder));
        free(TAKE(facts->subfolder));
    }
    return facts->guest_config || fail(error, "cannot read git's files for %s", workspace);
}

static void answer_alternates(const void *git_folder, struct buffer *answer)
{
    enum { MOST_ALTERNATES = 32 };
    AUTO_LIST folders = {0};
    list_adopt(&folders, path_join(git_folder, "objects"));
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_CLOSE int fd = open_folder(folders.items[i]);
        AUTO_BUFFER text = {0};
        AUTO_LIST lines = {0};
        if (git_read(fd, "info/alternates", LIMIT_GIT_CONFIG_BYTES, &text))
            list_split(&lines, buffer_text(&text), '\n');
        for (size_t line = 0; line < lines.count && folders.count <= MOST_ALTERNATES; line++) {
            AUTO_FREE char *real = resolve(folders.items[i], lines.items[line]);
            if (real && !list_has(&folders, real) && buffer_printf(answer, "%s\n", real))
                list_add(&folders, real);
        }
    }
}

void git_alternates(const char *git_folder, struct list *folders)
{
    AUTO_BUFFER answer = {0};
    struct error ignored;
    if (reader_call(answer_alternates, git_folder, (struct reader_means){.opens_files = true}, &answer, &ignored))
        list_split(folders, buffer_text(&answer), '\n');
}

void git_facts_free(struct git_facts *facts)
{
    pack_free(fact_members, facts);
}
