#include "launcher/session/state.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define FORMAT "1\n"
#define FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

char *state_locate(const char *state, const char *workspace, struct error *error)
{
    if (state)
        return text_copy(state);
    AUTO_FREE char *real = realpath(workspace ? workspace : ".", NULL);
    if (!real)
        return error_set_errno(error, "cannot use the workspace %s", workspace ? workspace : "."), NULL;
    char hash[HASH_SIZE];
    hash_bytes(real, strlen(real), hash);
    AUTO_FREE char *states = path_of_states();
    AUTO_FREE char *name = text_format("%.64s", path_name(real));
    for (char *at = name; *at; at++)
        *at = (unsigned char)*at > '~' || *at <= ' ' ? '_' : *at;
    return text_format("%s/%s-%.12s", states, name, hash + strlen("sha256:"));
}

/* Held while the folder is set up or swept, so that sessions can start side by side. */
static int lock_folder(const char *path, struct error *error)
{
    int folder = open(path, FOLDER);
    if (folder < 0 || flock(folder, LOCK_EX) < 0) {
        error_set_errno(error, "cannot lock %s", path);
        fd_close(&folder);
    }
    return folder;
}

static bool write_if_missing(const char *state, const char *name, const char *text, struct error *error)
{
    AUTO_FREE char *path = path_join(state, name);
    return access(path, F_OK) == 0 || file_replace(path, text, strlen(text), 0600, error);
}

char *state_open(const char *path, struct error *error)
{
    AUTO_CLOSE int lock = folder_make(path, 0700, error) ? lock_folder(path, error) : -1;
    AUTO_FREE char *version_path = path_join(path, "version");
    AUTO_BUFFER version = {0};
    if (lock < 0 || !write_if_missing(path, "version", FORMAT, error) || !file_read(version_path, KIB, &version, error))
        return NULL;
    if (!text_equal(buffer_text(&version), FORMAT))
        return error_set(error, "%s is not a state folder of format 1: use a newer SHarness, or another --state", path),
               NULL;
    unsigned char key[FILTER_KEY_BYTES];
    char hex[2 * FILTER_KEY_BYTES + 1];
    randombytes_buf(key, sizeof key);
    if (!write_if_missing(path, "filter.key", sodium_bin2hex(hex, sizeof hex, key, sizeof key), error))
        return NULL;
    static const char *const folders[] = {"homes", "audit", "sessions"};
    for (size_t i = 0; i < COUNT(folders); i++)
        if (mkdirat(lock, folders[i], 0700) < 0 && errno != EEXIST)
            return error_set_errno(error, "cannot make %s/%s", path, folders[i]), NULL;
    char *real = realpath(path, NULL);
    if (!real)
        error_set_errno(error, "cannot use %s", path);
    return real;
}

bool state_filter_key(const char *state, unsigned char key[FILTER_KEY_BYTES], struct error *error)
{
    AUTO_FREE char *path = path_join(state, "filter.key");
    AUTO_BUFFER text = {0};
    if (!file_read(path, KIB, &text, error))
        return false;
    AUTO_IDENTITY *files = json_pack("{s:o}", "filter.key", json_text(buffer_text(&text)));
    return identity_filter_key(files, key, error) || fail_within(error, "%s", state);
}

/* --state may name a folder that was in use, and nothing but a session's own folder may be swept from it. */
static bool is_session_id(const char *name)
{
    return strlen(name) == SESSION_ID_SIZE - 1 && !name[strspn(name, "0123456789abcdef")];
}

static void list_sessions(const char *sessions, bool running, struct list *ids)
{
    DIR *listing = opendir(sessions);
    for (const struct dirent *child; listing && (child = readdir(listing));) {
        AUTO_CLOSE int folder = is_session_id(child->d_name) ? openat(dirfd(listing), child->d_name, FOLDER) : -1;
        if (folder >= 0 && (flock(folder, LOCK_SH | LOCK_NB) < 0) == running)
            list_add(ids, child->d_name);
    }
    if (listing)
        closedir(listing);
    list_sort(ids);
}

void state_sessions(const char *state, struct list *ids)
{
    AUTO_FREE char *sessions = path_join(state, "sessions");
    list_sessions(sessions, true, ids);
}

int state_begin_session(const char *state, const char *id, struct error *error)
{
    AUTO_FREE char *sessions = path_join(state, "sessions");
    AUTO_CLOSE int lock = lock_folder(sessions, error);
    if (lock < 0)
        return -1;
    AUTO_LIST dead = {0};
    list_sessions(sessions, false, &dead);
    for (size_t i = 0; i < dead.count; i++)
        tree_remove(lock, dead.items[i]);
    AUTO_FREE char *path = path_join(sessions, id);
    return folder_make(path, 0700, error) ? lock_folder(path, error) : -1;
}

static char *choose_session(const char *state, const char *id, struct error *error)
{
    AUTO_LIST ids = {0};
    state_sessions(state, &ids);
    if (id ? list_has(&ids, id) : ids.count == 1)
        return text_format("%s/sessions/%s", state, id ? id : ids.items[0]);
    AUTO_FREE char *running = list_join(&ids, ", ");
    if (ids.count)
        error_set(error, "choose a running session with --session: %s", running);
    else
        error_set(error, "no session is running in %s: run this in the session's workspace, or give its --state",
                  state);
    return NULL;
}

bool control_open_deployment(const char *manifest, const char *identity, const struct list *peers,
                             struct control *control, struct error *error)
{
    *control = (struct control){0};
    tls_initialise();
    signal(SIGPIPE, SIG_IGN);
    AUTO_IDENTITY *files = identity_load(identity, ROLE_LAUNCHER, error);
    if (!files || !(control->manifest = manifest_load(manifest, NULL, error)) ||
        !(control->mutual = mutual_new(control->manifest, ROLE_LAUNCHER, files, error)))
        return false;
    for (enum role_id role = ROLE_KMS; role < ROLE_COUNT; role++)
        control->peers[role] = (struct peer){control->mutual, role};
    for (size_t i = 0; i < peers->count; i++) {
        const char *address = strchr(peers->items[i], '=');
        AUTO_FREE char *name = text_slice(peers->items[i], strcspn(peers->items[i], "="));
        if (!address || role_from_name(name) < ROLE_KMS)
            return fail(error, "--peer %s: write ROLE=ADDRESS, with kms, net, fs, bash or llm", peers->items[i]);
        if (!endpoint_parse(address + 1, &control->peers[role_from_name(name)].endpoint, error))
            return false;
    }
    return true;
}

bool control_open(const char *state, const char *id, struct control *control, struct error *error)
{
    *control = (struct control){0};
    AUTO_FREE char *folder = choose_session(state, id, error);
    return folder && control_open_folder(folder, control, error);
}

bool control_open_folder(const char *folder, struct control *control, struct error *error)
{
    AUTO_FREE char *manifest = path_join(folder, "manifest.json");
    AUTO_LIST peers = {0};
    for (enum role_id role = ROLE_KMS; role < ROLE_COUNT; role++)
        list_printf(&peers, "%s=unix:%s/%s/socket", role_name(role), folder, role_name(role));
    if (!control_open_deployment(manifest, folder, &peers, control, error))
        return false;
    /* A launcher whose manifest has no "ask" does not listen. */
    AUTO_FREE char *launcher = text_format("unix:%s/launcher/socket", folder);
    control->peers[ROLE_LAUNCHER] = (struct peer){control->mutual, ROLE_LAUNCHER};
    return !control->manifest->ask.count || endpoint_parse(launcher, &control->peers[ROLE_LAUNCHER].endpoint, error);
}

bool control_is_awake(const struct control *control, struct error *error)
{
    struct error ignored;
    struct ucred launcher = {0};
    AUTO_CLOSE int fd = socket_connect(&control->peers[ROLE_LAUNCHER].endpoint, &ignored);
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &launcher, &(socklen_t){sizeof launcher});
    AUTO_FREE char *path = text_format("/proc/%d/status", launcher.pid);
    AUTO_BUFFER status = {0};
    return !file_read(path, 64 * KIB, &status, &ignored) || !strstr(buffer_text(&status), "\nState:\tT") ||
           fail(error, "the session is suspended: continue it with `fg`, and run this in another terminal");
}

void control_close(struct control *control)
{
    mutual_free(TAKE(control->mutual));
    manifest_release(TAKE(control->manifest));
}
