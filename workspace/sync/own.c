/* The files that a default `hide` glob names and that are not covered. Each is, once the person has changed it. */
#include "files/own.h"

#include "base/process.h"
#include "base/text.h"
#include "workspace/sync/sync.h"

/* Beyond the second, the marks stay for the next session, which could not cover so many files. */
enum { MOST_WATCHED = 256, MOST_COVERED_LATER = 1000 };

static void watch(struct sync *sync, const char *path)
{
    AUTO_PLACE(place);
    if (json_object_size(sync->left) <= MOST_WATCHED && disk_find(path, &place))
        sync_watch(sync, &place, "");
}

static void mark(struct sync *sync, const char *path)
{
    const char *inner = sync_relative(sync, path);
    struct stat status = disk_status(path);
    /* Another name would show what the person later puts in it. */
    if (status.st_nlink > 1) {
        own_mark(sync->marks, inner, NULL);
        status = disk_copy(path, path) ? disk_status(path) : (struct stat){0};
    }
    own_mark(sync->marks, inner, &status);
    watch(sync, path);
}

/* An old file comes by a new path when its folder is moved. */
static struct timespec changed_at(const json_t *noticed, const struct stat *status)
{
    struct timespec time = {json_integer_value(json_array_get(noticed, 0)),
                            json_integer_value(json_array_get(noticed, 1))};
    return time_is_before(time, status->st_ctim) ? status->st_ctim : time;
}

void own_notice(struct sync *sync, const char *path, bool is_tracked)
{
    struct timespec now = clock_of_files();
    if (!json_object_get(sync->left, path))
        json_object_set_new_nocheck(sync->left, path,
                                    json_pack("[I, I]", (json_int_t)now.tv_sec, (json_int_t)now.tv_nsec));
    if (is_tracked)
        mark(sync, path);
    else
        watch(sync, path);
}

void own_confirm(struct sync *sync, struct timespec began)
{
    const char *path;
    json_t *noticed;
    json_object_foreach (sync->left, path, noticed) {
        struct stat status = disk_status(path);
        if (status.st_mode && !own_is_marked(sync->marks, sync_relative(sync, path), &status) &&
            !time_is_before(changed_at(noticed, &status), began))
            mark(sync, path);
    }
}

void own_sweep(struct sync *sync, const struct timespec *since)
{
    const char *path;
    json_t *noticed;
    void *next;
    json_object_foreach_safe (sync->left, next, path, noticed) {
        const char *inner = sync_relative(sync, path);
        struct stat status = disk_status(path);
        if (status.st_mode && (own_is_marked(sync->marks, inner, &status) ||
                               (since && !time_is_before(changed_at(noticed, &status), *since))))
            continue;
        own_mark(sync->marks, inner, &(struct stat){0});
        if (status.st_mode)
            news_ask_about(sync, path, COMPANY_BACKGROUND);
        json_object_del(sync->left, path);
    }
}

void own_end(struct sync *sync)
{
    if (json_object_size(sync->left) > MOST_COVERED_LATER)
        return;
    for (void *at = json_object_iter(sync->left); at; at = json_object_iter_next(sync->left, at))
        own_mark(sync->marks, sync_relative(sync, json_object_iter_key(at)), &(struct stat){0});
}
