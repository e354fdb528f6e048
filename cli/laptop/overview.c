#include "cli/laptop/overview.h"

#include "base/path.h"
#include "base/text.h"
#include "cli/manifest/template.h"
#include "cli/page/page.h"
#include "launcher/rules/guests.h"
#include "manifest/models.h"
#include "manifest/ruleset.h"

#include <string.h>

enum { LABEL_WIDTH = 10, TEXT_WIDTH = 66, ROW_LINES = 2 };

static void print_row(const char *label, const struct list *items, const char *otherwise, FILE *output)
{
    AUTO_BUFFER line = {0};
    size_t shown = 0;
    for (size_t lines = 1; shown < items->count; shown++) {
        size_t room = TEXT_WIDTH - (lines == ROW_LINES && shown + 1 < items->count ? sizeof "and 999 more (d)" : 0);
        bool is_full = line.length && line.length + strlen(items->items[shown]) > room;
        if (is_full && lines++ == ROW_LINES)
            break;
        if (is_full) {
            print_line(output, "  %-*s %.*s", LABEL_WIDTH, label, (int)line.length - 1, line.data);
            buffer_consume(&line, line.length);
            label = "";
        }
        buffer_printf(&line, "%s%s", items->items[shown], shown + 1 < items->count ? ", " : "");
    }
    if (shown < items->count)
        buffer_printf(&line, "and %zu more (d)", items->count - shown);
    if (line.length || otherwise)
        print_line(output, "  %-*s %s", LABEL_WIDTH, label, line.length ? line.data : otherwise);
}

static void add_path(struct list *items, const char *path, const json_t *defaults)
{
    AUTO_FREE char *home = path_of_home();
    AUTO_FREE char *short_path = text_format("~%s", path + (path_within(path, home) ? strlen(home) : 0));
    /* A guest's /tmp is its own. */
    if (text_equal(path, "/tmp"))
        return;
    if (member_has(defaults, "system_read", path) || member_has(defaults, "system_exec", path))
        list_add_once(items, "the system's files");
    else if (path_within(path, POLICY_WORKSPACE))
        list_add_once(items, "the workspace");
    else if (text_equal(path, "/") || path_within(home, path))
        list_add_once(items, text_equal(path, home) ? "ALL OF YOUR HOME" : "EVERYTHING, WITH YOUR HOME");
    else
        list_add_once(items, path_within(path, home) ? short_path : path);
}

/* From the end, where the person's own additions are. */
static void print_paths(const struct manifest *manifest, const char *label, size_t offset, const json_t *defaults,
                        FILE *output)
{
    AUTO_LIST items = {0};
    for (size_t guest = 0; guest <= manifest->bash.profiles.count; guest++) {
        const struct list *paths = (const void *)((const char *)&guests_rules(manifest, guest)->policy + offset);
        for (size_t i = paths->count; i-- > 0;)
            add_path(&items, paths->items[i], defaults);
    }
    print_row(label, &items, "nothing of yours", output);
}

static void print_hosts(const struct manifest *manifest, FILE *output)
{
    AUTO_LIST items = {0};
    AUTO_LIST presets = {0};
    const json_t *net = json_object_get(json_object_get(manifest->json, "components"), "net");
    AUTO(json_t) *rows = json_deep_copy(json_object_get(net, "hosts"));
    presets_take(rows, &presets);
    for (size_t i = json_array_size(rows); i-- > 0;) {
        const json_t *row = json_array_get(rows, i);
        bool is_private = member_flag(row, "private") || member_text(row, "address");
        bool is_unfiltered = member_flag(row, "pass_secrets") || member_flag(row, "websocket") ||
                             text_equal(member_text(row, "scheme"), "tcp");
        AUTO_FREE char *item = text_format("%s%s%s%s%s", member_text(row, "host"),
                                           json_object_get(row, "ssh_users") ? " (with your SSH key)" : "",
                                           json_object_get(row, "inject") ? " (with your token)" : "",
                                           is_private ? " (private)" : "", is_unfiltered ? " (unfiltered)" : "");
        list_add_once(&items, item);
    }
    for (size_t i = 0; i < presets.count; i++)
        list_printf(&items, "%s's downloads", presets.items[i]);
    if (list_has(&manifest->ask, "hosts"))
        list_add(&items, items.count ? "others if you say so" : "a host only when you have said so");
    print_row("may reach", &items, "no host", output);
}

static void add_each(struct list *items, const char *what, const struct list *names, const json_t *defaults)
{
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *item = text_format("%s%s", what, names->items[i]);
        if (!member_has(defaults, "terminal_variables", names->items[i]))
            list_add_once(items, item);
    }
}

static void add_settings(struct list *items, const struct list *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        AUTO_FREE char *item = text_format("%.*s=...", (int)strcspn(settings->items[i], "="), settings->items[i]);
        if (!text_equal(item, "PATH=..."))
            list_add_once(items, item);
    }
}

static void add_ports(struct list *items, const char *what, const struct port_list *ports)
{
    for (size_t i = 0; i < ports->count; i++) {
        AUTO_FREE char *item = text_format("%s %u", what, ports->items[i]);
        list_add_once(items, item);
    }
}

static void print_openings(const struct manifest *manifest, const json_t *defaults, FILE *output)
{
    AUTO_LIST items = {0};
    for (size_t i = 0; i <= manifest->bash.profiles.count; i++) {
        const struct guest_rules *guest = guests_rules(manifest, i);
        add_each(&items, "the socket ", &guest->grants.sockets, NULL);
        add_each(&items, "", &guest->grants.devices, NULL);
        add_each(&items, "$", &guest->env.pass, defaults);
        add_settings(&items, &guest->env.set);
        add_ports(&items, "your port", &guest->grants.host_ports);
        add_ports(&items, "published port", &guest->grants.publish_ports);
        if (i < manifest->bash.profiles.count)
            add_each(&items, "the hidden ", &manifest->bash.profiles.items[i].unhide, NULL);
    }
    for (size_t i = 0; manifest->app.has_own_agent && llm_provider(&manifest->llm, i); i++) {
        const char *variable = member_text(provider_key(agent_provider(manifest, i), NULL, true), "variable");
        if (variable)
            list_printf(&items, "$%s as the model's key", variable);
    }
    if (manifest->setup.count)
        list_add(&items, "your tools' set-up, less credentials");
    print_row("also gets", &items, NULL, output);
}

static const char *extent(const struct list *globs, const json_t *defaults, const char *key, const char *usual)
{
    const json_t *listed = json_object_get(defaults, key);
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (!list_has(globs, json_string_value(json_array_get(listed, i))))
            return globs->count ? "less than usual" : "NOTHING";
    return usual;
}

/* The rules that a new manifest never has. */
static void print_unusual(const struct manifest *manifest, FILE *output)
{
    const struct llm_rules *llm = &manifest->llm;
    bool widens_daemon = false;
    for (enum role_id role = ROLE_KMS; role < ROLE_COUNT; role++) {
        const struct policy *policy = manifest->has[role] ? &manifest_daemon(manifest, role)->policy : NULL;
        widens_daemon |= policy && (policy->network || policy->exec.count || policy->read.count > (role == ROLE_FS) ||
                                    policy->write.count > (role == ROLE_FS));
    }
    const struct {
        bool is_there;
        const char *words;
    } rules[] = {
        {llm->server_tools.count + llm->mcp_servers.count + llm->url_sources.count > 0, "the provider's own network"},
        {llm->stored_state, "what the provider stores"},
        {manifest->filter.allow.count + manifest->fs.allow_secrets.count > 0, "unfiltered secrets"},
        {llm->ca_file || manifest->net.ca_file, "further CAs"},
        {manifest->kms.vaults.count + manifest->kms.senders.count > 0, "vaults or senders"},
        {manifest->app.has_own_agent, "AN AGENT FILE THAT IS NOT BUILT IN"},
        {manifest->app.unpacks.count > 0, "code that the agent unpacks and runs"},
        {widens_daemon, "a daemon's own access"},
    };
    AUTO_LIST items = {0};
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].is_there)
            list_add(&items, rules[i].words);
    print_row("d tells of", &items, NULL, output);
}

void overview_print(const struct manifest *manifest, FILE *output)
{
    AUTO(json_t) *defaults = template_defaults();
    if (!manifest->app.has_own_agent)
        json_array_extend(json_object_get(defaults, "terminal_variables"),
                          json_object_get(manifest->app.agent, "pass"));
    print_paths(manifest, "may read", offsetof(struct policy, read), defaults, output);
    print_paths(manifest, "may write", offsetof(struct policy, write), defaults, output);
    print_paths(manifest, "may run", offsetof(struct policy, exec), defaults, output);
    print_hosts(manifest, output);
    print_openings(manifest, defaults, output);
    print_line(output, "  %-*s hides %s; holds changes to %s", LABEL_WIDTH, "guards",
               extent(&manifest->fs.hide, defaults, "hide", "the usual .env files"),
               extent(&manifest->fs.protect, defaults, "protect", "hooks and tool settings"));
    const struct provider_rules *provider;
    for (size_t i = 0; (provider = llm_provider(&manifest->llm, i)); i++)
        if (provider->upstream)
            print_line(output, "  %-*s %s (%s)%s", LABEL_WIDTH, "model", provider->upstream,
                       llm_api_names[provider->api], provider->secret ? "; the agent never sees the key" : "");
    for (size_t i = 0; i < manifest->kms.secrets.count; i++)
        if (manifest->kms.secrets.items[i].source)
            print_line(output, "  %-*s %s, taken outside the sandbox from %s", LABEL_WIDTH, "secret",
                       manifest->kms.secrets.items[i].name, manifest->kms.secrets.items[i].source);
    print_unusual(manifest, output);
}
