#include "cli/doctor/machine.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"
#include "confine/landlock.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static uint64_t effective_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2] = {{0}};
    return syscall(SYS_capget, &header, data) < 0 ? 0 : (uint64_t)data[1].effective << 32 | data[0].effective;
}

static void examine_cgroups(struct machine *machine)
{
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0)
        machine->cgroup_version = 2;
    else if (access("/sys/fs/cgroup/memory/tasks", F_OK) == 0)
        machine->cgroup_version = 1;
    struct caps trial = {.memory_mb = 64, .pids = 8};
    machine->cgroup_usable = caps_prepare(&trial, NULL);
    cgroup_remove(&trial.group);
}

void machine_examine(struct machine *machine)
{
    AUTO_CLOSE int secret = (int)syscall(SYS_memfd_secret, O_CLOEXEC);
    AUTO_CLOSE int fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    *machine = (struct machine){.fuse_errno = fuse < 0 ? errno : 0, .memfd_secret = secret >= 0};
    machine->capabilities = effective_capabilities();
    machine->no_new_privs = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
    machine->has_seccomp = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){SECCOMP_RET_ERRNO}) == 0;
    machine->seccomp_filtered = prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER;
    machine->landlock_abi = landlock_abi();
    machine->namespaces = sandbox_namespaces_work(&machine->namespace_refusal);
    examine_cgroups(machine);
}

bool machine_setting_is(const char *name, const char *value)
{
    AUTO_FREE char *path = text_format("/proc/sys/%s", name);
    AUTO_FREE char *line = text_format("%s\n", value);
    AUTO_BUFFER content = {0};
    struct error ignored;
    return file_read(path, KIB, &content, &ignored) && text_equal(buffer_text(&content), line);
}
