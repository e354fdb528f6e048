/* doctor: whether a full session can hold here, and the remedy for each gap. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor/machine.h"
#include "confine/landlock.h"
#include "session/guest.h"
#include "upstream/roots.h"
#include "workspace/git/run.h"

#include <glob.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

/* A check that passes leaves both NULL. */
struct gap {
    char *effect, *remedy;
};

static struct gap gap_unless(bool holds, const char *effect, const char *remedy)
{
    return holds ? (struct gap){0} : (struct gap){text_copy(effect), text_copy(remedy)};
}

static struct gap check_landlock(const struct machine *machine)
{
    return gap_unless(machine->landlock_abi >= LANDLOCK_ABI_REFER,
                      "Landlock ABI 2 is missing, so there is no second wall for files",
                      "use Linux 5.19 or later with landlock in the lsm= boot option; a container's seccomp profile "
                      "must allow the landlock_* calls");
}

static struct gap check_seccomp(const struct machine *machine)
{
    return gap_unless(machine->has_seccomp, "seccomp filters cannot be loaded",
                      "use a kernel built with CONFIG_SECCOMP_FILTER");
}

/* The shipped profile names the usual prefixes, so the remedy adds the folder that these programs are in. */
static char *apparmor_remedy(void)
{
    AUTO_FREE char *named = path_of_program(".");
    AUTO_FREE char *programs = realpath(named, NULL);
    AUTO_FREE char *installed = path_of_program("../share/sharness-ai/apparmor/sharness-ai");
    AUTO_FREE char *built = path_of_program("manifests/sharness-ai");
    AUTO_FREE char *profile = realpath(access(installed, F_OK) == 0 ? installed : built, NULL);
    AUTO_FREE char *source = text_shell_word(profile ? profile : installed);
    AUTO_FREE char *variable = text_format("@{sharness_programs} += \"%s\"", programs ? programs : named);
    AUTO_FREE char *line = text_shell_word(variable);
    return text_format("AppArmor restricts user namespaces; load the profile: sudo install -m 644 %s /etc/apparmor.d/ "
                       "&& echo %s | sudo tee -a /etc/apparmor.d/tunables/sharness-ai && "
                       "sudo apparmor_parser -r /etc/apparmor.d/sharness-ai",
                       source, line);
}

static char *namespace_remedy(void)
{
    if (machine_setting_is("user/max_user_namespaces", "0"))
        return text_copy("sudo sysctl user.max_user_namespaces=15000, and keep it in /etc/sysctl.d");
    if (machine_setting_is("kernel/unprivileged_userns_clone", "0"))
        return text_copy("sudo sysctl kernel.unprivileged_userns_clone=1, and keep it in /etc/sysctl.d");
    if (machine_setting_is("kernel/apparmor_restrict_unprivileged_userns", "1"))
        return apparmor_remedy();
    return text_copy("run outside any other sandbox; a Docker container needs --security-opt seccomp=unconfined "
                     "--security-opt apparmor=unconfined --security-opt systempaths=unconfined and an ordinary --user");
}

static struct gap check_namespaces(const struct machine *machine)
{
    if (machine->namespaces)
        return (struct gap){0};
    const char *cause = strrchr(machine->namespace_refusal.text, ':');
    return (struct gap){text_format("a sandbox's namespaces cannot be made%s", cause ? cause : ""), namespace_remedy()};
}

static struct gap check_programs(const struct machine *machine)
{
    (void)machine;
    static const char *const names[] = {"sharness.launcher", "sharness.bridge", "sharness.keeper",   "sharness.kms",
                                        "sharness.net",      "sharness.fs",     "sharness.bash",     "sharness.llm",
                                        "sharness-bash",     "sharness.cli",    "sharness.workspace"};
    AUTO_LIST missing = {0};
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *path = path_of_program(names[i]);
        if (access(path, X_OK) < 0)
            list_add(&missing, names[i]);
    }
    AUTO_FREE char *listed = list_join(&missing, ", ");
    AUTO_FREE char *effect = text_format("missing beside sharness-ai: %s", listed);
    return gap_unless(!missing.count, effect, "install all the programs into one folder: meson install -C build");
}

static struct gap check_folder(const struct machine *machine)
{
    (void)machine;
    struct statfs system;
    return gap_unless(statfs(".", &system) < 0 || system.f_type != V9FS_MAGIC,
                      "this folder is on 9p, as WSL2's Windows drives are, where Landlock's grants do not work",
                      "move the project to the Linux file system, such as a folder in your home");
}

static struct gap check_ports(const struct machine *machine)
{
    return gap_unless(machine->landlock_abi >= LANDLOCK_ABI_TCP,
                      "`run` refuses a port list, and the ports of sharness.net and sharness.llm are a Setting",
                      "use Linux 6.7 or later (Landlock ABI 4); on Debian 12 it is in bookworm-backports");
}

static struct gap check_cgroups(const struct machine *machine)
{
    return gap_unless(machine->cgroup_usable, CAPS_RLIMIT_NOTICE,
                      machine->cgroup_version == 2
                          ? "give it a group of its own: systemd-run --user --scope -p Delegate=yes sharness-ai ..."
                          : "boot with cgroup version 2, or start it in memory and pids groups that you own");
}

static struct gap check_fuse(const struct machine *machine)
{
    return gap_unless(!machine->fuse_errno,
                      "/dev/fuse does not open, so a manifest needs \"mount\": \"bind\", which has path rules only",
                      machine->fuse_errno == ENOENT
                          ? "sudo modprobe fuse; a container needs --device /dev/fuse"
                          : "install the fuse3 package, whose usual mode for /dev/fuse is 0666");
}

static bool holds_certificate(const char *path)
{
    AUTO_BUFFER text = {0};
    struct error ignored;
    return path && file_read(path, 16 * MIB, &text, &ignored) && strstr(buffer_text(&text), "CERTIFICATE-----");
}

static bool has_hashed_root(const char *folder)
{
    AUTO_FREE char *pattern = path_join(folder, ROOTS_HASHED_NAME);
    glob_t found = {0};
    bool has_one = false;
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; !has_one && i < found.gl_pathc; i++)
            has_one = holds_certificate(found.gl_pathv[i]);
    globfree(&found);
    return has_one;
}

static struct gap check_roots(const struct machine *machine)
{
    (void)machine;
    return gap_unless(has_hashed_root(SYSTEM_ROOTS) || holds_certificate(SYSTEM_BUNDLE) ||
                          holds_certificate(getenv("SSL_CERT_FILE")),
                      "there are no system certificates, so public HTTPS hosts cannot be verified",
                      "sudo apt-get install ca-certificates");
}

static struct gap check_names(const struct machine *machine)
{
    struct error error;
    if (!machine->namespaces || divert_works(&guest_diversion, &error))
        return (struct gap){0};
    return (struct gap){text_format("only a client that obeys HTTPS_PROXY reaches a host, since %s", error.text),
                        text_copy("sudo modprobe -a nf_tables nft_chain_nat nft_nat nft_ct")};
}

static struct gap check_git(const struct machine *machine)
{
    (void)machine;
    struct error error;
    AUTO_FREE char *program = git_program(&error);
    if (program)
        return (struct gap){0};
    return (struct gap){text_format("no session can be undone, since %s", error.text),
                        text_copy("sudo apt-get install git")};
}

static const struct check {
    const char *name;
    bool required; /* without it no session starts */
    struct gap (*examine)(const struct machine *machine);
} checks[] = {
    {"landlock", true, check_landlock}, {"seccomp", true, check_seccomp}, {"namespaces", true, check_namespaces},
    {"programs", true, check_programs}, {"folder", true, check_folder},   {"port rules", false, check_ports},
    {"cgroups", false, check_cgroups},  {"fuse", false, check_fuse},      {"certificates", false, check_roots},
    {"host names", false, check_names}, {"git", false, check_git},
};

static void print_check(const struct check *check, const struct gap *gap)
{
    if (!gap->effect) {
        printf("ok       %s\n", check->name);
        return;
    }
    AUTO_FREE char *remedy = text_printable(gap->remedy, strlen(gap->remedy));
    printf("%-8s %s: %s\n         remedy: %s\n", check->required ? "MISSING" : "limited", check->name, gap->effect,
           remedy);
}

static int doctor(int argc, char **argv)
{
    bool as_json = false, holds = true;
    const struct flag flags[] = {{"json", .present = &as_json}, {0}};
    struct error error;
    if (!options_parse(argc, argv, flags, NULL, false, &error))
        return report(&error, EXIT_USAGE);
    struct machine machine;
    machine_examine(&machine);
    AUTO(json_t) *rows = must(json_array());
    for (size_t i = 0; i < COUNT(checks); i++) {
        struct gap gap = checks[i].examine(&machine);
        holds = holds && !(gap.effect && checks[i].required);
        json_array_append_new(rows, json_pack("{s:s, s:b, s:b, s:o, s:o}", "name", checks[i].name, "ok", !gap.effect,
                                              "required", checks[i].required, "effect", json_text(gap.effect), "remedy",
                                              json_text(gap.remedy)));
        if (!as_json)
            print_check(&checks[i], &gap);
        free(gap.effect);
        free(gap.remedy);
    }
    AUTO(json_t) *result = must(json_pack("{s:b, s:O}", "session_holds", holds, "checks", rows));
    if (as_json)
        json_print(result);
    else
        printf("\nA full session %s hold here.\n", holds ? "can" : "cannot");
    return holds ? 0 : EXIT_CHECK_FAILED;
}

const struct command command_doctor = {"doctor", "[--json]",
                                       "Say whether a full session can hold here, and how to close each gap", doctor};
