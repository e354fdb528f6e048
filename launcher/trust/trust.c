/* One record for each manifest file: trusted/<hash of its path>.json, {"format", "path", "time", "hash", "manifest"}.
 */
#include "launcher/trust/trust.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#include <dirent.h>
#include <string.h>

enum { TRUST_FORMAT = 1 };

static char *records_folder(void)
{
    AUTO_FREE char *config = path_of_config();
    return path_join(config, "trusted");
}

/* The file's own name is not resolved, so that replacing it with a symlink does not make it another file. */
static char *absolute(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *real = realpath(parent, NULL);
    return path_join(real ? real : parent, path_name(path));
}

static char *record_path(const char *path)
{
    AUTO_FREE char *folder = records_folder();
    AUTO_FREE char *whole = absolute(path);
    char hash[HASH_SIZE];
    hash_bytes(whole, strlen(whole), hash);
    return text_format("%s/%s.json", folder, hash + strlen("sha256:"));
}

/* A record that is damaged or of another format trusts nothing. */
static json_t *record_load(const char *file)
{
    struct error ignored;
    AUTO_BUFFER text = {0};
    if (!file_read(file, 2 * LIMIT_DOCUMENT_BYTES, &text, &ignored))
        return NULL;
    AUTO(json_t) *record = document_parse(text.data, text.length, &ignored);
    return member_integer(record, "format", 0) == TRUST_FORMAT ? TAKE(record) : NULL;
}

static bool record_holds(const char *file, const char *hash)
{
    AUTO(json_t) *record = record_load(file);
    return text_equal(member_text(record, "hash"), hash);
}

static void list_records(struct list *files)
{
    AUTO_FREE char *folder = records_folder();
    DIR *listing = opendir(folder);
    for (const struct dirent *child; listing && (child = readdir(listing));)
        if (text_ends(child->d_name, ".json"))
            list_adopt(files, path_join(folder, child->d_name));
    if (listing)
        closedir(listing);
    list_sort(files);
}

bool trust_check(const struct manifest *manifest, const char *path, struct error *error)
{
    AUTO_FREE char *own = record_path(path);
    if (record_holds(own, manifest->hash))
        return true;
    AUTO_LIST files = {0};
    list_records(&files);
    for (size_t i = 0; i < files.count; i++)
        if (record_holds(files.items[i], manifest->hash))
            return true;
    AUTO_FREE char *word = text_shell_word(path);
    AUTO(json_t) *previous = record_load(own);
    return fail(error,
                "the manifest %s, and its hash is %s: review it with `sharness-ai manifest %s %s`, then run "
                "`sharness-ai manifest trust %s` or give --expect-hash",
                previous ? "has changed since you trusted it" : "is not trusted", manifest->hash,
                previous ? "diff" : "show", word, word);
}

bool trust_record(const struct manifest *manifest, const char *path, struct error *error)
{
    char time[TIMESTAMP_SIZE];
    clock_timestamp(time);
    AUTO_FREE char *folder = records_folder();
    AUTO_FREE char *file = record_path(path);
    AUTO_FREE char *whole = absolute(path);
    AUTO(json_t) *record = json_pack("{s:i, s:o, s:s, s:s, s:O}", "format", TRUST_FORMAT, "path", json_text(whole),
                                     "time", time, "hash", manifest->hash, "manifest", manifest->json);
    AUTO_FREE char *text = must(json_dumps(record, JSON_COMPACT));
    return folder_make(folder, 0700, error) && file_replace(file, text, strlen(text), 0600, error);
}

bool trust_forget(const char *path, const char *hash, struct error *error)
{
    AUTO_FREE char *own = record_path(path);
    AUTO_LIST files = {0};
    list_records(&files);
    bool found = false;
    for (size_t i = 0; i < files.count; i++) {
        if (!text_equal(files.items[i], own) && !record_holds(files.items[i], hash))
            continue;
        if (unlink(files.items[i]) < 0)
            return fail_errno(error, "cannot remove %s", files.items[i]);
        found = true;
    }
    return found || fail(error, "%s was not trusted", path);
}

json_t *trust_previous(const char *path)
{
    AUTO_FREE char *file = record_path(path);
    AUTO(json_t) *record = record_load(file);
    return json_incref(json_object_get(record, "manifest"));
}

json_t *trust_list(void)
{
    AUTO_LIST files = {0};
    list_records(&files);
    json_t *rows = json_array();
    for (size_t i = 0; i < files.count; i++) {
        AUTO(json_t) *record = record_load(files.items[i]);
        if (!member_text(record, "path") || !member_text(record, "hash"))
            continue;
        json_object_del(record, "manifest");
        json_object_del(record, "format");
        json_array_append(rows, record);
    }
    return rows;
}
