#include "pki/folder.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "pki/retired.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

/* Every sandbox's trust store holds the interception CA, so it lasts through many renewals. */
#define INTERCEPTION_SECONDS (3650L * 24 * 3600)

static void list_names(struct list *names)
{
    list_split(names, "ca.pem filter.key intercept.key intercept.pem", ' ');
    for (enum role_id role = ROLE_LAUNCHER; role < ROLE_COUNT; role++) {
        list_printf(names, "%s.key", role_name(role));
        list_printf(names, "%s.pem", role_name(role));
    }
}

static bool read_present(const char *folder, const struct list *names, json_t *present, struct error *error)
{
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = path_join(folder, names->items[i]);
        AUTO_BUFFER text = {0};
        struct stat status;
        if (lstat(path, &status) < 0 && errno == ENOENT)
            continue;
        if (!file_read(path, LIMIT_PEM_BYTES, &text, error))
            return false;
        json_object_set_new(present, names->items[i], json_stringn_nocheck(buffer_text(&text), text.length));
    }
    return true;
}

static void carry_over(const json_t *present, const char *name, json_t *files)
{
    json_object_set_new(files, name, json_copy(json_object_get(present, name)));
}

/* A new tag key would change every placeholder, and with it the history of every conversation. */
static bool keep_filter_key(const json_t *present, json_t *files, struct error *error)
{
    unsigned char key[FILTER_KEY_BYTES];
    if (!json_object_get(present, "filter.key"))
        return true;
    carry_over(present, "filter.key", files);
    return identity_filter_key(present, key, error) || fail(error, "%s; remove it to get a new one", error->text);
}

/* One that would end before the role certificates is issued again, with the same name and key. */
static bool keep_interception(const json_t *present, long seconds, json_t *files, struct error *error)
{
    bool is_present = json_object_get(present, "intercept.pem") || json_object_get(present, "intercept.key");
    const json_t *source = is_present ? present : files;
    const char *key = member_text(source, "intercept.key");
    AUTO_CREDENTIAL old = {0};
    if (!credential_parse(member_text(source, "intercept.pem"), key ? key : "", &old, error))
        return fail(error, "intercept.pem and intercept.key: %s; remove both to get new ones", error->text);
    if (is_present) {
        carry_over(present, "intercept.pem", files);
        carry_over(present, "intercept.key", files);
        if (certificate_time(X509_get0_notAfter(old.certificate)) > (int64_t)time(NULL) + seconds)
            return true;
    }
    char name[65] = "SHarness interception CA";
    X509_NAME_get_text_by_NID(X509_get_subject_name(old.certificate), NID_commonName, name, sizeof name);
    struct certificate_request request = {.common_name = name, .seconds = INTERCEPTION_SECONDS, .key = old.key};
    AUTO_CREDENTIAL renewed = {0};
    if (!credential_issue(NULL, &request, &renewed, error))
        return false;
    credential_export(&renewed, "intercept", false, files);
    return true;
}

static bool write_file(const char *folder, const char *name, const json_t *text, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, name);
    return file_replace(path, json_string_value(text), json_string_length(text), text_ends(name, ".pem") ? 0644 : 0600,
                        error);
}

static bool back_up(const char *folder, json_t *present, const json_t *files, char **backup, struct error *error)
{
    const char *name;
    json_t *text;
    json_object_foreach (present, name, text) {
        if (json_equal(text, json_object_get(files, name)))
            continue;
        if (!*backup) {
            char now[TIMESTAMP_SIZE];
            clock_timestamp(now);
            if (!mkdtemp(*backup = text_format("%s/replaced-%.10s-XXXXXX", folder, now)))
                return fail_errno(error, "%s: cannot be written", folder);
        }
        if (!write_file(*backup, name, text, error))
            return false;
    }
    return true;
}

static bool install(const char *folder, const struct list *names, const json_t *present, const json_t *files,
                    struct error *error)
{
    if (!retired_keep(folder, present, error))
        return false;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        const json_t *old = json_object_get(present, name), *new = json_object_get(files, name);
        AUTO_FREE char *path = path_join(folder, name);
        if (old && !new &&unlink(path) < 0)
            return fail_errno(error, "%s: cannot be removed", path);
        if (new && !json_equal(old, new) && !write_file(folder, name, new, error))
            return false;
    }
    return true;
}

/* Whoever can write on the way to the folder can put a CA or a filter key of their own there. */
static bool check_place(const char *folder, struct error *error)
{
    AUTO_FREE char *given = *folder == '/' ? text_copy(folder) : text_format("./%s", folder);
    AUTO_FREE char *path = realpath(given, NULL);
    bool is_itself = path;
    for (char *slash; !path && (slash = strrchr(given, '/'));) {
        *slash = '\0';
        path = realpath(*given ? given : "/", NULL);
    }
    struct stat top, status;
    /* In a user namespace root has another number, and still owns the top folder. */
    for (; path && *path && stat("/", &top) == 0 && stat(path, &status) == 0; is_itself = false) {
        bool is_foreign = status.st_uid != geteuid() && status.st_uid != 0 && status.st_uid != top.st_uid;
        bool is_open = S_ISDIR(status.st_mode) && status.st_mode & S_IWOTH;
        if (is_open && (is_foreign || is_itself))
            return fail(error, "%s %sis writable by everyone, so others could replace the keys: choose another folder",
                        path, is_foreign ? "belongs to another user and " : "");
        if ((is_open && !(status.st_mode & S_ISVTX)) || (is_foreign && is_itself))
            say("warning: another user can write to %s, and so could replace the keys", path);
        *strrchr(path, '/') = '\0';
    }
    return true;
}

static void explain(const char *backup, time_t overlap_end)
{
    char end[TIMESTAMP_SIZE];
    strftime(end, sizeof end, "%Y-%m-%d %H:%M:%S UTC", gmtime_r(&overlap_end, &(struct tm){0}));
    say("the files that it replaced are in %s", backup);
    if (overlap_end)
        say("give every role its new files and SIGHUP, in any order, before %s. Until then the former keys work too: "
            "`pki init --overlap 0` revokes them",
            end);
    else
        say("old and new do not accept each other: give every role its new files, then send each SIGHUP");
}

bool pki_write_folder(const struct manifest *manifest, const char *folder, struct pki_terms terms, struct error *error)
{
    if (!check_place(folder, error) || !folder_make(folder, 0700, error))
        return false;
    AUTO_CLOSE int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "%s: cannot be locked", folder);
    AUTO_LIST names = {0};
    list_names(&names);
    AUTO_IDENTITY *present = must(json_object());
    if (!read_present(folder, &names, present, error))
        return false;
    time_t overlap_end;
    AUTO_IDENTITY *files = pki_issue(manifest, present, terms, &overlap_end, error);
    if (!files || !keep_filter_key(present, files, error) || !keep_interception(present, terms.seconds, files, error))
        return fail_within(error, "%s", folder);
    AUTO_FREE char *backup = NULL;
    if (!back_up(folder, present, files, &backup, error) || !install(folder, &names, present, files, error))
        return false;
    say("wrote the identity for %s to %s; it is valid for %ld days", manifest->hash, folder, terms.seconds / 24 / 3600);
    if (backup)
        explain(backup, overlap_end);
    return true;
}
