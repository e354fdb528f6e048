/* sharness-ai deploy: writes the files that run a manifest's roles as services, or a session as a Job. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/deploy/facts.h"
#include "cli/deploy/forms.h"
#include "cli/deploy/job.h"
#include "cli/deploy/networks.h"
#include "cli/deploy/private.h"
#include "tls/identity.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_NAME = 24 };     /* with "-bridge", the longest name of a system user */
enum { LONGEST_JOB_NAME = 53 }; /* as for a Helm release */
enum { LEAST_MEMORY = 256, MOST_MEMORY = 16 * 1024 * 1024, LEAST_PROCESSES = 64, MOST_PROCESSES = 4 * 1024 * 1024 };
/* A role starts again only when it has drained, so its callers wait for both. */
enum { DEPLOYED_DRAIN_SECONDS = 300, RESTART_SECONDS = 30 };

struct arguments {
    const char *manifest, *to, *out, *name, *image, *app_image, *workspace, *subnet;
    uint64_t memory, processes, drain, wait;
    struct list command, sealed;
    struct job job;
    const struct form *form;
};

/* A name that Kubernetes, compose and systemd all accept. */
static char *name_from(const char *text, size_t longest)
{
    struct buffer name = {0};
    for (; *text && name.length < longest; text++)
        if (isascii(*text) && (isalpha(*text) || (isdigit(*text) && name.length)))
            buffer_printf(&name, "%c", tolower(*text));
        else if (name.length && name.data[name.length - 1] != '-')
            buffer_append_text(&name, "-");
    if (name.length && name.data[name.length - 1] == '-')
        name.data[--name.length] = '\0';
    return buffer_take(&name);
}

static bool check_name(const char *option, const char *given, size_t longest, struct error *error)
{
    AUTO_FREE char *name = given ? name_from(given, longest) : NULL;
    return !given || (*name && text_equal(name, given)) ||
           fail(error, "--%s must be at most %zu lower-case letters, digits and inner dashes, a letter first", option,
                longest);
}

static bool read_number(const char *option, const char *given, unsigned least, unsigned most, uint64_t *number,
                        struct error *error)
{
    return !given || (text_to_number(given, most, number) && *number >= least) ||
           fail(error, "--%s must be a whole number from %u to %u", option, least, most);
}

static bool check_options(const struct form *form, const struct flag *flags, struct error *error)
{
    AUTO_LIST taken = {0};
    list_split(&taken, "manifest to out name memory processes", ' ');
    list_split(&taken, form->options, ' ');
    for (const struct flag *flag = flags; flag->name; flag++) {
        bool is_given = flag->values ? flag->values->count > 0 : *flag->value != NULL;
        if (is_given && !list_has(&taken, flag->name))
            return fail(error, "--to %s takes no --%s", form->name, flag->name);
    }
    return true;
}

static bool read_arguments(int argc, char **argv, struct arguments *arguments, struct error *error)
{
    const char *memory = NULL, *processes = NULL, *drain = NULL, *wait = NULL;
    const struct flag flags[] = {{"manifest", &arguments->manifest, .required = true},
                                 {"to", &arguments->to, .required = true},
                                 {"out", &arguments->out, .required = true},
                                 {"name", &arguments->name},
                                 {"memory", &memory},
                                 {"processes", &processes},
                                 {"drain", &drain},
                                 {"wait", &wait},
                                 {"image", &arguments->image},
                                 {"app-image", &arguments->app_image},
                                 {"workspace", &arguments->workspace},
                                 {"sealed", .values = &arguments->sealed},
                                 {"subnet", &arguments->subnet},
                                 {"job", &arguments->job.name},
                                 {"repository", &arguments->job.repository},
                                 {"branch", &arguments->job.branch},
                                 {"task", &arguments->job.task},
                                 {"task-file", &arguments->job.task_file},
                                 {0}};
    if (!options_parse(argc, argv, flags, &arguments->command, true, error))
        return false;
    arguments->form = form_named(arguments->to);
    if (!arguments->form)
        return fail(error, "--to must be systemd, compose, kubernetes or kubernetes-job");
    if (!check_options(arguments->form, flags, error) || !check_name("name", arguments->name, LONGEST_NAME, error) ||
        !check_name("job", arguments->job.name, LONGEST_JOB_NAME, error))
        return false;
    if (!read_number("memory", memory, LEAST_MEMORY, MOST_MEMORY, &arguments->memory, error) ||
        !read_number("processes", processes, LEAST_PROCESSES, MOST_PROCESSES, &arguments->processes, error))
        return false;
    arguments->drain = DEPLOYED_DRAIN_SECONDS;
    if (!read_number("drain", drain, 0, LIMIT_SETTING_SECONDS, &arguments->drain, error))
        return false;
    arguments->wait = MIN(arguments->drain + RESTART_SECONDS, LIMIT_SETTING_SECONDS);
    if (!read_number("wait", wait, 0, LIMIT_SETTING_SECONDS, &arguments->wait, error))
        return false;
    if (arguments->subnet && !networks_check_subnet(arguments->subnet, error))
        return false;
    if (arguments->form->is_job && !job_read(&arguments->job, &arguments->command, error))
        return false;
    for (size_t i = 0; i < arguments->command.count; i++)
        if (!stencil_is_text(arguments->command.items[i], strlen(arguments->command.items[i])))
            return fail(error, "word %zu of the app's command is not UTF-8", i + 1);
    return *arguments->out || fail(error, "--out must name a folder");
}

/* An absolute path that can be written in a unit or a compose file, or NULL. */
static char *resolve_folder(const char *path, struct error *error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real || !path_is_folder(real))
        return error_set(error, "%s is not a folder", path), NULL;
    if (!stencil_is_text(real, strlen(real)) || text_has_control(real, strlen(real)))
        return error_set(error, "the path %s must be UTF-8 with no control character", real), NULL;
    return TAKE(real);
}

static bool write_roles(const struct form *form, struct deployment *deployment, struct error *error)
{
    AUTO(json_t) *facts = private_prepare(deployment->manifest, deployment->out, deployment->files, error)
                              ? facts_gather(deployment, error)
                              : NULL;
    bool written =
        facts &&
        (!form->mounts_folders || private_share(deployment->manifest, deployment->out, deployment->files, error)) &&
        form_write(form, facts, error);
    for (enum role_id role = ROLE_NONE; role < ROLE_COUNT; role++)
        identity_wipe(deployment->files[role]);
    return written;
}

static bool deploy(const struct arguments *arguments, const struct manifest *manifest, struct error *error)
{
    for (size_t i = 0; i < arguments->sealed.count; i++)
        if (!manifest_secret(manifest, arguments->sealed.items[i], false))
            return fail(error, "--sealed %s: the manifest has no such secret", arguments->sealed.items[i]);
    AUTO_FREE char *workspace = arguments->workspace ? resolve_folder(arguments->workspace, error) : NULL;
    if ((arguments->workspace && !workspace) || !folder_make(arguments->out, 0755, error))
        return false;
    AUTO_FREE char *out = resolve_folder(arguments->out, error);
    AUTO_FREE char *beside = path_of_program(".");
    AUTO_FREE char *programs = arguments->form->uses_images ? text_copy("/usr/bin") : resolve_folder(beside, error);
    if (!out || !programs)
        return false;
    if (workspace && path_within(out, workspace))
        return fail(error, "--out lies in the workspace, where the agent could read every key: choose another folder");
    AUTO_FREE char *long_name = text_format("sharness-%s", manifest->id);
    AUTO_FREE char *name = name_from(arguments->name ? arguments->name : long_name, LONGEST_NAME);
    struct deployment deployment = {
        .manifest = manifest,
        .name = name,
        .image = arguments->image ? arguments->image : "localhost/sharness:" SHARNESS_VERSION,
        .app_image = arguments->app_image ? arguments->app_image : "localhost/sharness-app:" SHARNESS_VERSION,
        .out = out,
        .programs = programs,
        .workspace = workspace,
        .command = &arguments->command,
        .sealed = &arguments->sealed,
        .subnet = arguments->subnet,
        .memory = arguments->memory,
        .processes = arguments->processes,
        .drain = arguments->drain,
        .wait = arguments->wait,
    };
    if (arguments->form->is_job) {
        AUTO(json_t) *facts = job_facts(&deployment, &arguments->job, error);
        return facts && form_write(arguments->form, facts, error);
    }
    tls_initialise();
    return write_roles(arguments->form, &deployment, error);
}

static int load_and_deploy(int argc, char **argv, struct arguments *arguments)
{
    struct error error;
    if (!read_arguments(argc, argv, arguments, &error))
        return report(&error, EXIT_USAGE);
    bool unreadable;
    AUTO_MANIFEST *manifest = manifest_load(arguments->manifest, &unreadable, &error);
    if (!manifest)
        return report(&error, unreadable ? EXIT_USAGE : EXIT_CHECK_FAILED);
    return deploy(arguments, manifest, &error) ? 0 : report(&error, EXIT_CHECK_FAILED);
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {0};
    int status = load_and_deploy(argc, argv, &arguments);
    list_free(&arguments.command);
    list_free(&arguments.sealed);
    buffer_free(&arguments.job.task_text);
    return status;
}

const struct command command_deploy = {
    "deploy",
    "--manifest FILE --to systemd|compose|kubernetes|kubernetes-job --out DIR\n"
    "         [--name NAME] [--image IMAGE] [--app-image IMAGE] [--workspace DIR] [--sealed SECRET]...\n"
    "         [--memory MIB] [--processes N] [--subnet CIDR] [--job NAME] [--repository URL] [--branch NAME]\n"
    "         [--task TEXT | --task-file FILE] [--drain SECONDS] [--wait SECONDS] [-- APP [ARG]...]",
    "Write systemd units, a compose file, or Kubernetes objects and a Helm chart", run};
