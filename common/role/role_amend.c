/*
 * Apart from role.c, so that a role with no rule to amend does not link the editor. In --state, a manifest's amendments
 * are a heading and then one line each.
 */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "manifest/amendment.h"
#include "role/role.h"
#include "role/state.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>

DEFINE_AUTO(DIR, closedir)

#define HEADING "sharness amendments 1\n"
#define LIMIT_SAVED_BYTES (16 * MIB)

static bool save(int fd, const json_t *amendment, struct error *error)
{
    AUTO_FREE char *text = must(json_dumps(amendment, JSON_COMPACT));
    size_t length = strlen(text);
    text[length++] = '\n';
    off_t end = lseek(fd, 0, SEEK_CUR);
    if ((size_t)end + length > LIMIT_SAVED_BYTES)
        return fail(error, "--state holds %zu bytes of amendments at most: put them in the manifest",
                    LIMIT_SAVED_BYTES);
    if (fd_write_all(fd, text, length) && fdatasync(fd) == 0)
        return true;
    error_set_errno(error, "the amendment cannot be saved in --state");
    if (ftruncate(fd, end) < 0 || lseek(fd, end, SEEK_SET) < 0)
        _exit(report(error, EXIT_FAILURE));
    return false;
}

bool role_amend(struct role *role, const json_t *amendment, struct error *error)
{
    AUTO_MANIFEST *amended = amendment_apply(role->manifest, amendment, error);
    if (!amended)
        return false;
    /* A launcher sends only what changes something. A mistyped rule must not be taken for gone. */
    if (!role->session.has_launcher && json_object_get(amendment, "remove") &&
        json_equal(amended->json, role->manifest->json))
        return fail(error, "there is no such rule to remove. A wider one may allow it");
    if (role->saved_amendments > 0 && !save(role->saved_amendments, amendment, error))
        return false;
    manifest_release(role->manifest);
    role->manifest = TAKE(amended);
    return true;
}

static bool replay(struct role *role, const char *line, size_t length, struct error *error)
{
    AUTO(json_t) *amendment = document_parse(line, length, error);
    AUTO_LIST problems = {0};
    char hash[HASH_SIZE];
    if (!amendment)
        return false;
    if (!schema_check(&shape_amendment, amendment, &problems))
        return fail(error, "%s", problems.items[0]);
    const char *latest = *role->amendment ? role->amendment : role->manifest->hash;
    if (!amendment_follows(role->manifest, latest, amendment, hash, error) || !role_amend(role, amendment, error))
        return false;
    memcpy(role->amendment, hash, sizeof hash);
    return true;
}

static bool replay_all(struct role *role, int fd, struct error *error)
{
    AUTO_BUFFER text = {0};
    if (!fd_read_all(fd, LIMIT_SAVED_BYTES, &text, error))
        return false;
    if (!text_starts(buffer_text(&text), HEADING))
        return fail(error, "is damaged, or not of version 1");
    const char *line = text.data + strlen(HEADING);
    for (const char *end; (end = memchr(line, '\n', text.length - (size_t)(line - text.data))); line = end + 1)
        if (!replay(role, line, (size_t)(end - line), error))
            return false;
    /* A last line without its end was never acknowledged. */
    off_t whole = line - text.data;
    return (ftruncate(fd, whole) == 0 && lseek(fd, whole, SEEK_SET) == whole) || fail_errno(error, "cannot be written");
}

/* So that going back to an earlier manifest does not bring back its amendments. */
static void retire_others(const char *folder, const char *start, const char *name)
{
    AUTO(DIR) *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *retired = text_format("retired-%s", entry->d_name);
        if (text_starts(entry->d_name, start) && !text_starts(entry->d_name, name))
            renameat(dirfd(listing), entry->d_name, dirfd(listing), retired);
    }
}

bool role_restore_amendments(struct role *role, const char *folder, struct error *error)
{
    AUTO_FREE char *start = text_format("amendments-%s-", role_name(role->definition->id));
    AUTO_FREE char *name = text_format("%s%s", start, role->manifest->hash + strlen("sha256:"));
    if (folder)
        retire_others(folder, start, name);
    if (!folder || !role->manifest->ask.count)
        return true;
    AUTO_CLOSE int fd = state_file_open(folder, name, HEADING, error);
    if (fd < 0)
        return false;
    if (!replay_all(role, fd, error))
        return fail_within(error, "--state: %s/%s", folder, name);
    role->saved_amendments = fd_take(&fd);
    return true;
}
