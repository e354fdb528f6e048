#include "workspace/watcher.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/pace.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/reader.h"
#include "workspace/learner.h"
#include "workspace/notice.h"
#include "workspace/orders.h"

#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/prctl.h>

enum { BLIND_LOOK_MS = 1000, MOST_BATCHES = 64 };

struct watcher {
    struct watcher_plan plan;
    struct survey *survey;
    enum company company;
    json_t *folders; /* watch descriptor: path */
    json_t *listed;  /* the folders listed since the present batch of notices was read, as a set */
    bool is_blind;   /* some folder has no watch, so everything is looked at on a timer */
    bool has_told_blind, has_ordered, has_knocked;
    json_t *news; /* a finding's letter and its path, as a set in order */
    struct learner learner;
    json_t *hidden;  /* each hidden path: whether the person has been told that it was not read whole */
    size_t added[3]; /* how many of each list's additions the syncer has */
};

static void give(struct watcher *watcher, enum order order, const char *text, const char *more)
{
    watcher->has_ordered |= order != ORDER_BUSY && order != ORDER_SETTLED;
    if (!order_send(watcher->plan.mounter, order, text, more, NULL))
        _exit(EXIT_FAILURE);
}

static void add_watch(struct watcher *watcher, const char *handle, const char *path)
{
    /* The closing of a file that has lost its name says nothing about that name. */
    const uint32_t events = IN_CREATE | IN_MOVE | IN_DELETE | IN_CLOSE_WRITE | IN_EXCL_UNLINK;
    int number = inotify_add_watch(watcher->plan.notices, handle, events | IN_ONLYDIR | IN_DONT_FOLLOW);
    AUTO_FREE char *key = text_format("%d", number);
    if (number < 0) {
        watcher->is_blind |= errno == ENOSPC || errno == ENOMEM || errno == EBADF;
    } else if (json_object_get(watcher->folders, key) ||
               json_object_size(watcher->folders) < watcher->plan.most_watches) {
        json_object_set_new(watcher->folders, key, json_string_nocheck(path));
    } else {
        inotify_rm_watch(watcher->plan.notices, number);
        watcher->is_blind = true;
    }
}

static void on_folder(void *context, const char *path, const struct place *place)
{
    struct watcher *watcher = context;
    if (watcher->listed)
        json_object_set_new_nocheck(watcher->listed, path, json_true());
    if (watcher->is_blind)
        return;
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d/%s", place->folder, place->name);
    add_watch(watcher, handle, path);
    /* An overlay does not announce what the person puts beneath it. */
    AUTO_FREE char *real = watcher->plan.is_staged ? areas_host_path(&watcher->plan.options.areas, path) : NULL;
    if (real)
        add_watch(watcher, real, path);
}

static void learn(struct watcher *watcher, const char *hidden, const char *path, const struct place *place)
{
    struct error error;
    bool has_told = json_is_true(json_object_get(watcher->hidden, hidden));
    bool is_whole = learner_read(&watcher->learner, path, place, &error);
    if (!is_whole && !has_told)
        give(watcher, ORDER_TELL_UNLEARNT, hidden, error.text);
    json_object_set_new_nocheck(watcher->hidden, hidden, json_boolean(has_told || !is_whole));
}

/* Reads what has changed in a hidden file or beneath a hidden folder. Returns whether it lies beneath one. */
static bool learn_change(struct watcher *watcher, const char *path)
{
    AUTO_FREE char *hidden = text_copy(path);
    while (!json_object_get(watcher->hidden, hidden) && strchr(hidden, '/'))
        *strrchr(hidden, '/') = '\0';
    AUTO_PLACE(place);
    if (!json_object_get(watcher->hidden, hidden))
        return false;
    if (areas_find(&watcher->plan.options.areas, path, &place))
        learn(watcher, hidden, path, &place);
    return !text_equal(hidden, path);
}

static void on_found(void *context, enum found finding, const char *path, const struct place *place)
{
    static const char orders[] = {[FOUND_UNREADABLE] = ORDER_COVER_UNREADABLE,
                                  [FOUND_HIDDEN] = ORDER_COVER_HIDDEN,
                                  [FOUND_HIDDEN_BY_DEFAULT] = ORDER_COVER_HIDDEN,
                                  [FOUND_FIXED] = ORDER_COVER_PROTECTED,
                                  [FOUND_UNHIDDEN] = ORDER_LIFT};
    struct watcher *watcher = context;
    AUTO_FREE char *notice = finding == FOUND_HIDDEN_BY_DEFAULT ? notice_for_hidden(place) : NULL;
    if (finding < FOUND_FIXED && place)
        learn(watcher, path, path, place);
    if (finding == FOUND_UNHIDDEN)
        json_object_del(watcher->hidden, path);
    if (finding < COUNT(orders))
        give(watcher, (enum order)orders[finding], path, notice);
    AUTO_FREE char *key = text_format("%c%s", 'a' + finding, path);
    json_object_del(watcher->news, key);
    json_object_set_new_nocheck(watcher->news, key, json_true());
}

static void settle(struct watcher *watcher)
{
    if (watcher->is_blind && !watcher->has_told_blind)
        give(watcher, ORDER_TELL_BLIND, NULL, NULL);
    watcher->has_told_blind = watcher->is_blind;
    AUTO_FREE char *count = text_format("%zu", survey_cover_count(watcher->survey));
    give(watcher, ORDER_SETTLED, count, NULL);
}

/* To the mounter all of them, and to the syncer those that it lacks. */
static void pass_additions(struct watcher *watcher, bool to_mounter)
{
    static const char *const letters[COUNT(watcher->added)] = {"p", "h", "y"};
    for (size_t list = 0; list < COUNT(letters); list++) {
        const struct list *globs = order_list((struct path_lists *)survey_additions(watcher->survey), letters[list]);
        for (size_t i = 0; to_mounter && i < globs->count; i++)
            give(watcher, ORDER_ADD, globs->items[i], letters[list]);
        for (; !to_mounter && watcher->added[list] < globs->count; watcher->added[list]++)
            order_send(watcher->plan.syncer, NEWS_ADDED, globs->items[watcher->added[list]], letters[list], NULL);
    }
}

static void take_first_look(struct watcher *watcher)
{
    if (watcher->plan.own_git_name)
        add_watch(watcher, watcher->plan.own_git_name, ".git");
    watcher->survey = survey_new(&watcher->plan.options);
    pass_additions(watcher, true);
    const struct list *tracked = &survey_additions(watcher->survey)->exempt;
    for (size_t i = 0; i < tracked->count && i < MOST_REPORTS; i++)
        give(watcher, ORDER_TELL_TRACKED, tracked->items[i], NULL);
    settle(watcher);
}

/* Returns whether git has written an index. */
static bool handle_notice(struct watcher *watcher, const struct inotify_event *notice)
{
    AUTO_FREE char *key = text_format("%d", notice->wd);
    const char *known = json_string_value(json_object_get(watcher->folders, key));
    AUTO_FREE char *folder = known ? text_copy(known) : NULL;
    if (notice->mask & IN_Q_OVERFLOW && watcher->plan.tells_writes)
        on_found(watcher, FOUND_WRITTEN, "", NULL);
    if (notice->mask & IN_Q_OVERFLOW)
        survey_again(watcher->survey, "");
    if (notice->mask & IN_IGNORED)
        json_object_del(watcher->folders, key);
    if (!folder || !notice->len)
        return false;
    AUTO_FREE char *path = path_join(folder, notice->name);
    bool has_content = notice->mask & (IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE);
    /* The survey judges a new name for itself, and does not enter a hidden folder. */
    bool is_surveyed = notice->mask & (IN_CREATE | IN_MOVED_TO) && json_object_get(watcher->hidden, path);
    if (has_content && !is_surveyed && learn_change(watcher, path))
        return false;
    if (has_content && watcher->plan.tells_writes && !path_in_git(path))
        on_found(watcher, FOUND_WRITTEN, path, NULL);
    if (watcher->company == COMPANY_NONE && !path_in_git(folder) && !text_equal(notice->name, ".git")) {
        AUTO_FREE char *touched =
            text_format("%s%s%s%s", folder, *folder ? "/" : "", notice->name, notice->mask & IN_ISDIR ? "/" : "");
        on_found(watcher, FOUND_TOUCHED, touched, NULL);
    }
    if (!(notice->mask & (IN_CREATE | IN_MOVED_TO)))
        return false;
    /* No session can put a program's name in the workspace's own config. */
    if (path_in_git(folder) && text_equal(notice->name, "config"))
        survey_again_with(watcher->survey, folder,
                          text_equal(folder, ".git") && watcher->plan.has_git ? COMPANY_NONE : watcher->company);
    if (path_in_git(folder))
        return text_equal(notice->name, "index");
    /* Otherwise each level of a new tree would cost a look at all that is beneath it. */
    if (!json_object_get(watcher->listed, folder))
        survey_again(watcher->survey, path);
    return false;
}

/* Returns whether more may be waiting. */
static bool read_notices(struct watcher *watcher)
{
    static _Alignas(struct inotify_event) char batch[MIB];
    ssize_t length = read(watcher->plan.notices, batch, sizeof batch);
    if (length <= 0)
        return false;
    give(watcher, ORDER_BUSY, NULL, NULL);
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
    settle(watcher);
    return length > (ssize_t)(sizeof batch - sizeof(struct inotify_event) - NAME_MAX - 1);
}

static void look_at(struct watcher *watcher, const char *path, enum company company)
{
    give(watcher, ORDER_BUSY, NULL, NULL);
    survey_again_with(watcher->survey, path, company);
    settle(watcher);
}

static void answer(struct watcher *watcher, const struct order_message *question)
{
    enum company company = (enum company)(*question->texts[1] - '0');
    if (question->letter == ASK_TO_LOOK)
        return look_at(watcher, question->texts[0], company);
    for (int batches = 0; batches < MOST_BATCHES && read_notices(watcher);)
        batches++;
    if (watcher->is_blind || question->letter == ASK_FOR_ALL)
        look_at(watcher, "", watcher->company);
    survey_set_company(watcher->survey, watcher->company = company);
    pass_additions(watcher, false);
    for (void *at = json_object_iter(watcher->news); at; at = json_object_iter_next(watcher->news, at)) {
        const char *key = json_object_iter_key(at);
        order_send(watcher->plan.syncer, NEWS_FOUND, key + 1, (char[]){key[0], '\0'}, NULL);
    }
    json_object_clear(watcher->news);
    order_send(watcher->plan.syncer, NEWS_END, watcher->has_ordered ? "1" : "", NULL, NULL);
    watcher->has_ordered = watcher->has_knocked = false;
}

static void follow_changes(struct watcher *watcher)
{
    struct pollfd waited[] = {{watcher->plan.syncer, POLLIN, 0}, {watcher->plan.notices, POLLIN, 0}};
    struct pace pace = {0};
    for (int64_t looked_ms = clock_ms();;) {
        struct order_message question;
        poll(waited, COUNT(waited), watcher->is_blind ? BLIND_LOOK_MS : -1);
        if (waited[0].revents && !order_receive(watcher->plan.syncer, 0, &question))
            return;
        if (waited[0].revents)
            answer(watcher, &question);
        else if (!read_notices(watcher))
            pace_rest(&pace);
        if (watcher->is_blind && clock_ms() - looked_ms >= BLIND_LOOK_MS) {
            look_at(watcher, "", watcher->company);
            looked_ms = clock_ms();
        }
        if (json_object_size(watcher->news) && !watcher->has_knocked)
            watcher->has_knocked = order_send(watcher->plan.syncer, NEWS_WAITING, NULL, NULL, NULL);
    }
}

static _Noreturn void watch(const struct watcher_plan *plan)
{
    static const struct survey_events events = {on_folder, on_found};
    struct watcher watcher = {*plan, .folders = must(json_object()), .news = must(json_object()),
                              .hidden = must(json_object())};
    watcher.learner = (struct learner){plan->options.manifest, plan->values, on_folder, &watcher};
    struct survey_options *options = &watcher.plan.options;
    options->events = &events;
    options->context = &watcher;
    prctl(PR_SET_NAME, "sharness-watch");
    const int fds[] = {plan->mounter, plan->syncer, plan->notices, options->areas.roots[AREA_WORKSPACE],
                       options->own_marks};
    struct error error;
    if (!reader_become((struct reader_means){fds, COUNT(fds), .opens_files = true}, &error)) {
        give(&watcher, ORDER_UNCONFINED, error.text, NULL);
        _exit(EXIT_UNENFORCEABLE);
    }
    /* A signal to a whole service must not end the watch while commands still run. */
    process_ignore_ending_signals();
    take_first_look(&watcher);
    follow_changes(&watcher);
    _exit(0);
}

pid_t watcher_start(const struct watcher_plan *plan, struct error *error)
{
    pid_t child = fork();
    if (child == 0)
        watch(plan);
    if (child < 0)
        error_set_errno(error, "cannot start the workspace's watcher");
    return child;
}
