/* How an account stands in for the owner of a folder. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/account.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/stat.h>

struct account account_for_folder(const char *folder)
{
    struct stat status;
    if (folder && account_is_root() && stat(folder, &status) == 0 && status.st_uid != 0)
        return (struct account){status.st_uid, status.st_uid, status.st_gid ? status.st_gid : status.st_uid};
    return account_unused();
}

/* Tells its number in the mounted /proc, which may belong to an outer pid namespace, and waits to be killed. */
static int hold_namespace(void *channel)
{
    char number[16] = "";
    if (readlink("/proc/self", number, sizeof number - 1) > 0 && write(*(int *)channel, number, sizeof number) > 0)
        pause();
    return 0;
}

/*
 * A user namespace that maps the ids of `owner` to the account's. It takes a short-lived process to make one. That
 * borrows this one's memory, which costs far less than a copy, so no handler may run in it.
 */
static int open_mapping(const struct account *account, const struct stat *owner)
{
    static _Alignas(max_align_t) char stack[64 * KIB];
    int channel[2];
    if (pipe2(channel, O_CLOEXEC) < 0)
        return -1;
    sigset_t all, former;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &former);
    pid_t holder = clone(hold_namespace, stack + sizeof stack, CLONE_NEWUSER | CLONE_VM | SIGCHLD, &channel[1]);
    sigprocmask(SIG_SETMASK, &former, NULL);
    close(channel[1]);
    AUTO_CLOSE int reading = channel[0];
    char number[16];
    if (holder < 0)
        return -1;
    int mapping = -1;
    if (fd_read_exact(reading, number, sizeof number)) {
        AUTO_FREE char *process = text_format("/proc/%s", number);
        AUTO_FREE char *namespace = text_format("%s/ns/user", process);
        if (account_write_maps(process, account->file_uid, account->file_gid, owner->st_uid, owner->st_gid))
            mapping = open(namespace, O_RDONLY | O_CLOEXEC);
    }
    kill(holder, SIGKILL);
    process_wait(holder);
    return mapping;
}

bool account_idmap(const struct account *account, int tree)
{
    struct stat owner;
    if (fstat(tree, &owner) < 0)
        return false;
    if (owner.st_uid == account->file_uid)
        return true;
    AUTO_CLOSE int mapping = open_mapping(account, &owner);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)mapping};
    return mapping >= 0 &&
           (mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0 ||
            mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) == 0);
}
