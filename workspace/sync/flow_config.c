/* Config, key by key. The private file is the person's, with the session's own keys that are not inert. */
#include "base/path.h"
#include "base/text.h"
#include "survey/git.h"
#include "workspace/git/lock.h"
#include "workspace/git/settings.h"
#include "workspace/sync/flow.h"

#include <string.h>

enum { BASE = SIDE_COUNT, FILE_COUNT, MOST_EDITS = 500 };

struct configs {
    char *paths[FILE_COUNT];
    struct buffer files[FILE_COUNT];
    json_t *settings[FILE_COUNT];
};

static void configs_free(struct configs *configs)
{
    for (int i = 0; i < FILE_COUNT; i++) {
        free(configs->paths[i]);
        buffer_free(&configs->files[i]);
        json_decref(configs->settings[i]);
    }
}

static bool same_bytes(const struct buffer *left, const struct buffer *right)
{
    return left->length == right->length && memcmp(buffer_text(left), buffer_text(right), left->length) == 0;
}

static bool same_values(const struct configs *configs, int one, int other, const char *key)
{
    const json_t *left = json_object_get(configs->settings[one], key),
                 *right = json_object_get(configs->settings[other], key);
    return left == right || json_equal(left, right);
}

static bool put(struct round *round, enum side side, const char *name, const struct buffer *before,
                const struct buffer *file)
{
    AUTO_FREE char *path = round_path(round, side, name);
    AUTO_LOCK(lock);
    AUTO_BUFFER present = {0};
    if (same_bytes(before, file) || (side == OWN && round->repository->is_orphan))
        return true;
    if (!lock_take(path, &lock))
        return round_postpone(round, name, NULL);
    (void)!disk_read(path, LIMIT_GIT_CONFIG_BYTES, &present);
    if (side == REAL)
        round_note_file(round, name, file->length ? file->data : NULL, file->length);
    errno = EAGAIN;
    if (!same_bytes(before, &present) || !lock_commit(&lock, file->length ? file->data : NULL, file->length, NULL))
        return round_postpone(round, name, NULL);
    AUTO_FREE char *digest = file->length ? digest_of(file->data, file->length) : NULL;
    map_set(round->now[side], name, digest);
    return true;
}

/* Where the person's git sends things, and who it says they are. */
static void tell_if_notable(struct round *round, const char *path, const char *key, const json_t *values)
{
    const char *value = json_string_value(json_array_get(values, 0));
    if (!text_ends(key, "url") && !text_starts(key, "user."))
        return;
    /* What comes before a URL's host may be a token. */
    const char *start = value && strstr(value, "://") ? strstr(value, "://") + strlen("://") : "";
    const char *host = memrchr(start, '@', strcspn(start, "/"));
    sync_tell_at_exit(round->sync, "setting", path, value ? "now has %s = %s%s" : "no longer has %s%s%.0s", key,
                      host ? "..." : "",
                      host    ? host
                      : value ? value
                              : "");
}

static bool has_url(const struct configs *configs, const char *remote)
{
    AUTO_FREE char *key = text_format("remote.%s.url", remote);
    const json_t *ours = json_object_get(configs->settings[OWN], key);
    return ours && (json_object_get(configs->settings[REAL], key) || settings_are_inert(key, ours, false));
}

/* The URL of one of the person's remotes may go to another, as when that is renamed. */
static bool is_known_url(const struct configs *configs, const char *key, const json_t *values)
{
    const char *other;
    json_t *theirs;
    json_object_foreach (configs->settings[REAL], other, theirs)
        if (glob_name("remote.*.url", key) && glob_name("remote.*.url", other) && json_equal(values, theirs))
            return true;
    return false;
}

static bool names_a_remote(const char *key)
{
    return glob_name("branch.*remote", key) || text_equal(key, "remote.pushdefault");
}

static bool is_url_in_use(const struct configs *configs, const char *key)
{
    const char *other;
    json_t *values;
    json_object_foreach (configs->settings[OWN], other, values)
        for (size_t i = 0; names_a_remote(other) && i < json_array_size(values); i++) {
            AUTO_FREE char *url = text_format("remote.%s.url", json_string_value(json_array_get(values, i)));
            if (text_equal(url, key))
                return true;
        }
    return false;
}

static bool is_inert(const struct configs *configs, const char *key, const json_t *values, bool is_new)
{
    bool names_remote = names_a_remote(key);
    if (!values && is_url_in_use(configs, key))
        return false;
    /* Git takes the name of a remote that has no URL for a path. */
    for (size_t i = 0; names_remote && i < json_array_size(values); i++) {
        const char *remote = json_string_value(json_array_get(values, i));
        AUTO_FREE char *url = text_format("remote.%s.url", remote);
        if (!text_equal(remote, ".") && !has_url(configs, remote) &&
            !is_known_url(configs, url, json_object_get(configs->settings[OWN], url)))
            return false;
    }
    return is_known_url(configs, key, values) || settings_are_inert(key, values, is_new);
}

/* Sorts the session's changes into `real`, which starts as the person's file, and the keys that stay. */
static bool divide(struct round *round, const char *name, const struct configs *configs, struct buffer *real,
                   struct list *staying, struct error *error)
{
    AUTO_LIST keys = {0};
    map_keys(configs->settings[OWN], &keys);
    map_keys(configs->settings[BASE], &keys);
    bool may_leave = real && round_may_leave(round, name) && !S_ISLNK(disk_status(configs->paths[REAL]).st_mode);
    for (size_t i = 0, edits = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        const json_t *values = json_object_get(configs->settings[OWN], key);
        if (same_values(configs, OWN, BASE, key) || !same_values(configs, REAL, BASE, key))
            continue;
        if (++edits > MOST_EDITS)
            return fail(error, "the session has changed more than %d settings", MOST_EDITS);
        bool leaves = may_leave && is_inert(configs, key, values, round->repository->is_new);
        /* A submodule that has moved. Git finds its working tree without this path, which a symlink could redirect. */
        bool is_dropped = may_leave && round->repository->is_module && text_equal(key, "core.worktree");
        if ((leaves || (is_dropped && json_object_get(configs->settings[REAL], key))) &&
            !settings_set(real, key, leaves ? values : NULL, error))
            return false;
        if (leaves)
            tell_if_notable(round, configs->paths[REAL], key, values);
        else if (real || !round->repository->is_module || !text_equal(key, "core.worktree"))
            list_add(staying, key);
    }
    return true;
}

static bool parse_all(struct configs *configs, struct error *error)
{
    for (int i = FILE_COUNT - 1; i >= 0; i--) {
        bool is_as_agreed = i != BASE && same_bytes(&configs->files[i], &configs->files[BASE]);
        configs->settings[i] =
            is_as_agreed ? json_incref(configs->settings[BASE]) : settings_parse(&configs->files[i], error);
        if (!configs->settings[i])
            return false;
    }
    return true;
}

void flow_config(struct round *round, const char *name, struct list *leftovers)
{
    CLEANUP(configs_free)
    struct configs configs = {
        {round_path(round, REAL, name), round_path(round, OWN, name), round_base_path(round, name)}};
    struct buffer *files = configs.files;
    bool is_there[FILE_COUNT];
    if (round_is_hidden(round, name))
        return;
    for (int i = 0; i < FILE_COUNT; i++)
        is_there[i] = disk_read(configs.paths[i], LIMIT_GIT_CONFIG_BYTES, &files[i]);
    bool we_changed = is_there[OWN] && !same_bytes(&files[OWN], &files[BASE]);
    bool they_changed = !same_bytes(&files[REAL], &files[BASE]);
    AUTO_BUFFER real = {0};
    AUTO_BUFFER own = {0};
    AUTO_LIST staying = {0};
    struct error error;
    buffer_append(&real, buffer_text(&files[REAL]), files[REAL].length);
    if (we_changed && !(parse_all(&configs, &error) && divide(round, name, &configs, leftovers ? NULL : &real,
                                                              leftovers ? leftovers : &staying, &error))) {
        sync_tell(round->sync, "stayed", configs.paths[REAL], "was not given the session's changes: %s", error.text);
        return;
    }
    if (leftovers)
        return;
    bool is_rebuilt = they_changed || !is_there[OWN];
    buffer_append(&own, buffer_text(is_rebuilt ? &real : &files[OWN]), is_rebuilt ? real.length : files[OWN].length);
    for (size_t i = 0; is_rebuilt && i < staying.count; i++)
        if (!settings_set(&own, staying.items[i], json_object_get(configs.settings[OWN], staying.items[i]), &error))
            return (void)round_postpone(round, name, error.text);
    if (!put(round, REAL, name, &files[REAL], &real) || !put(round, OWN, name, &files[OWN], &own))
        return;
    if (disk_write(configs.paths[BASE], buffer_text(&real), real.length, 0600))
        round_agree(round, name);
    else
        round_postpone(round, name, NULL);
}
