#include "keeper/keeper.h"

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "keeper/notify.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { VOLUME_CHECK_MS = 1000 };

struct keeper {
    struct keeper_orders *orders;
    int signals;
    struct list names, paths; /* of the files that can be read again */
    char *generations;        /* what volume_generations gave when all was last sent */
};

static bool reads_files(const struct keeper_orders *orders)
{
    return !text_starts(orders->identity_source, "fd:");
}

/* Kubernetes updates a Secret volume by pointing "..data" at a new folder, and sends no signal. NULL elsewhere. */
static char *volume_generation(const char *folder)
{
    AUTO_FREE char *link = path_join(folder, "..data");
    return realpath(link, NULL);
}

/* A text that changes with each swap of a volume that the role reads, and is empty if there is no such volume. */
static char *volume_generations(const struct keeper *keeper)
{
    struct buffer all = {0};
    AUTO_FREE char *own = reads_files(keeper->orders) ? volume_generation(keeper->orders->identity_source) : NULL;
    buffer_append_text(&all, own ? own : "");
    for (size_t i = 0; i < keeper->paths.count; i++) {
        AUTO_FREE char *folder = path_parent(keeper->paths.items[i]);
        AUTO_FREE char *generation = volume_generation(folder);
        buffer_append_text(&all, generation ? generation : "");
    }
    return buffer_take(&all);
}

/* A pipe can be read only once, and the keeper closes the descriptors that it was started with. */
static bool can_reopen(const char *path)
{
    struct stat status;
    return !text_starts(path, "/dev/fd/") && !text_starts(path, "/proc/self/") && stat(path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static void choose_files(struct keeper *keeper)
{
    const struct list *files = keeper->orders->files;
    for (size_t i = 0; reads_files(keeper->orders) && i < files->count; i++) {
        const char *source = strchrnul(files->items[i], '=');
        if (text_starts(source, "=file:") && can_reopen(source + strlen("=file:"))) {
            list_adopt(&keeper->names, text_slice(files->items[i], (size_t)(source - files->items[i])));
            list_add(&keeper->paths, source + strlen("=file:"));
        }
    }
}

static void deliver(const struct keeper_orders *orders, const struct delivery *delivery, const int *fds, size_t count)
{
    /* A sandbox that has ended has said why. */
    if (!message_send(orders->channel, delivery, sizeof *delivery, fds, count) && errno != EPIPE && errno != ECONNRESET)
        say("cannot pass a file to the sandbox");
}

static void send_listeners(const struct keeper_orders *orders)
{
    for (size_t i = 0; i < SOCKET_COUNT; i++) {
        struct delivery delivery = {0};
        AUTO_CLOSE int listener = orders->addresses[i] ? socket_listen(orders->addresses[i], &delivery.error) : -1;
        if (listener >= 0)
            fd_set_nonblocking(listener); /* one from socket activation blocks */
        deliver(orders, &delivery, &listener, listener >= 0);
    }
}

static void send_caps(struct keeper_orders *orders)
{
    const struct cgroup *group = &orders->caps.group;
    if (!caps_prepare(&orders->caps, NULL))
        say(CAPS_RLIMIT_NOTICE);
    deliver(orders, &(struct delivery){0}, group->entrances, group->entrance_count);
}

static void send_identity(const struct keeper_orders *orders)
{
    struct delivery delivery = {0};
    AUTO_CLOSE int packed = -1;
    if (reads_files(orders)) {
        /* From one generation's folder, so that a swap cannot mix an old certificate with a new key. */
        AUTO_FREE char *generation = volume_generation(orders->identity_source);
        AUTO_IDENTITY *files =
            identity_load(generation ? generation : orders->identity_source, orders->role, &delivery.error);
        packed = files ? identity_pack(files, &delivery.error) : -1;
    } else {
        packed = file_open(orders->identity_source, &delivery.error);
    }
    deliver(orders, &delivery, &packed, packed >= 0);
}

/* The keeper opens each and reads none. */
static void send_files(const struct keeper *keeper)
{
    for (size_t i = 0; i < keeper->paths.count; i++) {
        struct delivery delivery = {0};
        snprintf(delivery.file, sizeof delivery.file, "%s", keeper->names.items[i]);
        AUTO_CLOSE int fd = open(keeper->paths.items[i], O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
            error_set_errno(&delivery.error, "%s: cannot be opened", keeper->paths.items[i]);
        deliver(keeper->orders, &delivery, &fd, fd >= 0);
    }
}

/* The request is one byte that means nothing, so the role chooses no path. The answer says which files
 * are there. */
static void send_resolver_files(int *network)
{
    bool is_there[VIEW_RESOLVER_FILES];
    int files[VIEW_RESOLVER_FILES];
    size_t count = 0;
    if (recv(*network, &(char){0}, 1, 0) <= 0)
        return fd_close(network);
    for (size_t i = 0; i < VIEW_RESOLVER_FILES; i++) {
        files[count] = open(view_resolver_files[i], O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        is_there[i] = files[count] >= 0;
        count += is_there[i];
    }
    (void)!message_send(*network, is_there, sizeof is_there, files, count);
    while (count)
        close(files[--count]);
}

/* Root gives up its uid here too. It keeps only the right to read, for identity files that are root's. */
static bool step_down(const struct keeper_orders *orders, struct error *error)
{
    pid_t parent = getppid();
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    if (orders->account.uid && !account_become(&orders->account, error))
        return false;
    if (!account_drop_capabilities(reads_files(orders) ? 1U << CAP_DAC_READ_SEARCH : 0, error))
        return false;
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, death_signal);
    return !death_signal || getppid() == parent || fail(error, "the launcher has ended");
}

/* Waits for one signal, notice or swap, and passes it on. */
static void pass_on(struct keeper *keeper)
{
    struct keeper_orders *orders = keeper->orders;
    struct pollfd waited[] = {{keeper->signals, POLLIN, 0}, {orders->channel, POLLIN, 0}, {orders->network, POLLIN, 0}};
    poll(waited, COUNT(waited), *keeper->generations ? VOLUME_CHECK_MS : -1);
    if (waited[2].revents)
        send_resolver_files(&orders->network);
    unsigned char notice;
    if (waited[1].revents && recv(orders->channel, &notice, 1, 0) <= 0)
        fd_close(&orders->channel);
    else if (waited[1].revents && !orders->has_launcher)
        notify_send(notice);

    struct signalfd_siginfo caught = {0};
    if (waited[0].revents && read(keeper->signals, &caught, sizeof caught) < 0)
        return;
    if (caught.ssi_signo == SIGTERM || caught.ssi_signo == SIGINT)
        kill(orders->child, SIGTERM);
    AUTO_FREE char *generations = volume_generations(keeper);
    bool swapped = *generations && !text_equal(generations, keeper->generations);
    if (!swapped && !(caught.ssi_signo == SIGHUP && reads_files(orders)))
        return;
    free(keeper->generations);
    keeper->generations = TAKE(generations);
    send_files(keeper);
    send_identity(orders);
}

/* Reaps every child, since in a container this is pid 1. True once the sandbox has ended. */
static bool reap(pid_t sandbox, int *status)
{
    for (pid_t ended; (ended = waitpid(-1, status, WNOHANG)) > 0;)
        if (ended == sandbox)
            return true;
    return false;
}

int keeper_run(struct keeper_orders *orders)
{
    struct keeper keeper = {orders};
    struct caps *caps = &orders->caps;
    struct error error;
    send_listeners(orders);
    send_caps(orders);
    if (!step_down(orders, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    choose_files(&keeper);
    keeper.generations = volume_generations(&keeper);
    send_identity(orders);
    int kept[] = {orders->channel, -1, -1, -1, -1, orders->network};
    for (size_t i = 0; i < caps->group.count; i++) {
        kept[1 + 2 * i] = caps->group.parents[i];
        kept[2 + 2 * i] = caps->group.folders[i];
    }
    process_close_others(kept, COUNT(kept));
    sigset_t signals = keeper_signals();
    if ((keeper.signals = signalfd(-1, &signals, SFD_CLOEXEC)) < 0)
        return error_set_errno(&error, "cannot wait for signals"), report(&error, EXIT_UNENFORCEABLE);
    int status;
    while (!reap(orders->child, &status))
        pass_on(&keeper);
    free(keeper.generations);
    list_free(&keeper.names);
    list_free(&keeper.paths);
    if (caps_exceeded(caps))
        say("its policy's %s was reached", caps_exceeded(caps));
    cgroup_remove(&caps->group);
    return process_exit_code(status);
}
