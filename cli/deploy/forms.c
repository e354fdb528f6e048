#include "cli/deploy/forms.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/deploy/chart.h"
#include "cli/deploy/private.h"

#include <stdio.h>

EMBEDDED(chart_yaml);
EMBEDDED(chart_schema_json);
EMBEDDED(chart_values_yaml);
EMBEDDED(compose_yaml);
EMBEDDED(compose_podman_yaml);
EMBEDDED(compose_txt);
EMBEDDED(job_yaml);
EMBEDDED(job_identity_yaml);
EMBEDDED(job_txt);
EMBEDDED(kubernetes_yaml);
EMBEDDED(kubernetes_identity_yaml);
EMBEDDED(kubernetes_gitignore);
EMBEDDED(kubernetes_txt);
EMBEDDED(systemd_role_service);
EMBEDDED(systemd_role_socket);
EMBEDDED(systemd_bridge_service);
EMBEDDED(systemd_bridge_socket);
EMBEDDED(systemd_app_service);
EMBEDDED(systemd_target);
EMBEDDED(systemd_sysusers_conf);
EMBEDDED(systemd_txt);

static const struct form forms[] = {
    {"systemd", "workspace sealed drain wait", stencil_escape_unit, .mounts_folders = true,
     .next_steps = embedded_systemd_txt,
     .outputs = {{"{{name}}-{{role}}.service", embedded_systemd_role_service, .for_each_role = true},
                 {"{{name}}-{{role}}.socket", embedded_systemd_role_socket, .for_each_role = true},
                 {"{{name}}-bridge.service", embedded_systemd_bridge_service},
                 {"{{name}}-bridge.socket", embedded_systemd_bridge_socket},
                 {"{{name}}-app.service", embedded_systemd_app_service},
                 {"{{name}}.target", embedded_systemd_target},
                 {"sysusers.conf", embedded_systemd_sysusers_conf}}},
    {"compose", "image app-image workspace sealed subnet drain wait", stencil_escape_yaml, .uses_images = true,
     .mounts_folders = true, .next_steps = embedded_compose_txt,
     .outputs = {{"compose.yaml", embedded_compose_yaml}, {"podman.yaml", embedded_compose_podman_yaml}}},
    {"kubernetes", "image app-image sealed drain wait", stencil_escape_yaml, .uses_images = true,
     .next_steps = embedded_kubernetes_txt,
     .outputs = {{"sharness.yaml", embedded_kubernetes_yaml},
                 {".gitignore", embedded_kubernetes_gitignore},
                 {"identity.yaml", embedded_kubernetes_identity_yaml, .is_secret = true},
                 {"chart/Chart.yaml", embedded_chart_yaml},
                 {"chart/values.yaml", embedded_chart_values_yaml},
                 {"chart/values.schema.json", embedded_chart_schema_json, .marked = "chart/Chart.yaml"},
                 {"chart/templates/sharness.yaml", embedded_kubernetes_yaml, .is_chart_template = true}}},
    {"kubernetes-job", "image job repository branch task task-file", stencil_escape_yaml, .uses_images = true,
     .is_job = true, .next_steps = embedded_job_txt,
     .outputs = {{"sharness.yaml", embedded_job_yaml},
                 {".gitignore", embedded_kubernetes_gitignore},
                 {"identity.yaml", embedded_job_identity_yaml, .is_secret = true},
                 {"chart/Chart.yaml", embedded_chart_yaml},
                 {"chart/values.yaml", embedded_chart_values_yaml},
                 {"chart/values.schema.json", embedded_chart_schema_json, .marked = "chart/Chart.yaml"},
                 {"chart/templates/sharness.yaml", embedded_job_yaml, .is_chart_template = true}}},
};

const struct form *form_named(const char *name)
{
    for (size_t i = 0; i < COUNT(forms); i++)
        if (text_equal(forms[i].name, name))
            return &forms[i];
    return NULL;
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

static bool fill_output(const struct form *form, const struct output *output, const struct stencil_scope *scope,
                        const char *out, struct filled *file, struct error *error)
{
    AUTO_BUFFER name = {0};
    if (!stencil_fill(output->name, scope, form->escape, &name, error))
        return false;
    *file = (struct filled){.path = path_join(out, name.data), .mode = output->is_secret ? 0600 : 0644};
    AUTO_FREE char *marked = path_join(out, output->marked ? output->marked : name.data);
    if (!deploy_may_replace(file->path, marked, error))
        return false;
    if (output->is_chart_template)
        return chart_fill(output->template, scope->value, &file->text, error);
    return stencil_fill(output->template, scope, form->escape, &file->text, error);
}

static bool write_outputs(const struct form *form, const json_t *facts, struct error *error)
{
    const struct stencil_scope top = {facts};
    const json_t *roles = json_object_get(facts, "roles");
    CLEANUP(filled_files_free) struct filled_files files = {0};
    for (const struct output *output = form->outputs; output->name; output++)
        for (size_t i = 0; i < (output->for_each_role ? json_array_size(roles) : 1); i++) {
            const struct stencil_scope role = {json_array_get(roles, i), &top};
            files.items = array_grow(files.items, files.count, sizeof *files.items);
            if (!fill_output(form, output, output->for_each_role ? &role : &top, member_text(facts, "out"),
                             &files.items[files.count++], error))
                return false;
        }
    for (size_t i = 0; i < files.count; i++) {
        const struct filled *file = &files.items[i];
        AUTO_FREE char *folder = path_parent(file->path);
        if (!folder_make(folder, 0755, error) ||
            !file_replace(file->path, buffer_text(&file->text), file->text.length, file->mode, error))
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

static bool explain(const struct form *form, const json_t *facts, struct error *error)
{
    const json_t *gaps = json_object_get(facts, "gaps");
    for (size_t i = 0; i < json_array_size(gaps); i++)
        say("not held: %s", json_string_value(json_array_get(gaps, i)));
    AUTO_BUFFER steps = {0};
    return stencil_fill(form->next_steps, &(struct stencil_scope){facts}, escape_word, &steps, error) &&
           fputs(steps.data, stderr) >= 0;
}

bool form_write(const struct form *form, const json_t *facts, struct error *error)
{
    return write_outputs(form, facts, error) && explain(form, facts, error);
}
