#include "launcher/session/claude.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "confine/guest.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define LIMIT_SETTINGS_BYTES (64 * MIB)
#define FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static const char *const carried_paths[] = {"CLAUDE.md", "skills",        "agents",          "commands",
                                            "rules",     "output-styles", "keybindings.json"};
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

/* The home is the app's to write, so no symlink in it is followed. A file that is not an object counts as empty. */
static json_t *read_object(int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUFFER text = {0};
    struct error ignored;
    AUTO(json_t) *json = fd >= 0 && fd_read_all(fd, LIMIT_SETTINGS_BYTES, &text, &ignored)
                             ? json_loadb(buffer_text(&text), text.length, JSON_ALLOW_NUL, NULL)
                             : NULL;
    return json_is_object(json) ? TAKE(json) : json_object();
}

/* Root gives what it makes to the home's owner. */
static bool give(int fd, int folder)
{
    struct stat owner;
    return geteuid() != 0 || (fstat(folder, &owner) == 0 && fchown(fd, owner.st_uid, owner.st_gid) == 0);
}

static bool merge_into(int folder, const char *name, json_t *additions)
{
    AUTO(json_t) *before = read_object(folder, name);
    AUTO(json_t) *after = json_deep_copy(before);
    json_object_update_recursive(after, additions);
    if (json_equal(before, after))
        return true;
    AUTO_FREE char *text = must(json_dumps(after, JSON_INDENT(2)));
    AUTO_FREE char *temporary = text_format("%s.%d.new", name, getpid());
    unlinkat(folder, temporary, 0);
    AUTO_CLOSE int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && give(fd, folder) && fd_write_all(fd, text, strlen(text)) &&
           renameat(folder, temporary, folder, name) == 0;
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

bool claude_prepare_home(const char *home, const char *workspace, struct view *view, struct error *error)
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
    if (folder < 0 || (is_new && !give(folder, top)) || !merge_into(top, ".claude.json", started) ||
        !merge_into(folder, "settings.json", settings))
        return fail_errno(error, "cannot prepare Claude Code's home, which you can reset by removing %s", home);
    for (size_t i = 0; i < COUNT(carried_paths); i++) {
        AUTO_FREE char *own = path_join(own_folder, carried_paths[i]);
        AUTO_FREE char *source = realpath(own, NULL);
        AUTO_FREE char *inside = path_join(GUEST_HOME "/.claude", carried_paths[i]);
        if (source)
            view_add(view, VIEW_PRIVATE, inside, source, RIGHT_READ);
    }
    return true;
}
