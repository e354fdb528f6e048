#include "role/keeper.h"

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { VOLUME_CHECK_MS = 1000 };

struct keeper {
    struct keeper_orders *orders;
    int signals;
    char *generation; /* what volume_generation gave when the identity was last sent */
};

static bool reads_files(const struct keeper_orders *orders)
{
    return !text_starts(orders->identity_source, "fd:");
}

/* Kubernetes updates a Secret volume by pointing "..data" at a new folder, and sends no signal. NULL elsewhere. */
static char *volume_generation(const struct keeper_orders *orders)
{
    AUTO_FREE char *link = path_join(orders->identity_source, "..data");
    return reads_files(orders) ? realpath(link, NULL) : NULL;
}

static void deliver(const struct keeper_orders *orders, const struct delivery *delivery, const int *fds, size_t count)
{
    if (!message_send(orders->channel, delivery, sizeof *delivery, fds, count))
        say("cannot pass a file to the sandbox");
}

static void send_caps(struct keeper_orders *orders)
{
    const struct cgroup *group = &orders->caps.group;
    if (!caps_prepare(&orders->caps, NULL))
        say(CAPS_RLIMIT_NOTICE);
    deliver(orders, &(struct delivery){DELIVERY_CAPS}, group->entrances, group->entrance_count);
}

static void send_identity(struct keeper *keeper)
{
    const struct keeper_orders *orders = keeper->orders;
    struct delivery delivery = {DELIVERY_IDENTITY};
    AUTO_CLOSE int packed = -1;
    free(keeper->generation);
    keeper->generation = volume_generation(orders);
    if (reads_files(orders)) {
        /* From one generation's folder, so that a swap cannot mix an old certificate with a new key. */
        const char *folder = keeper->generation ? keeper->generation : orders->identity_source;
        AUTO_IDENTITY *files = identity_load(folder, orders->role, &delivery.error);
        packed = files ? identity_pack(files, &delivery.error) : -1;
    } else {
        packed = file_open(orders->identity_source, &delivery.error);
    }
    deliver(orders, &delivery, &packed, packed >= 0);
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
    poll(waited, COUNT(waited), keeper->generation ? VOLUME_CHECK_MS : -1);
    if (waited[2].revents)
        orders->follows_network(&orders->network);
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
    AUTO_FREE char *generation = keeper->generation ? volume_generation(orders) : NULL;
    bool swapped = generation && !text_equal(generation, keeper->generation);
    if (swapped || (caught.ssi_signo == SIGHUP && reads_files(orders)))
        send_identity(keeper);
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
    send_caps(orders);
    if (!step_down(orders, &error))
        return report(&error, EXIT_UNENFORCEABLE);
    send_identity(&keeper);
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
    free(keeper.generation);
    if (caps_exceeded(caps))
        say("its policy's %s was reached", caps_exceeded(caps));
    cgroup_remove(&caps->group);
    return process_exit_code(status);
}
