/* The daemons' sections and the filter's, in plain words. */
#include "base/memory.h"
#include "base/text.h"
#include "cli/manifest/description.h"
#include "manifest/hosts.h"
#include "manifest/models.h"

#include <inttypes.h>

/* Takes over the object. */
static char *as_written(json_t *object)
{
    AUTO(json_t) *owned = object;
    return must(json_dumps(owned, 0));
}

static void append_list(struct buffer *text, const char *words, const struct list *items)
{
    AUTO_FREE char *joined = list_join(items, " ");
    buffer_printf(text, "; %s %s", words, items->count ? joined : "(none)");
}

static void append_narrowing(struct buffer *text, const char *words, const struct narrowing *narrowing)
{
    if (narrowing->is_given)
        append_list(text, words, &narrowing->allowed);
}

static void append_credential(struct buffer *text, const struct inject_rules *inject)
{
    const char *const keys[][2] = {{"secret", inject->secret}, {"vault", inject->vault},   {"op", inject->op},
                                   {"header", inject->header}, {"prefix", inject->prefix}, {"user", inject->user},
                                   {"env", inject->env}};
    buffer_append_text(text, "; adds a credential:");
    for (size_t i = 0; i < COUNT(keys); i++)
        if (keys[i][1])
            buffer_printf(text, " %s = %s", keys[i][0], keys[i][1]);
}

static void describe_host(struct description *description, const struct host_row *row)
{
    AUTO_BUFFER text = {0};
    if (row->scheme != SCHEME_HTTPS)
        buffer_printf(&text, "%s://", host_scheme_name(row->scheme));
    buffer_append_text(&text, row->host);
    if (row->port != ABSENT)
        buffer_printf(&text, ":%u", host_row_port(row));
    if (row->scheme == SCHEME_TCP)
        buffer_append_text(&text, "; any protocol, and its content is not inspected");
    else if (!row->methods.is_given)
        buffer_append_text(&text, "; any method");
    append_narrowing(&text, "only", &row->methods);
    append_narrowing(&text, "under", &row->paths);
    append_narrowing(&text, "for", &row->callers);
    append_narrowing(&text, "in the profile", &row->profiles);
    if (row->address)
        buffer_printf(&text, "; at %s", row->address);
    if (row->takes_get_body)
        buffer_append_text(&text, "; a GET may have a body");
    if (row->may_be_private)
        buffer_append_text(&text, "; may be a private address");
    if (row->passes_secrets)
        buffer_append_text(&text, "; requests may carry secrets");
    if (row->websocket)
        buffer_append_text(&text, "; WebSocket too, whose messages are not inspected");
    if (row->approve)
        buffer_printf(&text, "; each %s waits for you", row->scheme == SCHEME_TCP ? "connection" : "change");
    if (host_row_credential(row))
        append_credential(&text, &row->inject);
    AUTO_FREE char *users = list_has(&row->ssh_users, "*") ? text_copy("any user") : list_join(&row->ssh_users, ", ");
    if (row->ssh_users.count)
        buffer_printf(&text, "; logs in with your SSH key as %s", users);
    description_text(description, "host", text.data);
}

static void describe_net(struct description *description, const struct manifest *manifest)
{
    const struct net_rules *net = &manifest->net;
    for (size_t i = 0; i < net->hosts.count; i++)
        describe_host(description, &net->hosts.items[i]);
    if (!net->hosts.count)
        description_text(description, "hosts", "none");
    description_text(description, "also trusts", net->ca_file);
}

static void describe_provider(struct description *description, const struct provider_rules *provider, bool is_first)
{
    description_text(description, is_first ? "sends prompts to" : "and to", provider->upstream);
    description_text(description, "in the API", provider->names_api ? llm_api_names[provider->api] : NULL);
    description_text(description, "region", provider->region);
    description_text(description, "project", provider->project);
    description_text(description, "with the secret", provider->secret);
    description_text(description, "sent as", provider->secret ? llm_auth_names[provider->auth] : NULL);
    description_list(description, "models", &provider->models, "none");
}

static void describe_llm(struct description *description, const struct manifest *manifest)
{
    const struct llm_rules *llm = &manifest->llm;
    for (size_t i = 0; llm_provider(llm, i); i++)
        describe_provider(description, llm_provider(llm, i), !i);
    description_text(description, "stored state",
                     llm->stored_state ? "a request may use what the provider keeps" : NULL);
    AUTO_LIST tools = {0};
    for (size_t i = 0; i < llm->tools.count; i++) {
        const struct tool_rules *tool = &llm->tools.items[i];
        list_printf(&tools, "%s%s", text_equal(tool->name, "*") ? "any" : tool->name,
                    list_has(&tool->pins, "*") ? "" : " (pinned)");
    }
    description_list(description, "tools", &tools, "none");
    description_list(description, "provider's tools", &llm->server_tools, "none");
    description_text(description, "also trusts", llm->ca_file);
    description_list(description, "mcp_servers", &llm->mcp_servers, NULL);
    description_list(description, "url_sources", &llm->url_sources, NULL);
    description_number(description, "max_tokens", llm->max_tokens);
    description_number(description, "token_budget", llm->token_budget);
}

/* If the list has all of the defaults' globs under `key`, `words` stands for them. */
static void describe_globs(struct description *description, const char *label, const struct list *globs,
                           const char *key, const char *words)
{
    AUTO_LIST usual = {0};
    member_list(description->defaults, key, &usual);
    bool has_all = usual.count > 0;
    for (size_t i = 0; i < usual.count; i++)
        has_all = has_all && list_has(globs, usual.items[i]);
    AUTO_LIST shown = {0};
    if (has_all)
        list_printf(&shown, "%s (%zu patterns)", words, usual.count);
    for (size_t i = 0; i < globs->count; i++)
        if (!has_all || !list_has(&usual, globs->items[i]))
            list_add(&shown, globs->items[i]);
    description_list(description, label, &shown, "nothing");
}

static void describe_fs(struct description *description, const struct manifest *manifest)
{
    static const char *const mounts[] = {[MOUNT_READONLY] = "read-only",
                                         [MOUNT_BIND] =
                                             "bind: path rules only, so its writes are not checked or logged",
                                         [MOUNT_FUSE] = "fuse: each write is checked and logged"};
    const struct fs_rules *fs = &manifest->fs;
    description_text(description, "the agent's view", mounts[manifest_app_mount(manifest)]);
    describe_globs(description, "hidden", &fs->hide, "hide", "the usual .env files that git does not track");
    describe_globs(description, "unwritable", &fs->protect, "protect",
                   "what agents, editors and hook runners act on unasked, where a change is held for your review");
    description_list(description, "append only", &fs->append_only, NULL);
    AUTO_LIST sizes = {0};
    const char *glob;
    json_t *most;
    json_object_foreach ((json_t *)fs->max_bytes, glob, most)
        list_printf(&sizes, "%s %lld", glob, json_integer_value(most));
    description_list(description, "max_bytes", &sizes, NULL);
    description_list(description, "may get secrets", &fs->allow_secrets, NULL);
    if (fs->reads == READS_SERVED)
        description_text(description, "reads", "served");
    if (fs->exec_bits)
        description_text(description, "exec_bits", "true");
    description_number(description, "max_file_mb", fs->max_file_mb);
    description_number(description, "max_files", fs->max_files);
}

static void describe_secret(struct description *description, const struct secret_rules *secret)
{
    AUTO_BUFFER text = {0};
    buffer_append_text(&text, secret->name);
    append_list(&text, "for", &secret->roles);
    if (secret->max_uses != ABSENT)
        buffer_printf(&text, "; uses at most %" PRId64, secret->max_uses);
    if (secret->seal_to_anyone)
        buffer_append_text(&text, "; {\"seal_to_anyone\": true}");
    if (secret->source)
        buffer_printf(&text, "; taken at each start, outside the sandbox, from %s", secret->source);
    if (secret->refresh_s != ABSENT)
        buffer_printf(&text, "; its command runs again, outside the sandbox, to keep it under %" PRId64 " s old",
                      secret->refresh_s);
    description_text(description, "secret", text.data);
}

static void describe_kms(struct description *description, const struct manifest *manifest)
{
    const struct kms_rules *kms = &manifest->kms;
    for (size_t i = 0; i < kms->secrets.count; i++)
        describe_secret(description, &kms->secrets.items[i]);
    description_list(description, "accepted from", &kms->senders, NULL);
    AUTO_LIST vaults = {0};
    for (size_t i = 0; i < kms->vaults.count; i++) {
        const struct secret_rules *vault = &kms->vaults.items[i];
        AUTO_FREE char *rules =
            as_written(json_pack("{s:o, s:o*, s:o*}", "ops", json_list(&vault->ops), "approve",
                                 vault->approve.count ? json_list(&vault->approve) : NULL, "max_uses",
                                 vault->max_uses == ABSENT ? NULL : json_integer(vault->max_uses)));
        list_printf(&vaults, "%s = %s", vault->name, rules);
    }
    description_list(description, "vaults", &vaults, NULL);
}

void describe_daemons(struct description *description, const struct manifest *manifest)
{
    static const struct {
        enum role_id role;
        const char *title;
        void (*describe)(struct description *, const struct manifest *);
    } daemons[] = {
        {ROLE_NET, "Network (sharness.net)", describe_net},
        {ROLE_LLM, "Model (sharness.llm)", describe_llm},
        {ROLE_FS, "Workspace (sharness.fs)", describe_fs},
        {ROLE_KMS, "Secrets (sharness.kms), which the agent never holds", describe_kms},
        {ROLE_BASH, "The command server (sharness.bash)", NULL},
    };
    for (size_t i = 0; i < COUNT(daemons); i++) {
        const struct daemon_rules *daemon = manifest_daemon(manifest, daemons[i].role);
        if (!daemon)
            continue;
        description_begin(description, daemons[i].role, daemons[i].title);
        if (daemons[i].describe)
            daemons[i].describe(description, manifest);
        description_policy(description, &daemon->policy, NULL);
        description_text(description, "pinned program", daemon->code);
        description_notes(description, daemon->notes);
        if (!json_array_size(description->rows))
            json_array_remove(description->sections, json_array_size(description->sections) - 1);
    }
}

void describe_filter(struct description *description, const struct filter_rules *filter)
{
    if (!filter->rules.count && !filter->allow.count)
        return;
    description_begin(description, ROLE_LLM, "The secret filter");
    AUTO_LIST rules = {0};
    for (size_t i = 0; i < filter->rules.count; i++) {
        const struct pattern_rule *rule = &filter->rules.items[i];
        list_adopt(&rules, as_written(json_pack("{s:s, s:s*, s:s}", "name", rule->name, "keyword", rule->keyword,
                                                "pattern", rule->pattern)));
    }
    description_list(description, "also replaces", &rules, NULL);
    description_list(description, "lets through", &filter->allow, NULL);
}
