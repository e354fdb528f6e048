#include "workspace/watcher.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/reader.h"
#include "workspace/orders.h"
#include "workspace/record.h"

#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum { BLIND_LOOK_MS = 1000 };

struct watcher {
    struct survey_options options;
    struct survey *survey;
    bool is_staged, is_last_look;
    int orders, notices;
    json_t *folders;         /* watch descriptor: path */
    json_t *listed;          /* the folders listed since the present batch of notices was read, as a set */
    bool is_blind;           /* some folder has no watch, so everything is looked at on a timer */
    struct list git_folders; /* as they were at the start */
    json_t *tracked;         /* each exempt path: its record_stamp at the start */
    json_t *forbidden;       /* the paths of ORDER_FORBID, as a set */
    json_t *told;            /* the paths that have appeared, as a set */
};

static void give(const struct watcher *watcher, enum order order, const char *text)
{
    AUTO_FREE char *message = text_format("%c%s", order, text);
    if (write(watcher->orders, message, strlen(message)) < 0)
        _exit(EXIT_FAILURE);
}

static void add_watch(struct watcher *watcher, const char *handle, const char *path)
{
    int number = inotify_add_watch(watcher->notices, handle, IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW);
    AUTO_FREE char *key = text_format("%d", number);
    if (number >= 0)
        json_object_set_new(watcher->folders, key, json_string_nocheck(path));
    else if (errno == ENOSPC || errno == ENOMEM || errno == EBADF)
        watcher->is_blind = true;
}

static void on_folder(void *context, const char *path, const struct place *place)
{
    struct watcher *watcher = context;
    if (watcher->is_last_look)
        return;
    if (watcher->listed)
        json_object_set_new_nocheck(watcher->listed, path, json_true());
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d/%s", place->folder, place->name);
    add_watch(watcher, handle, path);
    /* An overlay does not announce what the person puts beneath it. */
    AUTO_FREE char *real = watcher->is_staged ? areas_host_path(&watcher->options.areas, path) : NULL;
    if (real)
        add_watch(watcher, real, path);
}

static void on_git_folder(void *watcher, const char *path)
{
    list_add(&((struct watcher *)watcher)->git_folders, path);
}

static void on_marked(void *context, const char *path, enum mark mark)
{
    static const enum order covers[] = {[MARK_UNREADABLE] = ORDER_COVER_UNREADABLE,
                                        [MARK_HIDDEN] = ORDER_COVER_HIDDEN,
                                        [MARK_PROTECTED] = ORDER_COVER_PROTECTED};
    struct watcher *watcher = context;
    if (!watcher->is_last_look)
        give(watcher, covers[mark], path);
}

static void on_unmarked(void *context, const char *path)
{
    struct watcher *watcher = context;
    if (!watcher->is_last_look)
        give(watcher, ORDER_LIFT, path);
}

static void on_appeared(void *context, const char *path)
{
    struct watcher *watcher = context;
    bool is_one_too_many = !watcher->is_last_look && json_object_size(watcher->told) > MOST_REPORTS;
    if (!json_object_get(watcher->forbidden, path) && (json_object_get(watcher->told, path) || is_one_too_many))
        return;
    json_object_set_new_nocheck(watcher->told, path, json_true());
    give(watcher, watcher->is_last_look ? ORDER_TELL_CREATED : ORDER_TELL_APPEARED, path);
}

static void settle(struct watcher *watcher)
{
    AUTO_FREE char *count = text_format("%zu", survey_mark_count(watcher->survey));
    give(watcher, ORDER_SETTLED, count);
}

static json_t *stamp_of(const struct watcher *watcher, const char *path)
{
    AUTO_PLACE(place);
    AUTO_FREE char *stamp = areas_find(&watcher->options.areas, path, &place) ? record_stamp(&place) : text_copy("");
    return json_string(stamp);
}

static void give_each(const struct watcher *watcher, enum order order, const struct list *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        give(watcher, order, texts->items[i]);
}

/* A staged one does no harm, since `changes apply` refuses it. */
static void forbid_redirects(const struct watcher *watcher, const char *git_folder)
{
    for (const char *const *name = record_redirects; *name && !watcher->is_staged; name++) {
        AUTO_FREE char *path = path_join(git_folder, *name);
        AUTO_PLACE(place);
        if (areas_find(&watcher->options.areas, path, &place) || !survey_would_report(watcher->survey, path))
            continue;
        json_object_set_new_nocheck(watcher->forbidden, path, json_true());
        give(watcher, ORDER_FORBID, path);
    }
}

static void take_first_look(struct watcher *watcher)
{
    watcher->survey = survey_new(&watcher->options);
    const struct path_lists *additions = survey_additions(watcher->survey);
    give_each(watcher, ORDER_ADD_PROTECT, &additions->protect);
    give_each(watcher, ORDER_ADD_HIDE, &additions->hide);
    give_each(watcher, ORDER_ADD_EXEMPT, &additions->exempt);
    for (size_t i = 0; i < additions->exempt.count; i++) {
        const char *path = additions->exempt.items[i];
        json_t *stamp = stamp_of(watcher, path);
        if (json_string_length(stamp))
            give(watcher, ORDER_TELL_TRACKED, path);
        json_object_set_new_nocheck(watcher->tracked, path, stamp);
    }
    for (size_t i = 0; i < watcher->git_folders.count; i++)
        forbid_redirects(watcher, watcher->git_folders.items[i]);
    if (watcher->is_blind)
        give(watcher, ORDER_TELL_BLIND, "");
    settle(watcher);
}

/* Returns whether git has written an index. */
static bool handle_notice(struct watcher *watcher, const struct inotify_event *notice)
{
    AUTO_FREE char *key = text_format("%d", notice->wd);
    const char *folder = json_string_value(json_object_get(watcher->folders, key));
    if (notice->mask & IN_Q_OVERFLOW)
        survey_again(watcher->survey, "");
    if (notice->mask & IN_IGNORED)
        json_object_del(watcher->folders, key);
    if (!folder || !notice->len)
        return false;
    AUTO_FREE char *path = path_join(folder, notice->name);
    /* Otherwise each level of a new tree would cost a look at all that is beneath it. */
    if (!json_object_get(watcher->listed, folder))
        survey_again(watcher->survey, path);
    return text_equal(notice->name, "index") && path_in_git(path);
}

static void read_notices(struct watcher *watcher)
{
    static _Alignas(struct inotify_event) char batch[MIB];
    ssize_t length = read(watcher->notices, batch, sizeof batch);
    bool has_new_index = false;
    watcher->listed = must(json_object());
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *notice = (const void *)(batch + at);
        has_new_index |= handle_notice(watcher, notice);
        at += (ssize_t)(sizeof *notice + notice->len);
    }
    json_decref(TAKE(watcher->listed));
    /* A checkout writes its files before the index that lists them. */
    if (has_new_index)
        survey_ask_git_again(watcher->survey);
}

static void follow_changes(struct watcher *watcher)
{
    struct pollfd waited[] = {{watcher->orders, POLLIN, 0}, {watcher->notices, POLLIN, 0}};
    int64_t looked_ms = clock_ms();
    while (poll(waited, COUNT(waited), watcher->is_blind ? BLIND_LOOK_MS : -1) < 0 || !waited[0].revents) {
        give(watcher, ORDER_BUSY, "");
        read_notices(watcher);
        if (watcher->is_blind && clock_ms() - looked_ms >= BLIND_LOOK_MS) {
            survey_again(watcher->survey, "");
            looked_ms = clock_ms();
        }
        settle(watcher);
    }
}

static void take_last_look(struct watcher *watcher)
{
    give(watcher, ORDER_BUSY, "");
    watcher->is_last_look = true;
    json_object_clear(watcher->told);
    if (watcher->options.manifest->fs.protect.count || survey_additions(watcher->survey)->protect.count)
        survey_again(watcher->survey, "");
    const char *path;
    json_t *before;
    json_object_foreach (watcher->tracked, path, before) {
        AUTO(json_t) *now = stamp_of(watcher, path);
        if (!json_equal(before, now))
            give(watcher, ORDER_TELL_CHANGED, path);
    }
    give(watcher, ORDER_DONE, "");
}

static _Noreturn void watch(const struct survey_options *options, bool is_staged, int orders)
{
    static const struct survey_events events = {on_folder, on_git_folder, on_marked, on_unmarked, on_appeared};
    struct watcher watcher = {*options,
                              .is_staged = is_staged,
                              .orders = orders,
                              .notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                              .folders = must(json_object()),
                              .tracked = must(json_object()),
                              .forbidden = must(json_object()),
                              .told = must(json_object())};
    watcher.options.events = &events;
    watcher.options.context = &watcher;
    prctl(PR_SET_NAME, "sharness-watch");
    const int fds[] = {orders, watcher.notices, options->areas.roots[AREA_WORKSPACE], options->areas.roots[AREA_GIT]};
    struct error error;
    if (!reader_become((struct reader_means){fds, COUNT(fds), .opens_files = true}, &error)) {
        give(&watcher, ORDER_UNCONFINED, error.text);
        _exit(EXIT_UNENFORCEABLE);
    }
    /* A signal to a whole service must not end the watch while commands still run. */
    process_ignore_ending_signals();
    take_first_look(&watcher);
    follow_changes(&watcher);
    take_last_look(&watcher);
    _exit(0);
}

pid_t watcher_start(const struct survey_options *options, bool is_staged, int *orders, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(error, "cannot start the workspace's watcher"), -1;
    *orders = ends[0];
    AUTO_CLOSE int far_end = ends[1];
    pid_t child = fork();
    if (child == 0)
        watch(options, is_staged, far_end);
    if (child < 0)
        error_set_errno(error, "cannot start the workspace's watcher");
    return child;
}
