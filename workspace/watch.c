#include "workspace/watch.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/record.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>

enum { POLL_SECONDS = 1, MOST_REPORTS = 200 };

struct watch {
    struct survey *survey;
    const struct covers *covers;
    const char *state;
    bool is_staged;
    int notices;
    json_t *folders; /* watch descriptor: path */
    bool is_blind;   /* some folder has no watch, so everything is looked at on a timer */
    struct event *on_notice, *on_timer;
    workspace_report *on_finding;
    void *context;

    struct list once_hidden;
    json_t *first_marks; /* as they were at the start */
    json_t *tracked;     /* path: its record_stamp at the start */
    struct list appeared;
    size_t reports;
};

static void add_watch(struct watch *watch, const char *handle, const char *path)
{
    int number = inotify_add_watch(watch->notices, handle, IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW);
    AUTO_FREE char *key = text_format("%d", number);
    if (number >= 0)
        json_object_set_new(watch->folders, key, json_string_nocheck(path));
    else if (errno == ENOSPC || errno == ENOMEM || errno == EBADF)
        watch->is_blind = true;
}

static void add_folder(void *context, const char *path, const struct place *place)
{
    struct watch *watch = context;
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d/%s", place->folder, place->name);
    add_watch(watch, handle, path);
    /* An overlay does not announce what the person puts beneath it. */
    AUTO_FREE char *real = watch->is_staged ? survey_host_path(watch->survey, path) : NULL;
    if (real)
        add_watch(watch, real, path);
}

struct watch *watch_new(struct survey *survey, const struct covers *covers, const struct workspace_options *options)
{
    struct watch *watch = allocate(sizeof *watch);
    *watch = (struct watch){
        survey, covers, options->state, options->stage, inotify_init1(IN_NONBLOCK | IN_CLOEXEC), must(json_object())};
    record_load_hidden(options->state, &watch->once_hidden);
    survey->once_hidden = &watch->once_hidden;
    survey->on_folder = add_folder;
    survey->context = watch;
    return watch;
}

static bool apply(struct watch *watch, struct list *placed, struct error *error)
{
    watch->survey->saw_mark = false;
    if (!covers_apply(watch->covers, watch->survey, placed, error))
        return false;
    size_t before = watch->once_hidden.count;
    for (size_t i = 0; i < placed->count; i++)
        if (json_integer_value(json_object_get(watch->survey->marks, placed->items[i])) == MARK_HIDDEN)
            list_add_once(&watch->once_hidden, placed->items[i]);
    return before == watch->once_hidden.count || record_save_hidden(watch->state, &watch->once_hidden, error);
}

static json_t *stamp_of(const struct watch *watch, const char *path)
{
    AUTO_PLACE(place);
    AUTO_FREE char *stamp = survey_find(watch->survey, path, &place) ? record_stamp(&place) : text_copy("");
    return json_string(stamp);
}

bool watch_begin(struct watch *watch, struct error *error)
{
    const struct survey *survey = watch->survey;
    AUTO_LIST placed = {0};
    if (!apply(watch, &placed, error))
        return false;
    watch->first_marks = must(json_copy(survey->marks));
    watch->tracked = must(json_object());
    for (size_t i = 0; i < survey->rules.lists.exempt.count; i++) {
        const char *path = survey->rules.lists.exempt.items[i];
        json_t *stamp = stamp_of(watch, path);
        if (json_string_length(stamp))
            say("%s is not hidden, because git tracks it", path);
        json_object_set_new_nocheck(watch->tracked, path, stamp);
    }
    for (size_t i = 0; i < placed.count; i++)
        if (json_integer_value(json_object_get(survey->marks, placed.items[i])) == MARK_UNREADABLE)
            say("%s is hidden though git tracks it, so `git add -A` will fail on it in the session", placed.items[i]);
    return true;
}

static void tell(struct watch *watch, const char *kind, const char *path, const char *sentence, bool at_exit)
{
    if (!watch->on_finding || (!at_exit && ++watch->reports > MOST_REPORTS))
        return;
    AUTO_FREE char *message = text_format("%s %s", path, sentence);
    watch->on_finding(watch->context,
                      json_pack("{s:o, s:o, s:s, s:b}", "message", json_text(message), "path", json_text(path), "kind",
                                kind, "at_exit", at_exit),
                      false);
}

static void give_up(const struct watch *watch, const struct error *error)
{
    if (watch->on_finding)
        watch->on_finding(watch->context, json_pack("{s:o}", "message", json_text(error->text)), true);
}

/* A staged one does no harm, since `changes apply` refuses it. */
static bool redirects_git(const struct watch *watch, const char *path)
{
    const struct survey *survey = watch->survey;
    AUTO_FREE char *folder = path_folder(path);
    return !watch->is_staged &&
           (text_equal(path_name(path), "commondir") || text_equal(path_name(path), "config.worktree")) &&
           list_has(&survey->git_folders, text_equal(folder, ".git") && survey->paths[AREA_GIT] ? ".git/" : folder);
}

static void take_away(struct watch *watch, const char *path)
{
    AUTO_PLACE(place);
    struct error error;
    /* Through the host's own mount: root is nobody on an idmapped one. */
    const char *inner;
    AUTO_CLOSE int root = open(watch->survey->paths[survey_area(watch->survey, path, &inner)], O_PATH | O_CLOEXEC);
    if (!place_find(root, inner, &place) || !place.status.st_mode)
        return;
    AUTO_FREE char *kept = record_move_away(watch->state, &place, &error);
    if (!kept) {
        error_prefix(&error, "%s would redirect git's config and hooks, and must be removed before you run git", path);
        return give_up(watch, &error);
    }
    AUTO_FREE char *sentence = text_format("would have redirected git's config and hooks; it was moved to %s", kept);
    tell(watch, "moved", path, sentence, false);
}

static void handle_appeared(struct watch *watch)
{
    AUTO_LIST paths = watch->survey->appeared;
    watch->survey->appeared = (struct list){0};
    for (size_t i = 0; i < paths.count; i++) {
        if (redirects_git(watch, paths.items[i])) {
            take_away(watch, paths.items[i]);
        } else if (watch->reports <= MOST_REPORTS && !list_has(&watch->appeared, paths.items[i])) {
            list_add(&watch->appeared, paths.items[i]);
            tell(watch, "appeared", paths.items[i], "is a protected path and has just been created", false);
        }
    }
}

static void handle_unmarked(struct watch *watch)
{
    AUTO_LIST paths = watch->survey->unmarked;
    watch->survey->unmarked = (struct list){0};
    for (size_t i = 0; i < paths.count; i++)
        if (!json_object_get(watch->first_marks, paths.items[i]) &&
            covers_lift(watch->covers, watch->survey, paths.items[i]))
            tell(watch, "tracked", paths.items[i], "is no longer hidden, because git tracks it", false);
}

static void settle(struct watch *watch)
{
    AUTO_LIST placed = {0};
    struct error error;
    handle_unmarked(watch);
    if (watch->survey->saw_mark && !apply(watch, &placed, &error))
        give_up(watch, &error);
    for (size_t i = 0; i < placed.count; i++)
        tell(watch, "covered", placed.items[i],
             json_object_get(watch->first_marks, placed.items[i]) ? "was replaced, and is covered again"
                                                                  : "is new, and is now covered",
             false);
    handle_appeared(watch);
    if (watch->is_blind && watch->on_timer && !evtimer_pending(watch->on_timer, NULL))
        evtimer_add(watch->on_timer, &(struct timeval){.tv_sec = POLL_SECONDS});
}

/* A checkout writes its files before the index that lists them. */
static void yield_to_git(struct watch *watch)
{
    AUTO(json_t) *marks = must(json_copy(watch->survey->marks));
    const char *path;
    json_t *mark;
    json_object_foreach (marks, path, mark)
        if (json_integer_value(mark) == MARK_HIDDEN && !json_object_get(watch->first_marks, path))
            survey_yield(watch->survey, path);
}

static void handle_notice(struct watch *watch, const struct inotify_event *notice)
{
    AUTO_FREE char *key = text_format("%d", notice->wd);
    const char *folder = json_string_value(json_object_get(watch->folders, key));
    if (notice->mask & IN_Q_OVERFLOW)
        survey_again(watch->survey, "");
    if (notice->mask & IN_IGNORED)
        json_object_del(watch->folders, key);
    else if (folder && notice->len) {
        AUTO_FREE char *path = path_join(folder, notice->name);
        survey_again(watch->survey, path);
        if (text_equal(notice->name, "index") && path_in_git(path))
            yield_to_git(watch);
    }
}

static void on_notice(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    _Alignas(struct inotify_event) char block[16 * KIB];
    ssize_t length = read(fd, block, sizeof block);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *notice = (const void *)(block + at);
        handle_notice(context, notice);
        at += (ssize_t)(sizeof *notice + notice->len);
    }
    settle(context);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct watch *watch = context;
    survey_again(watch->survey, "");
    settle(watch);
}

void watch_run(struct watch *watch, struct event_base *loop, workspace_report *on_finding, void *context)
{
    watch->on_finding = on_finding;
    watch->context = context;
    watch->on_timer = must(evtimer_new(loop, on_timer, watch));
    if (watch->notices >= 0) {
        watch->on_notice = must(event_new(loop, watch->notices, EV_READ | EV_PERSIST, on_notice, watch));
        event_add(watch->on_notice, NULL);
    }
    if (watch->is_blind)
        say("inotify's limits (fs.inotify.max_user_*) are reached, so changes to covered paths are noticed a second "
            "late");
    settle(watch);
}

static void summarise(struct watch *watch)
{
    struct survey *survey = watch->survey;
    survey->on_folder = NULL;
    if (survey->rules.lists.protect.count)
        survey_again(survey, "");
    for (size_t i = 0; i < survey->appeared.count; i++) {
        const char *path = survey->appeared.items[i];
        if (redirects_git(watch, path))
            take_away(watch, path);
        else
            tell(watch, "appeared", path,
                 "is a protected path and was created during the session: read it before your tools run it", true);
    }
    const char *path;
    json_t *before;
    json_object_foreach (watch->tracked, path, before) {
        AUTO(json_t) *now = stamp_of(watch, path);
        if (!json_equal(before, now))
            tell(watch, "changed", path, "was changed; it was not hidden, because git tracks it", true);
    }
}

void watch_end(struct watch *watch)
{
    if (!watch)
        return;
    if (watch->on_timer) {
        event_free(TAKE(watch->on_timer));
        summarise(watch);
    }
    if (watch->on_notice)
        event_free(watch->on_notice);
    fd_close(&watch->notices);
    json_decref(watch->folders);
    json_decref(watch->first_marks);
    json_decref(watch->tracked);
    list_free(&watch->once_hidden);
    list_free(&watch->appeared);
    free(watch);
}
