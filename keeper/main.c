/* sharness.keeper: what a role's first process becomes once it has forked its sandbox. */
#include "base/file.h"
#include "base/text.h"
#include "keeper/keeper.h"

#include <stdio.h>
#include <sys/prctl.h>

/* "-1" is NO_CAP. */
static bool read_number(const char *text, uint64_t maximum, int64_t *number, struct error *error)
{
    uint64_t read = 0;
    bool is_none = text_equal(text, "-1");
    if (!is_none && !text_to_number(text, maximum, &read))
        return fail(error, "'%s' is not a number in range", text);
    *number = is_none ? NO_CAP : (int64_t)read;
    return true;
}

static bool read_orders(int argc, char **argv, struct keeper_orders *orders, struct list *addresses, struct list *files,
                        struct error *error)
{
    const char *role = NULL, *network = NULL, *child = NULL, *channel = NULL, *uid = NULL, *memory = NULL, *pids = NULL;
    const struct flag flags[] = {{"role", .value = &role, .required = true},
                                 {"network", .value = &network},
                                 {"identity", .value = &orders->identity_source, .required = true},
                                 {"child", .value = &child, .required = true},
                                 {"channel", .value = &channel, .required = true},
                                 {"uid", .value = &uid, .required = true},
                                 {"max-memory-mb", .value = &memory, .required = true},
                                 {"max-pids", .value = &pids, .required = true},
                                 {"listen", .values = addresses},
                                 {"file", .values = files},
                                 {"has-launcher", .present = &orders->has_launcher},
                                 {0}};
    int64_t child_number = 0, uid_number = 0;
    if (!options_parse(argc, argv, flags, NULL, false, error) || !read_number(child, INT32_MAX, &child_number, error) ||
        !read_number(uid, INT32_MAX, &uid_number, error) ||
        !read_number(memory, INT64_MAX, &orders->caps.memory_mb, error) ||
        !read_number(pids, INT64_MAX, &orders->caps.pids, error))
        return false;
    if (child_number <= 0 || uid_number < 0)
        return fail(error, "--child and --uid must name a process and a user");
    for (size_t i = 0; i < addresses->count && i < SOCKET_COUNT; i++)
        orders->addresses[i] = *addresses->items[i] ? addresses->items[i] : NULL;
    orders->files = files;
    orders->child = (pid_t)child_number;
    orders->account = (struct account){(uid_t)uid_number, (uid_t)uid_number, (gid_t)uid_number};
    orders->role = role_from_name(role);
    orders->channel = file_open(channel, error);
    orders->network = network ? file_open(network, error) : -1;
    return orders->channel >= 0 && (!network || orders->network >= 0);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_DUMPABLE, 0);
    if (options_want_help(argc, argv))
        return puts("usage: sharness.keeper is started by the roles alone") < 0;
    if (argc == 2 && text_equal(argv[1], "--version"))
        return puts("sharness.keeper " SHARNESS_VERSION) < 0;
    /* People and service managers signal it by the role's name. */
    prctl(PR_SET_NAME, program_invocation_short_name);
    struct keeper_orders orders = {0};
    struct error error;
    AUTO_LIST addresses = {0};
    AUTO_LIST files = {0};
    if (!read_orders(argc, argv, &orders, &addresses, &files, &error))
        return report(&error, EXIT_USAGE);
    return keeper_run(&orders);
}
