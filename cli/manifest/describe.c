#include "cli/manifest/describe.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/manifest/changes.h"
#include "cli/manifest/template.h"

#include <string.h>

struct telling {
    const struct manifest *manifest;
    bool brief;
    const json_t *defaults;
    struct list system;
    json_t *sections, *rows;
};

static void begin(struct telling *telling, enum role_id role, const char *title)
{
    telling->rows = json_array();
    json_array_append_new(telling->sections,
                          json_pack("{s:s, s:s, s:o}", "role", role_name(role), "title", title, "rows", telling->rows));
}

/* Empties the list. With no items the row says `otherwise`, or is left out. */
static void add_row(struct telling *telling, const char *label, struct list *items, const char *otherwise)
{
    if (!items->count && otherwise)
        list_add(items, otherwise);
    if (items->count)
        json_array_append_new(telling->rows, json_pack("{s:s, s:o}", "label", label, "items", json_list(items)));
    list_free(items);
}

static void add_sentence(struct telling *telling, const char *label, const char *sentence)
{
    add_row(telling, label, &(struct list){0}, sentence);
}

static char *value_text(const json_t *value)
{
    bool plain = json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
    return plain ? text_copy(json_string_value(value)) : must(json_dumps(value, JSON_ENCODE_ANY));
}

static void list_value(const json_t *value, struct list *items)
{
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member) {
        AUTO_FREE char *text = value_text(member);
        list_printf(items, "%s = %s", key, text);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        list_adopt(items, value_text(json_array_get(value, i)));
    if (value && !json_is_object(value) && !json_is_array(value))
        list_adopt(items, value_text(value));
}

/* Each describer works on a copy of its section and removes the keys that it has told. */
static void tell(struct telling *telling, json_t *left, const char *key, const char *label, const char *otherwise)
{
    AUTO_LIST items = {0};
    list_value(json_object_get(left, key), &items);
    add_row(telling, label, &items, otherwise);
    json_object_del(left, key);
}

static void tell_the_rest(struct telling *telling, json_t *left)
{
    const char *key;
    json_t *member;
    json_object_foreach (left, key, member) {
        AUTO_LIST items = {0};
        list_value(member, &items);
        add_row(telling, key, &items, NULL);
    }
}

static bool take_flag(json_t *left, const char *key)
{
    bool set = member_flag(left, key);
    json_object_del(left, key);
    return set;
}

static void list_paths(const struct list *paths, const struct list *counted, bool guest, struct list *items)
{
    size_t system = 0;
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (counted && list_has(counted, path))
            system++;
        else if (text_equal(path, POLICY_WORKSPACE))
            list_add(items, "the workspace");
        else if (path_within(path, POLICY_WORKSPACE))
            list_printf(items, "%s in the workspace", path + strlen(POLICY_WORKSPACE "/"));
        else if (guest && text_equal(path, "/tmp"))
            list_add(items, "its private /tmp and home");
        else
            list_add(items, text_equal(path, "/") ? "EVERYTHING on this machine (/)" : path);
    }
    if (system)
        list_printf(items, "%zu system path%s", system, system == 1 ? "" : "s");
}

static void tell_policy(struct telling *telling, json_t *left, bool guest, const char *runs_nothing)
{
    AUTO_POLICY policy = {0};
    policy_from_json(json_object_get(left, "policy"), &policy);
    json_object_del(left, "policy");
    const struct list *counted = telling->brief ? &telling->system : NULL;
    const char *nothing = guest || !telling->brief ? "nothing" : NULL;
    AUTO_LIST items = {0};
    list_paths(&policy.read, counted, guest, &items);
    add_row(telling, "may read", &items,
            nothing && (policy.write.count || policy.exec.count) ? "what it may write or run" : nothing);
    list_paths(&policy.write, NULL, guest, &items);
    if (guest && !list_has(&policy.write, "/tmp"))
        list_add(&items, "its private /tmp and home");
    add_row(telling, "may write", &items, nothing);
    list_paths(&policy.exec, counted, guest, &items);
    add_row(telling, "may run", &items, guest ? runs_nothing : nothing);
    for (unsigned port = 1; port <= UINT16_MAX; port++)
        if (port_set_has(&policy.ports, port))
            list_printf(&items, "%u", port);
    add_row(telling, "TCP ports", &items, NULL);
    if (policy.max_memory_mb != NO_CAP)
        list_printf(&items, "%lld MB of memory", (long long)policy.max_memory_mb);
    if (policy.max_pids != NO_CAP)
        list_printf(&items, "%lld processes", (long long)policy.max_pids);
    add_row(telling, "limits", &items, NULL);
}

static void tell_guest(struct telling *telling, json_t *left, bool reaches_net)
{
    add_sentence(telling, "may reach", reaches_net ? "the hosts under Network" : "no host");
    json_t *grants = json_object_get(left, "grants"), *environment = json_object_get(left, "env");
    tell(telling, grants, "host_ports", "your own ports", NULL);
    tell(telling, grants, "publish_ports", "publishes ports", NULL);
    tell(telling, grants, "sockets", "your sockets", NULL);
    tell(telling, grants, "devices", "devices", NULL);
    tell(telling, environment, "pass", "your variables", NULL);
    tell(telling, environment, "set", "is given", NULL);
    tell_the_rest(telling, left);
}

static void describe_app(struct telling *telling, json_t *left)
{
    const char *kind = member_text(left, "kind");
    AUTO_FREE char *title = text_format("The agent (%s)", kind ? kind : "generic");
    begin(telling, ROLE_APP, title);
    json_object_del(left, "kind");
    tell_policy(telling, left, true, "only itself");
    tell(telling, left, "forward", "runs as commands", NULL);
    tell_guest(telling, left, manifest_allows(telling->manifest, ROLE_APP, ROLE_NET));
}

/* A row that only lacks a few items of the model's long one is told by what it lacks. */
static void shorten_subset(json_t *row, const json_t *model_row, const char *model_name)
{
    AUTO_LIST all = {0};
    AUTO_LIST lacking = {0};
    member_list(model_row, "items", &all);
    for (size_t i = 0; i < all.count; i++)
        if (!member_has(row, "items", all.items[i]))
            list_add(&lacking, all.items[i]);
    const json_t *items = json_object_get(row, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!array_holds(json_object_get(model_row, "items"), json_array_get(items, i)))
            return;
    AUTO_FREE char *joined = list_join(&lacking, " or ");
    if (lacking.count && lacking.count < json_array_size(items))
        json_object_set_new(row, "items", json_pack("[o]", json_sprintf("as %s, but not %s", model_name, joined)));
}

static void shorten_repeats(json_t *rows, const json_t *model, const char *model_name)
{
    AUTO_LIST same = {0};
    for (size_t i = 0; i < json_array_size(rows);) {
        json_t *row = json_array_get(rows, i);
        if (array_holds(model, row)) {
            list_add(&same, member_text(row, "label"));
            json_array_remove(rows, i);
            continue;
        }
        for (size_t at = 0; at < json_array_size(model); at++)
            if (text_equal(member_text(row, "label"), member_text(json_array_get(model, at), "label")))
                shorten_subset(row, json_array_get(model, at), model_name);
        i++;
    }
    if (same.count)
        json_array_append_new(
            rows, json_pack("{s:o, s:o}", "label", json_sprintf("as in %s", model_name), "items", json_list(&same)));
}

static void describe_profile(struct telling *telling, const char *name, json_t *left, bool is_default)
{
    AUTO_FREE char *title = text_format("Commands in the profile %s%s", name, is_default ? " (the default)" : "");
    begin(telling, ROLE_BASH, title);
    if (take_flag(left, "approve"))
        add_sentence(telling, "approval", "each command waits for yours");
    tell_policy(telling, left, true, "nothing");
    if (take_flag(left, "keep_background"))
        add_sentence(telling, "background", "processes may stay until the session ends");
    tell_guest(telling, left, take_flag(left, "net") && manifest_allows(telling->manifest, ROLE_BASH, ROLE_NET));
}

static void describe_profiles(struct telling *telling, json_t *bash)
{
    const char *usual = member_text(bash, "default_profile"), *name;
    json_t *profiles = json_object_get(bash, "profiles"), *profile;
    if (usual)
        describe_profile(telling, usual, json_object_get(profiles, usual), true);
    const json_t *model = telling->rows;
    json_object_foreach (profiles, name, profile) {
        if (text_equal(name, usual))
            continue;
        describe_profile(telling, name, profile, false);
        if (usual && telling->brief)
            shorten_repeats(telling->rows, model, usual);
    }
    json_object_del(bash, "profiles");
    json_object_del(bash, "default_profile");
}

static void append_narrowing(struct buffer *text, json_t *row, const char *key, const char *words)
{
    AUTO_LIST items = {0};
    list_value(json_object_get(row, key), &items);
    AUTO_FREE char *joined = list_join(&items, " ");
    if (json_object_get(row, key))
        buffer_printf(text, "; %s %s", words, items.count ? joined : "(none)");
    json_object_del(row, key);
}

static char *describe_host(json_t *row)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s%s", text_equal(member_text(row, "scheme"), "http") ? "http://" : "",
                  member_text(row, "host"));
    if (json_object_get(row, "port"))
        buffer_printf(&text, ":%lld", member_integer(row, "port", 0));
    buffer_append_text(&text, json_object_get(row, "methods") ? "" : "; any method");
    append_narrowing(&text, row, "methods", "only");
    append_narrowing(&text, row, "paths", "under");
    append_narrowing(&text, row, "callers", "for");
    append_narrowing(&text, row, "profiles", "in the profile");
    append_narrowing(&text, row, "address", "at");
    buffer_append_text(&text, take_flag(row, "private") ? "; may be a private address" : "");
    buffer_append_text(&text, take_flag(row, "pass_secrets") ? "; requests may carry secrets" : "");
    append_narrowing(&text, row, "inject", "adds a credential:");
    static const char *const told[] = {"host", "port", "scheme", "notes"};
    for (size_t i = 0; i < COUNT(told); i++)
        json_object_del(row, told[i]);
    AUTO_FREE char *rest = value_text(row);
    if (json_object_size(row))
        buffer_printf(&text, "; %s", rest);
    return buffer_take(&text);
}

static void describe_net(struct telling *telling, json_t *left)
{
    begin(telling, ROLE_NET, "Network (sharness.net)");
    json_t *rows = json_object_get(left, "hosts");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        AUTO_FREE char *sentence = describe_host(json_array_get(rows, i));
        add_sentence(telling, "host", sentence);
    }
    if (!json_array_size(rows))
        add_sentence(telling, "hosts", "none");
    json_object_del(left, "hosts");
    tell(telling, left, "ca_file", "also trusts", NULL);
}

static void describe_llm(struct telling *telling, json_t *left)
{
    begin(telling, ROLE_LLM, "Model (sharness.llm)");
    tell(telling, left, "upstream", "sends prompts to", NULL);
    tell(telling, left, "secret", "with the secret", NULL);
    tell(telling, left, "auth", "sent as", NULL);
    tell(telling, left, "models", "models", "none");
    AUTO_LIST tools = {0};
    const char *name;
    json_t *pin;
    json_object_foreach (json_object_get(left, "tools"), name, pin)
        list_printf(&tools, "%s%s", text_equal(name, "*") ? "any" : name,
                    text_equal(json_string_value(pin), "*") ? "" : " (pinned)");
    add_row(telling, "tools", &tools, "none");
    json_object_del(left, "tools");
    tell(telling, left, "server_tools", "provider's tools", "none");
    tell(telling, left, "ca_file", "also trusts", NULL);
}

/* If the list has all of the usual globs, `words` stands for them. */
static void shorten_globs(const struct telling *telling, json_t *left, const char *key, const char *words)
{
    const json_t *usual = json_object_get(telling->defaults, key), *globs = json_object_get(left, key);
    for (size_t i = 0; i < json_array_size(usual); i++)
        if (!telling->brief || !array_holds(globs, json_array_get(usual, i)))
            return;
    json_t *shorter = json_pack("[o]", json_sprintf("%s (%zu patterns)", words, json_array_size(usual)));
    for (size_t i = 0; i < json_array_size(globs); i++)
        if (!array_holds(usual, json_array_get(globs, i)))
            json_array_append(shorter, json_array_get(globs, i));
    json_object_set_new(left, key, shorter);
}

static void describe_fs(struct telling *telling, json_t *left)
{
    begin(telling, ROLE_FS, "Workspace (sharness.fs)");
    const char *mount = member_text(left, "mount");
    add_sentence(telling, "the agent's view",
                 text_equal(mount, "fuse")   ? "fuse: each write is checked and logged"
                 : text_equal(mount, "bind") ? "bind: path rules only, so its writes are not checked or logged"
                                             : "read-only");
    json_object_del(left, "mount");
    shorten_globs(telling, left, "hide", ".env files that git does not track");
    shorten_globs(telling, left, "protect", "git's hooks and config, the agent's and editors' settings");
    tell(telling, left, "hide", "hidden", "nothing");
    tell(telling, left, "protect", "unwritable", "nothing");
    tell(telling, left, "allow_secrets", "may get secrets", NULL);
}

static void describe_kms(struct telling *telling, json_t *left)
{
    begin(telling, ROLE_KMS, "Secrets (sharness.kms), which the agent never holds");
    const char *name;
    json_t *secret;
    json_object_foreach (json_object_get(left, "secrets"), name, secret) {
        AUTO_BUFFER text = {0};
        buffer_append_text(&text, name);
        append_narrowing(&text, secret, "for", "for");
        append_narrowing(&text, secret, "max_uses", "uses at most");
        AUTO_FREE char *rest = value_text(secret);
        if (json_object_size(secret))
            buffer_printf(&text, "; %s", rest);
        add_sentence(telling, "secret", buffer_text(&text));
    }
    json_object_del(left, "secrets");
    tell(telling, left, "senders", "accepted from", NULL);
}

static void describe_bash(struct telling *telling, json_t *left)
{
    (void)left;
    begin(telling, ROLE_BASH, "The command server (sharness.bash)");
}

static void describe_daemons(struct telling *telling, json_t *components)
{
    static const struct {
        enum role_id role;
        void (*describe)(struct telling *, json_t *);
    } daemons[] = {{ROLE_NET, describe_net},
                   {ROLE_LLM, describe_llm},
                   {ROLE_FS, describe_fs},
                   {ROLE_KMS, describe_kms},
                   {ROLE_BASH, describe_bash}};
    for (size_t i = 0; i < COUNT(daemons); i++) {
        json_t *left = json_object_get(components, role_name(daemons[i].role));
        if (!left)
            continue;
        daemons[i].describe(telling, left);
        tell_policy(telling, left, false, NULL);
        tell(telling, left, "code", "pinned program", NULL);
        tell_the_rest(telling, left);
        if (!json_array_size(telling->rows))
            json_array_remove(telling->sections, json_array_size(telling->sections) - 1);
    }
}

json_t *describe_manifest(const struct manifest *manifest, bool brief)
{
    struct telling telling = {.manifest = manifest, .brief = brief, .sections = json_array()};
    AUTO(json_t) *defaults = template_defaults();
    telling.defaults = defaults;
    member_list(defaults, "system_read", &telling.system);
    member_list(defaults, "system_exec", &telling.system);
    AUTO(json_t) *left = json_deep_copy(manifest->json);
    json_t *components = json_object_get(left, "components"), *filter = json_object_get(left, "filter");
    describe_app(&telling, json_object_get(left, "app"));
    describe_profiles(&telling, json_object_get(components, "bash"));
    describe_daemons(&telling, components);
    if (json_object_size(filter)) {
        begin(&telling, ROLE_LLM, "The secret filter");
        tell(&telling, filter, "rules", "also replaces", NULL);
        tell(&telling, filter, "allow", "lets through", NULL);
        tell_the_rest(&telling, filter);
    }
    list_free(&telling.system);
    return telling.sections;
}
