/* Gives a running spawner another file view. Its network and its processes stay, so a dev server is still there. */
#include "session/link.h"

#include "base/bounds.h"
#include "base/path.h"
#include "base/process.h"
#include "bash/spawn/spawn.h"
#include "confine/mounts.h"
#include "io/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>

bool link_greet(int link)
{
    if (link < 0)
        return true;
    AUTO_CLOSE int anchor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    AUTO_CLOSE int user = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int pids = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    const int handles[] = {[LINK_ANCHOR] = anchor, [LINK_USER_NAMESPACE] = user, [LINK_PID_NAMESPACE] = pids};
    return message_send(link, &(uint32_t){LINK_HELLO}, sizeof(uint32_t), handles, LINK_HANDLES);
}

void next_view_free(struct next_view *next)
{
    view_free(&next->view);
    if (next->mounts)
        close(next->mounts);
    next->mounts = 0;
}

/* What earlier commands keep in /dev/shm is there in the new view too, unless either has a grant beneath it. */
static void keep_shared_memory(struct view *view, const struct view *old, int *tree)
{
    size_t count = 0;
    struct view_entry *memory = NULL;
    for (size_t i = 0; i < old->count; i++)
        count += path_within(old->entries[i].path, "/dev/shm");
    for (size_t i = 0; i < view->count; i++)
        if (path_within(view->entries[i].path, "/dev/shm")) {
            memory = &view->entries[i];
            count++;
        }
    AUTO_CLOSE int place = mount_open(AT_FDCWD, "/dev/shm");
    if (memory && count == 2 && mount_attach(*tree, place)) {
        fd_close(&memory->fd);
        memory->fd = fd_take(tree);
    }
}

/* Takes over `fd`. */
static bool obey(struct spawn_plan *plan, struct next_view *next, struct link_message *message, int fd)
{
    if (message->step == LINK_VIEW) {
        process_raise_descriptor_limit();
        next_view_free(next);
        next->mounts = fd;
        next->time = clock_of_files();
        return fd > 0;
    }
    if (message->step == LINK_ENTRY) {
        message->path[sizeof message->path - 1] = '\0';
        view_add(&next->view, message->kind, message->path, NULL, message->rights);
        next->view.entries[next->view.count - 1].fd = fd;
        return true;
    }
    if (message->step == LINK_FRESH || message->step == LINK_KEEP) {
        if (message->step == LINK_KEEP)
            plan->view_time = (struct timespec){0};
        next->answer_count++;
        return true;
    }
    /* Root's own namespace owns the first view, and lets nothing be taken from it. */
    if (message->step != LINK_COMMIT || !next->mounts || unshare(CLONE_NEWNS) < 0)
        return false;
    AUTO_CLOSE int old_memory = mount_open(AT_FDCWD, "/dev/shm");
    AUTO_CLOSE int memory = mount_clone(old_memory);
    if (setns(next->mounts, CLONE_NEWNS) < 0)
        return false;
    keep_shared_memory(&next->view, &plan->sandbox.view, &memory);
    plan->view_time = next->time;
    struct view old = plan->sandbox.view;
    plan->sandbox.view = next->view;
    next->view = old;
    next_view_free(next);
    return true;
}

bool link_follow(struct spawn_plan *plan, struct next_view *next)
{
    while (plan->link >= 0 && poll(&(struct pollfd){plan->link, POLLIN}, 1, 0) > 0) {
        struct link_message message = {0};
        int fd = -1;
        size_t count = 1;
        ssize_t length = message_receive(plan->link, &message, sizeof message, &fd, &count);
        if (length == 0 || (length < 0 && errno == ECONNRESET))
            fd_close(&plan->link);
        else if (length < 0 || !obey(plan, next, &message, count ? fd : -1))
            return false;
    }
    return true;
}

bool link_has_stale_view(const struct spawn_plan *plan)
{
    return plan->view_time.tv_sec && view_is_stale(&plan->sandbox.view, plan->view_time);
}

bool link_refresh(struct spawn_plan *plan, struct next_view *next)
{
    if (plan->link < 0 || !link_has_stale_view(plan))
        return true;
    unsigned answers = next->answer_count;
    send(plan->link, &(uint32_t){LINK_STALE}, sizeof(uint32_t), MSG_NOSIGNAL | MSG_DONTWAIT);
    while (plan->link >= 0 && answers == next->answer_count &&
           poll(&(struct pollfd){plan->link, POLLIN}, 1, LIMIT_CALL_SECONDS * 1000) > 0)
        if (!link_follow(plan, next))
            return false;
    return true;
}

/* A spawner can enter only a mount namespace that its own user namespace owns. Root must build the view before that. */
static bool build(struct sandbox *sandbox, int link, const int *handles, bool as_root, struct error *error)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (unshare(CLONE_NEWNS) < 0)
        return fail_errno(error, "cannot make a mount namespace");
    if (!view_enter(&sandbox->view, &sandbox->account, error))
        return false;
    if (as_root && (setns(handles[LINK_USER_NAMESPACE], CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0))
        return fail_errno(error, "cannot give the view to the commands' namespace");
    AUTO_CLOSE int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    bool is_sent = message_send(link, &(uint32_t){LINK_VIEW}, sizeof(uint32_t), &mounts, 1);
    for (size_t i = 0; is_sent && i < sandbox->view.count; i++) {
        const struct view_entry *entry = &sandbox->view.entries[i];
        struct link_message message = {LINK_ENTRY, entry->kind, entry->rights};
        snprintf(message.path, sizeof message.path, "%s", entry->path);
        is_sent = message_send(link, &message, sizeof message, &entry->fd, entry->fd >= 0);
    }
    return is_sent || fail_errno(error, "cannot pass the view on");
}

/* The view's /proc must be that of the spawner's pid namespace, so it is built by a process in there. */
bool link_send_view(struct sandbox *sandbox, int link, const int *handles, struct error *error)
{
    bool as_root = account_is_root();
    view_settle(&sandbox->view);
    if (sandbox->view.count > LIMIT_VIEW_ENTRIES)
        return fail(error, "the policy would need more than %d mounts", LIMIT_VIEW_ENTRIES);
    process_raise_descriptor_limit();
    if ((!as_root && setns(handles[LINK_USER_NAMESPACE], CLONE_NEWUSER) < 0) || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        setns(handles[LINK_PID_NAMESPACE], CLONE_NEWPID) < 0)
        return fail_errno(error, "cannot enter the commands' namespaces");
    pid_t builder = fork();
    if (builder == 0)
        _exit(build(sandbox, link, handles, as_root, error) ? 0 : report(error, EXIT_UNENFORCEABLE));
    return (builder > 0 && process_wait(builder) == 0) || fail(error, "the view was not built");
}
