/* sharness-ai deploy: writes the files that run a manifest's roles as services. */
#include "base/embed.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/deploy/facts.h"
#include "cli/deploy/private.h"
#include "cli/stencil/stencil.h"
#include "tls/identity.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

EMBEDDED(compose_yaml);
EMBEDDED(compose_podman_yaml);
EMBEDDED(compose_txt);
EMBEDDED(kubernetes_yaml);
EMBEDDED(kubernetes_identity_yaml);
EMBEDDED(kubernetes_gitignore);
EMBEDDED(kubernetes_txt);
EMBEDDED(systemd_role_service);
EMBEDDED(systemd_role_socket);
EMBEDDED(systemd_bridge_service);
EMBEDDED(systemd_app_service);
EMBEDDED(systemd_target);
EMBEDDED(systemd_sysusers_conf);
EMBEDDED(systemd_txt);

enum { LONGEST_NAME = 24 }; /* with "-bridge", the longest name of a system user */

struct output {
    const char *name, *template; /* the name is a template too */
    bool for_each_role, is_secret;
};

struct target {
    const char *name;
    stencil_escape *escape;
    bool uses_images, mounts_folders;
    const char *next_steps;
    struct output outputs[7];
};

static const struct target targets[] = {
    {"systemd", stencil_escape_unit, .mounts_folders = true, embedded_systemd_txt,
     .outputs = {{"{{name}}-{{role}}.service", embedded_systemd_role_service, .for_each_role = true},
                 {"{{name}}-{{role}}.socket", embedded_systemd_role_socket, .for_each_role = true},
                 {"{{name}}-bridge.service", embedded_systemd_bridge_service},
                 {"{{name}}-app.service", embedded_systemd_app_service},
                 {"{{name}}.target", embedded_systemd_target},
                 {"sysusers.conf", embedded_systemd_sysusers_conf}}},
    {"compose", stencil_escape_yaml, .uses_images = true, .mounts_folders = true, embedded_compose_txt,
     .outputs = {{"compose.yaml", embedded_compose_yaml}, {"podman.yaml", embedded_compose_podman_yaml}}},
    {"kubernetes", stencil_escape_yaml, .uses_images = true, .next_steps = embedded_kubernetes_txt,
     .outputs = {{"sharness.yaml", embedded_kubernetes_yaml},
                 {".gitignore", embedded_kubernetes_gitignore},
                 {"identity.yaml", embedded_kubernetes_identity_yaml, .is_secret = true}}},
};

struct arguments {
    const char *manifest, *to, *out, *name, *image, *app_image, *workspace;
    struct list command, sealed;
    const struct target *target;
};

/* A name that Kubernetes, compose and systemd all accept. */
static char *name_from(const char *text)
{
    struct buffer name = {0};
    for (; *text && name.length < LONGEST_NAME; text++)
        if (isascii(*text) && (isalpha(*text) || (isdigit(*text) && name.length)))
            buffer_printf(&name, "%c", tolower(*text));
        else if (name.length && name.data[name.length - 1] != '-')
            buffer_append_text(&name, "-");
    if (name.length && name.data[name.length - 1] == '-')
        name.data[--name.length] = '\0';
    return buffer_take(&name);
}

static bool is_text(const char *text)
{
    size_t length;
    AUTO_FREE char *valid = text_valid(text, strlen(text), &length);
    return text_equal(valid, text);
}

static bool read_arguments(int argc, char **argv, struct arguments *arguments, struct error *error)
{
    const struct flag flags[] = {{"manifest", &arguments->manifest, .required = true},
                                 {"to", &arguments->to, .required = true},
                                 {"out", &arguments->out, .required = true},
                                 {"name", &arguments->name},
                                 {"image", &arguments->image},
                                 {"app-image", &arguments->app_image},
                                 {"workspace", &arguments->workspace},
                                 {"sealed", .values = &arguments->sealed},
                                 {0}};
    if (!options_parse(argc, argv, flags, &arguments->command, true, error))
        return false;
    for (size_t i = 0; i < COUNT(targets); i++)
        if (text_equal(targets[i].name, arguments->to))
            arguments->target = &targets[i];
    if (!arguments->target)
        return fail(error, "--to must be systemd, compose or kubernetes");
    AUTO_FREE char *name = arguments->name ? name_from(arguments->name) : NULL;
    if (name && (!*name || !text_equal(name, arguments->name)))
        return fail(error, "--name must be at most %d lower-case letters, digits and inner dashes, a letter first",
                    LONGEST_NAME);
    if ((arguments->image || arguments->app_image) && !arguments->target->uses_images)
        return fail(error, "--to %s uses no image", arguments->to);
    if (arguments->workspace && !arguments->target->mounts_folders)
        return fail(error, "--to %s keeps the workspace in a volume, so it takes no --workspace", arguments->to);
    for (size_t i = 0; i < arguments->command.count; i++)
        if (!is_text(arguments->command.items[i]))
            return fail(error, "word %zu of the app's command is not UTF-8", i + 1);
    return *arguments->out || fail(error, "--out must name a folder");
}

/* An absolute path that can be written in a unit or a compose file, or NULL. */
static char *resolve_folder(const char *path, struct error *error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real || !path_is_folder(real))
        return error_set(error, "%s is not a folder", path), NULL;
    if (!is_text(real) || text_has_control(real, strlen(real)))
        return error_set(error, "the path %s must be UTF-8 with no control character", real), NULL;
    return TAKE(real);
}

/* One file, filled but not yet written. */
struct filled {
    char *path;
    struct buffer text;
    mode_t mode;
};

struct filled_files {
    struct filled *items;
    size_t count;
};

static void filled_files_free(struct filled_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].path);
        buffer_free(&files->items[i].text);
    }
    free(files->items);
}

static bool fill_output(const struct target *target, const struct output *output, const struct stencil_scope *scope,
                        const char *out, struct filled *file, struct error *error)
{
    AUTO_BUFFER name = {0};
    if (!stencil_fill(output->name, scope, target->escape, &name, error))
        return false;
    *file = (struct filled){.path = path_join(out, name.data), .mode = output->is_secret ? 0600 : 0644};
    return deploy_may_replace(file->path, file->path, error) &&
           stencil_fill(output->template, scope, target->escape, &file->text, error);
}

/* Writes none unless it may write all. */
static bool write_outputs(const struct target *target, const json_t *facts, struct error *error)
{
    const struct stencil_scope top = {facts};
    const json_t *roles = json_object_get(facts, "roles");
    CLEANUP(filled_files_free) struct filled_files files = {0};
    for (const struct output *output = target->outputs; output->name; output++)
        for (size_t i = 0; i < (output->for_each_role ? json_array_size(roles) : 1); i++) {
            const struct stencil_scope role = {json_array_get(roles, i), &top};
            files.items = array_grow(files.items, files.count, sizeof *files.items);
            if (!fill_output(target, output, output->for_each_role ? &role : &top, member_text(facts, "out"),
                             &files.items[files.count++], error))
                return false;
        }
    for (size_t i = 0; i < files.count; i++) {
        const struct filled *file = &files.items[i];
        if (!file_replace(file->path, buffer_text(&file->text), file->text.length, file->mode, error))
            return false;
        puts(file->path);
    }
    return true;
}

static void escape_word(const char *text, struct buffer *output)
{
    AUTO_FREE char *word = text_shell_word(text);
    buffer_append_text(output, word);
}

static bool explain(const struct target *target, const json_t *facts, struct error *error)
{
    const json_t *gaps = json_object_get(facts, "gaps");
    for (size_t i = 0; i < json_array_size(gaps); i++)
        say("not held: %s", json_string_value(json_array_get(gaps, i)));
    AUTO_BUFFER steps = {0};
    return stencil_fill(target->next_steps, &(struct stencil_scope){facts}, escape_word, &steps, error) &&
           fputs(steps.data, stderr) >= 0;
}

static bool write_all(const struct target *target, struct deployment *deployment, struct error *error)
{
    AUTO(json_t) *facts = private_prepare(deployment->manifest, deployment->out, deployment->files, error)
                              ? facts_gather(deployment, error)
                              : NULL;
    bool written =
        facts &&
        (!target->mounts_folders || private_share(deployment->manifest, deployment->out, deployment->files, error)) &&
        write_outputs(target, facts, error) && explain(target, facts, error);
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
    AUTO_FREE char *programs = arguments->target->uses_images ? text_copy("/usr/bin") : resolve_folder(beside, error);
    if (!out || !programs)
        return false;
    if (workspace && path_within(out, workspace))
        return fail(error, "--out lies in the workspace, where the agent could read every key: choose another folder");
    AUTO_FREE char *long_name = text_format("sharness-%s", manifest->id);
    AUTO_FREE char *name = name_from(arguments->name ? arguments->name : long_name);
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
    };
    tls_initialise();
    return write_all(arguments->target, &deployment, error);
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
    return status;
}

const struct command command_deploy = {"deploy",
                                       "--manifest FILE --to systemd|compose|kubernetes --out DIR\n"
                                       "         [--name NAME] [--image IMAGE] [--app-image IMAGE] [--workspace DIR] "
                                       "[--sealed SECRET]... [-- APP [ARG]...]",
                                       "Write systemd units, a compose file or Kubernetes objects that run the roles",
                                       run};
