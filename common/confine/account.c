#include "confine/account.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sodium.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Above the ranges that useradd and systemd hand out, and below 2^31. */
#define FIRST_UNUSED 0x70000000U
#define UNUSED_COUNT 0x0ff00000U
/* For a container that has only 16 bits of uids: between systemd's last and its dynamic users. */
#define FIRST_UNUSED_NARROW 60600U
#define UNUSED_COUNT_NARROW 580U

/* How many uids this user namespace maps. */
static uint64_t mapped_uids(void)
{
    AUTO_BUFFER map = {0};
    struct error ignored;
    uint64_t total = 0;
    if (!file_read("/proc/self/uid_map", 1 << 16, &map, &ignored))
        return 0;
    char *at = map.data;
    for (int column = 0; at && at[strspn(at, " \n")]; column++) {
        uint64_t number = strtoull(at, &at, 10);
        total += column % 3 == 2 ? number : 0;
    }
    return total;
}

bool account_is_root(void)
{
    return geteuid() == 0 && mapped_uids() >= UINT16_MAX;
}

struct account account_unused(void)
{
    if (!account_is_root())
        return (struct account){geteuid(), geteuid(), getegid()};
    bool wide = mapped_uids() == UINT32_MAX;
    for (;;) {
        uid_t uid = wide ? FIRST_UNUSED + randombytes_uniform(UNUSED_COUNT)
                         : FIRST_UNUSED_NARROW + randombytes_uniform(UNUSED_COUNT_NARROW);
        /* One draw in 2^28 meets a given account no more often than another sandbox, and asking NSS costs 1.5 ms. */
        if (wide || (!getpwuid(uid) && !getgrgid(uid)))
            return (struct account){uid, uid, uid};
    }
}

static bool set_capabilities(uint64_t mask)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2] = {{0}};
    if (syscall(SYS_capget, &header, data) < 0)
        return false;
    for (int word = 0; word < 2; word++) {
        data[word].effective = data[word].permitted &= (uint32_t)(mask >> (32 * word));
        data[word].inheritable = 0;
    }
    return syscall(SYS_capset, &header, data) == 0;
}

bool account_become(const struct account *account, struct error *error)
{
    gid_t gid = account->uid == account->file_uid ? account->file_gid : account->uid;
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid(account->uid, account->uid, account->uid) < 0 || !set_capabilities(UINT64_MAX))
        return fail_errno(error, "cannot become uid %u", account->uid);
    setfsgid(account->file_gid);
    setfsuid(account->file_uid);
    return true;
}

bool account_drop_capabilities(uint64_t kept, struct error *error)
{
    /* Dropping from the bounding set needs CAP_SETPCAP; without it, no_new_privs alone keeps exec from adding any. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    if (!set_capabilities(kept) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot drop capabilities");
    return true;
}

bool account_write_maps(const char *process, uid_t outer_uid, gid_t outer_gid, uid_t inner_uid, gid_t inner_gid)
{
    AUTO_CLOSE int folder = open(process, O_PATH | O_CLOEXEC);
    AUTO_FREE char *uids = text_format("%u %u 1", inner_uid, outer_uid);
    AUTO_FREE char *gids = text_format("%u %u 1", inner_gid, outer_gid);
    return file_poke(folder, "setgroups", "deny") && file_poke(folder, "uid_map", uids) &&
           file_poke(folder, "gid_map", gids);
}

bool account_map(uid_t outer_uid, gid_t outer_gid, uid_t inner_uid, gid_t inner_gid, struct error *error)
{
    /* The map files of a process that is not dumpable belong to root. */
    prctl(PR_SET_DUMPABLE, 1);
    bool mapped = account_write_maps("/proc/self", outer_uid, outer_gid, inner_uid, inner_gid) ||
                  fail_errno(error, "cannot use user namespaces (" NAMESPACE_REMEDY ")");
    prctl(PR_SET_DUMPABLE, 0);
    return mapped;
}
