#include "launcher/session/claude.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/reader.h"
#include "session/guest.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define LIMIT_SETTINGS_BYTES (64 * MIB)
#define FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static const char *const carried_paths[] = {"CLAUDE.md", "skills",        "agents",
                                            "commands",  "output-styles", "keybindings.json"};
/* Settings that hold or fetch a login, or that name the host's own endpoints. Its own sandbox cannot nest in this one.
 */
static const char *const dropped_settings[] = {"env",
                                               "apiKeyHelper",
                                               "awsAuthRefresh",
                                               "awsCredentialExport",
                                               "forceLoginMethod",
                                               "forceLoginOrgUUID",
                                               "otelHeadersHelper",
                                               "sandbox"};

struct merge {
    int file;
    json_t *additions;
};

/*
 * In a reader: answers with the new text, or with nothing if the file already holds the additions. A file that is not
 * an object counts as empty. One that is too large gets no answer, so that it is not replaced.
 */
static void answer_merged(const void *context, struct buffer *answer)
{
    const struct merge *merge = context;
    AUTO_BUFFER text = {0};
    struct error ignored;
    errno = 0;
    AUTO(json_t) *before = merge->file >= 0 && fd_read_all(merge->file, LIMIT_SETTINGS_BYTES, &text, &ignored)
                               ? json_loadb(buffer_text(&text), text.length, JSON_ALLOW_NUL, NULL)
                               : NULL;
    if (errno == EFBIG || errno == ENOMEM)
        _exit(EXIT_FAILURE);
    AUTO(json_t) *after = must(json_is_object(before) ? json_deep_copy(before) : json_object());
    json_object_update_recursive(after, merge->additions);
    AUTO_FREE char *merged = json_equal(before, after) ? NULL : must(json_dumps(after, JSON_INDENT(2)));
    if (merged)
        buffer_append_text(answer, merged);
}

/* Root gives what it makes to the home's owner. */
static bool give(int fd, int folder)
{
    struct stat owner;
    return geteuid() != 0 || (fstat(folder, &owner) == 0 && fchown(fd, owner.st_uid, owner.st_gid) == 0);
}

/* The home is the app's to write, so no symlink in it is followed. */
static bool merge_into(int folder, const char *name, json_t *additions, struct error *error)
{
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUFFER text = {0};
    struct stat status;
    if (fstat(file, &status) == 0 && (size_t)status.st_size > LIMIT_SETTINGS_BYTES)
        return fail(error, "%s is larger than %zu MiB", name, LIMIT_SETTINGS_BYTES / MIB);
    if (!reader_call(answer_merged, &(struct merge){file, additions}, (struct reader_means){&file, 1}, &text, error))
        return fail_within(error, "%s", name);
    if (!text.length)
        return true;
    AUTO_FREE char *temporary = text_format("%s.%d.new", name, getpid());
    unlinkat(folder, temporary, 0);
    AUTO_CLOSE int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (fd >= 0 && give(fd, folder) && fd_write_all(fd, text.data, text.length) &&
            renameat(folder, temporary, folder, name) == 0) ||
           fail_errno(error, "%s", name);
}

static json_t *carried_settings(const char *own_folder)
{
    AUTO_FREE char *path = path_join(own_folder, "settings.json");
    struct error error;
    bool missing = false;
    AUTO(json_t) *settings = document_load(path, &missing, &error);
    if (!settings && !missing)
        say("your Claude Code settings are not carried in: %s", error.text);
    json_t *carried = json_is_object(settings) ? TAKE(settings) : json_object();
    for (size_t i = 0; i < COUNT(dropped_settings); i++)
        json_object_del(carried, dropped_settings[i]);
    /* Else WebFetch first asks the provider about each host, by a route that the gateway does not have. */
    json_object_set_new(carried, "skipWebFetchPreflight", json_true());
    return carried;
}

static void carry(const char *own_folder, const char *path, struct view *view)
{
    AUTO_FREE char *own = path_join(own_folder, path);
    AUTO_FREE char *source = realpath(own, NULL);
    AUTO_FREE char *inside = text_format("%s/.claude/%s", view->home, path);
    if (source)
        view_add(view, VIEW_PRIVATE, inside, source, RIGHT_READ);
}

/* Claude Code reads every file in rules/. The person's are shown one by one, which leaves room for one more. */
static void add_rules(const char *own_folder, const char *instructions, struct view *view)
{
    AUTO_FREE char *rules = path_join(own_folder, "rules");
    DIR *listing = opendir(rules);
    for (const struct dirent *child; listing && (child = readdir(listing));) {
        AUTO_FREE char *path = path_join("rules", child->d_name);
        if (!path_is_dots(child->d_name))
            carry(own_folder, path, view);
    }
    if (listing)
        closedir(listing);
    AUTO_FREE char *own = path_join(view->home, ".claude/rules/sharness-sandbox.md");
    view_add(view, VIEW_FILE, own, instructions, RIGHT_READ);
}

bool claude_prepare_home(const char *home, const char *workspace, const char *instructions, struct view *view,
                         struct error *error)
{
    AUTO_FREE char *own_home = path_of_home();
    AUTO_FREE char *own_folder =
        getenv("CLAUDE_CONFIG_DIR") ? text_copy(getenv("CLAUDE_CONFIG_DIR")) : path_join(own_home, ".claude");
    AUTO(json_t) *settings = carried_settings(own_folder);
    /* Its first-run screens need the internet. The person has agreed to this workspace by starting the session. */
    AUTO(json_t) *started = json_pack("{s:b, s:{s:{s:b}}}", "hasCompletedOnboarding", true, "projects", workspace,
                                      "hasTrustDialogAccepted", true);
    AUTO_CLOSE int top = open(home, FOLDER);
    bool is_new = mkdirat(top, ".claude", 0700) == 0;
    AUTO_CLOSE int folder = openat(top, ".claude", FOLDER);
    bool is_open = (folder >= 0 && (!is_new || give(folder, top))) || fail_errno(error, ".claude");
    if (!is_open || !merge_into(top, ".claude.json", started, error) ||
        !merge_into(folder, "settings.json", settings, error))
        return fail_within(error, "cannot prepare Claude Code's home, which you can reset by removing %s", home);
    for (size_t i = 0; i < COUNT(carried_paths); i++)
        carry(own_folder, carried_paths[i], view);
    add_rules(own_folder, instructions, view);
    return true;
}
