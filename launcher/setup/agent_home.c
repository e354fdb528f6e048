#include "launcher/setup/agent_home.h"

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/reader.h"
#include "files/beneath.h"
#include "manifest/ruleset.h"
#include "session/agent.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
/* Beside each file: what the last launch carried into it. */
#define CARRIED_ENDING ".carried"

struct merge {
    int files[2];          /* the app's, and what was carried last; either may be -1 */
    const char *additions; /* JSON */
    bool only_adds;
    const json_t *rules; /* optional: which of the app's own keys last */
};

static json_t *load(int file, bool *is_damaged)
{
    AUTO_BUFFER text = {0};
    struct error ignored;
    if (file >= 0 && !fd_read_all(file, LIMIT_AGENT_FILE_BYTES, &text, &ignored))
        _exit(EXIT_FAILURE);
    AUTO(json_t) *json = agent_json_parse(buffer_text(&text), text.length);
    *is_damaged = text.length && !json_is_object(json);
    return json_is_object(json) ? TAKE(json) : json_object();
}

/*
 * The person's values replace the app's, and what they have removed since `last` goes. To a list of names the app may
 * have added its own, such as a permission.
 */
/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth */
static void merge_objects(json_t *own, const json_t *last, const json_t *now)
{
    AUTO(json_t) *both = json_object();
    json_object_update(both, (json_t *)last);
    json_object_update(both, (json_t *)now);
    const char *key;
    json_t *value;
    json_object_foreach (both, key, value) {
        json_t *mine = json_object_get(own, key), *old = json_object_get(last, key), *new = json_object_get(now, key);
        bool are_names = json_is_array(mine) && json_is_array(value) && json_is_string(json_array_get(mine, 0)) &&
                         !text_equal(key, "args");
        bool is_nested = are_names || (json_is_object(mine) && json_is_object(value));
        if (are_names) {
            ruleset_edit_list(own, key, old, RULES_REMOVE);
            ruleset_edit_list(own, key, new, 0);
        } else if (is_nested) {
            merge_objects(mine, json_is_object(old) ? old : NULL, new);
        } else if (new) {
            json_object_set(own, key, new);
        }
        if (!new && !(is_nested && json_array_size(mine) + json_object_size(mine)))
            json_object_del(own, key);
    }
}

/* Else one session could turn the person's hooks off for all later ones. Returns whether the app had set any. */
static bool reset_keys(json_t *own, const json_t *last, const json_t *rules)
{
    bool has_changes = false;
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (own, next, key, value)
        if (rules && !member_has(rules, "kept_from_sessions", key)) {
            has_changes |= json_object_size(last) && !json_equal(value, json_object_get(last, key));
            json_object_del(own, key);
        }
    return has_changes;
}

/* In a reader: "d" if the file is damaged, "r" if keys were reset and else "w"; then its new text, if it changes. */
static void answer_merged(const void *context, struct buffer *answer)
{
    const struct merge *merge = context;
    bool is_damaged, ignored;
    AUTO(json_t) *before = load(merge->files[0], &is_damaged);
    AUTO(json_t) *last = load(merge->files[1], &ignored);
    AUTO(json_t) *now = agent_json_parse(merge->additions, strlen(merge->additions));
    AUTO(json_t) *after = json_deep_copy(before);
    bool was_reset = reset_keys(after, last, merge->rules);
    merge_objects(after, last, now);
    AUTO_FREE char *merged = json_equal(before, after) ? text_copy("") : agent_json_format(after);
    buffer_printf(answer, "%c%s", is_damaged ? 'd' : was_reset ? 'r' : 'w', merged);
}

/* Root gives what it makes to the home's owner. */
static bool give(int fd, int folder)
{
    struct stat owner;
    return geteuid() != 0 || (fstat(folder, &owner) == 0 && fchown(fd, owner.st_uid, owner.st_gid) == 0);
}

/* The app may have put anything in the way, which must not stop later launches. */
static void set_aside(int folder, const char *name, mode_t wanted)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (S_ISDIR(status.st_mode) && ~status.st_mode & S_IRWXU)
        (void)!place_set_mode(&(struct place){folder, name}, S_IRWXU);
    if ((status.st_mode & S_IFMT) == wanted)
        return;
    AUTO_FREE char *aside = text_format("%s.set-aside-%lld", name, (long long)status.st_ino);
    (void)(S_ISLNK(status.st_mode) ? unlinkat(folder, name, 0) : renameat(folder, name, folder, aside));
}

/* Opens a folder beneath the home, and makes what is missing. */
static int open_folder(const char *home, const char *path)
{
    AUTO_LIST names = {0};
    list_split(&names, path, '/');
    set_aside(AT_FDCWD, home, S_IFDIR);
    int folder = open(home, FOLDER);
    for (size_t i = 0; folder >= 0 && i < names.count; i++) {
        AUTO_CLOSE int above = folder;
        set_aside(above, names.items[i], S_IFDIR);
        bool is_new = mkdirat(above, names.items[i], 0700) == 0;
        if ((folder = openat(above, names.items[i], FOLDER)) >= 0 && is_new && !give(folder, above))
            fd_close(&folder);
    }
    return folder;
}

static bool write_text(int folder, const char *name, const char *text)
{
    set_aside(folder, name, S_IFREG);
    AUTO_CLOSE int draft = draft_new(folder);
    return draft >= 0 && give(draft, folder) && fd_write_all(draft, text, strlen(text)) &&
           draft_install(draft, &(struct place){folder, name}, 0600, false);
}

static bool merge_into(const char *home, const char *path, struct merge merge, struct error *error)
{
    const char *name = path_name(path);
    AUTO_FREE char *parent = path_folder(path);
    AUTO_FREE char *carried = text_format("%s" CARRIED_ENDING, name);
    AUTO_FREE char *aside = text_format("%s.damaged", name);
    AUTO_CLOSE int folder = open_folder(home, parent);
    if (folder < 0)
        return fail_errno(error, "%s", parent);
    AUTO_CLOSE int file = merge.files[0] = beneath_open(folder, name);
    AUTO_CLOSE int last = merge.files[1] = merge.only_adds ? -1 : beneath_open(folder, carried);
    AUTO_BUFFER text = {0};
    struct stat status;
    if (fstat(file, &status) == 0 && (uint64_t)status.st_size > LIMIT_AGENT_FILE_BYTES)
        return fail(error, "%s is larger than %zu MiB: remove it", name, LIMIT_AGENT_FILE_BYTES / MIB);
    if (!reader_call(answer_merged, &merge, (struct reader_means){merge.files, COUNT(merge.files)}, &text, error))
        return fail_within(error, "%s", name);
    if (text.length <= 1 && last >= 0)
        return true;
    if (*buffer_text(&text) == 'r')
        say("an earlier session changed the agent's %s, which is as yours again but for permissions and looks", name);
    if (*buffer_text(&text) == 'd' && renameat(folder, name, folder, aside) == 0)
        say("the agent's %s is not JSON, so it starts afresh. The old one is %s/%s.damaged", name, home, path);
    return ((text.length <= 1 || write_text(folder, name, text.data + 1)) &&
            (merge.only_adds || write_text(folder, carried, merge.additions))) ||
           fail_errno(error, "%s", name);
}

struct copying {
    const char *home, *folder;
    uint64_t bytes;
    size_t left_out, diverged;
};

/* A conversation only grows, so one that the app has continued stays as it is. */
static bool copy_entry(void *context, const struct walk_entry *entry)
{
    struct copying *copying = context;
    struct place place = entry->place;
    if (!place_look(&place) || !S_ISREG(place.status.st_mode))
        return true;
    AUTO_FREE char *path = path_join(copying->folder, entry->path);
    AUTO_FREE char *parent = path_folder(path);
    AUTO_CLOSE int folder = open_folder(copying->home, parent);
    struct place own = {folder, place.name};
    if (place_look(&own) && !time_is_before(own.status.st_mtim, place.status.st_mtim))
        return true;
    AUTO_CLOSE int source = place_open(&place, O_RDONLY);
    AUTO_CLOSE int present = own.status.st_mode ? place_open(&own, O_RDONLY) : -1;
    /* A copy has its original's time, and so is older than its own birth until the app writes it. */
    bool is_apps = !time_is_before(own.status.st_mtim, place_birth(&own));
    if (present >= 0 && is_apps && !fd_starts_with(source, present)) {
        copying->diverged++;
        return true;
    }
    AUTO_CLOSE int draft = draft_new(folder);
    copying->bytes += (uint64_t)place.status.st_size;
    const struct timespec times[] = {place.status.st_atim, place.status.st_mtim};
    if (copying->bytes > LIMIT_CONVERSATIONS_BYTES || draft < 0 || !draft_copy_sparse(draft, source) ||
        !give(draft, folder) || futimens(draft, times) < 0 || !draft_install(draft, &own, 0600, false))
        copying->left_out++;
    return true;
}

static void copy_conversations(const char *home, char *const *folders)
{
    struct copying copying = {home, folders[0]};
    place_walk(&(struct place){AT_FDCWD, folders[1]}, "", &(struct walk){copy_entry, .context = &copying});
    if (copying.left_out)
        say("left out: %zu files of earlier conversations, for lack of room or beyond %zu MiB. The next launch goes on",
            copying.left_out, LIMIT_CONVERSATIONS_BYTES / MIB);
    if (copying.diverged)
        say("left out: your newer form of %zu files in %s, which a session has changed too", copying.diverged,
            folders[1]);
}

bool agent_home_fill(const char *home, const json_t *agent, const struct setup_plan *plan, struct error *error)
{
    const struct list *files = &plan->agent_files, *rows = &plan->setup.shown;
    for (size_t i = 0; i + 1 < files->count; i += 2) {
        struct merge merge = {.additions = files->items[i + 1]};
        for (size_t at = 0; agent_settings(agent, at); at++)
            if (text_equal(files->items[i], agent_usual_place(agent_settings(agent, at))))
                merge.rules = agent_settings(agent, at);
        if (!merge_into(home, files->items[i], merge, error))
            return fail_within(error, "cannot prepare the agent's home %s", home);
    }
    for (size_t i = 0; i + 1 < plan->agent_texts.count; i += 2) {
        char *const *row = plan->agent_texts.items + i;
        AUTO_FREE char *parent = path_folder(row[0]);
        AUTO_CLOSE int folder = open_folder(home, parent);
        if (folder < 0 || !write_text(folder, path_name(row[0]), row[1]))
            return fail_errno(error, "cannot write %s in the agent's home %s", row[0], home);
    }
    for (size_t i = 0; i + 2 < rows->count; i += 3)
        if (rows->items[i][0] == SHOW_SHARED || rows->items[i][0] == SHOW_APPS)
            close(open_folder(home, rows->items[i + 2]));
    for (size_t i = 0; i + 1 < plan->conversations.count; i += 2)
        copy_conversations(home, plan->conversations.items + i);
    return true;
}

bool agent_home_remember(const char *home, const json_t *agent, const struct list *answers, struct error *error)
{
    const json_t *place = json_object_get(agent, "answers");
    AUTO(json_t) *added =
        json_pack("{s:{s:o}}", member_text(place, "object"), member_text(place, "list"), json_list(answers));
    AUTO_FREE char *text = agent_json_format(added);
    return merge_into(home, agent_usual_path(agent, "settings"), (struct merge){.additions = text, .only_adds = true},
                      error);
}
