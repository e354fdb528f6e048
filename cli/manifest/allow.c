/* manifest allow. */
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/manifest/edit.h"
#include "cli/manifest/presets.h"
#include "manifest/hosts.h"

#include <ctype.h>
#include <string.h>

enum { ACCESS_READ, ACCESS_WRITE, ACCESS_EXEC, ACCESS_COUNT };
static const char *const access_keys[ACCESS_COUNT] = {"read", "write", "exec"};

struct wishes {
    struct list hosts, methods, url_paths, callers, profiles;
    const char *port, *scheme, *auth;
    bool private, pass_secrets;
    struct list models, tools, server_tools, secrets_in, presets, unhide, files[ACCESS_COUNT];
};

static void wishes_free(struct wishes *wishes)
{
    struct list *lists[] = {&wishes->hosts,    &wishes->methods,  &wishes->url_paths,    &wishes->callers,
                            &wishes->models,   &wishes->tools,    &wishes->server_tools, &wishes->secrets_in,
                            &wishes->presets,  &wishes->profiles, &wishes->files[0],     &wishes->files[1],
                            &wishes->files[2], &wishes->unhide};
    for (size_t i = 0; i < COUNT(lists); i++)
        list_free(lists[i]);
}

static void change_case(char *text, int (*convert)(int))
{
    for (; *text; text++)
        *text = (char)convert((unsigned char)*text);
}

static json_t *new_row(const struct wishes *wishes, const char *given, struct error *error)
{
    if (strchr(given, '/'))
        return error_set(error, "--host takes a name, not the URL '%s': --scheme and --path give the rest", given),
               NULL;
    const char *colon = strchr(given, ':'), *port_text = colon && !wishes->port ? colon + 1 : wishes->port;
    AUTO_FREE char *host = text_slice(given, port_text == wishes->port ? strlen(given) : (size_t)(colon - given));
    change_case(host, tolower);
    if (text_ends(host, "."))
        host[strlen(host) - 1] = '\0';
    bool plain = text_equal(wishes->scheme, "http");
    uint64_t usual = plain ? 80 : 443, port = usual;
    if (port_text && (!text_to_number(port_text, UINT16_MAX, &port) || port == 0))
        return error_set(error, "the port is a number from 1 to 65535, not '%s'", port_text), NULL;
    json_t *row = json_pack("{s:o}", "host", json_text(host));
    if (port != usual)
        json_object_set_new(row, "port", json_integer((json_int_t)port));
    if (wishes->scheme && !text_equal(wishes->scheme, "https"))
        json_object_set_new(row, "scheme", json_text(wishes->scheme));
    edit_add_texts(row, "methods", &wishes->methods);
    edit_add_texts(row, "paths", &wishes->url_paths);
    edit_add_texts(row, "callers", &wishes->callers);
    edit_add_texts(row, "profiles", &wishes->profiles);
    if (wishes->private)
        json_object_set_new(row, "private", json_true());
    if (wishes->pass_secrets)
        json_object_set_new(row, "pass_secrets", json_true());
    return row;
}

static bool equal_apart_from(json_t *left, json_t *right, const char *key)
{
    AUTO(json_t) *one = json_copy(left);
    AUTO(json_t) *other = json_copy(right);
    json_object_del(one, key);
    json_object_del(other, key);
    json_object_del(one, "notes");
    return json_equal(one, other);
}

/* A row that differs in one key alone is widened in place, which allows exactly what the two rows would. */
static bool merge_row(json_t *present, json_t *row)
{
    static const char *const lists[] = {"methods", "paths"}, *const switches[] = {"private", "pass_secrets"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        if (!equal_apart_from(present, row, lists[i]))
            continue;
        AUTO_LIST more = {0};
        member_list(row, lists[i], &more);
        if (!more.count)
            json_object_del(present, lists[i]);
        else if (json_object_get(present, lists[i]))
            edit_add_texts(present, lists[i], &more);
        return true;
    }
    for (size_t i = 0; i < COUNT(switches); i++)
        if (equal_apart_from(present, row, switches[i]))
            return !member_flag(row, switches[i]) || json_object_set_new(present, switches[i], json_true()) == 0;
    return false;
}

static unsigned port_of(const json_t *row)
{
    enum host_scheme scheme = text_equal(member_text(row, "scheme"), "http") ? SCHEME_HTTP : SCHEME_HTTPS;
    return host_row_port(&(struct host_row){.port = member_integer(row, "port", ABSENT), .scheme = scheme});
}

/* Without its origin's pinned address, a new row would send its requests to whatever the name resolves to. */
static void inherit_address(const json_t *rows, json_t *row)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *present = json_array_get(rows, i);
        if (member_text(present, "address") && text_equal(member_text(present, "host"), member_text(row, "host")) &&
            port_of(present) == port_of(row)) {
            json_object_set(row, "address", json_object_get(present, "address"));
            return;
        }
    }
}

static bool allow_host(json_t *manifest, const struct wishes *wishes, const char *host, struct error *error)
{
    json_t *net = edit_section(manifest, ROLE_NET, error), *rows = json_object_get(net, "hosts");
    AUTO(json_t) *row = net ? new_row(wishes, host, error) : NULL;
    if (!row)
        return false;
    inherit_address(rows, row);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (merge_row(json_array_get(rows, i), row))
            return true;
    edit_add(net, "hosts", TAKE(row));
    return true;
}

static bool allow_model_use(json_t *manifest, const struct wishes *wishes, struct error *error)
{
    if (!wishes->models.count && !wishes->tools.count && !wishes->server_tools.count && !wishes->auth)
        return true;
    json_t *llm = edit_section(manifest, ROLE_LLM, error);
    if (!llm)
        return false;
    edit_add_texts(llm, "models", &wishes->models);
    edit_add_texts(llm, "server_tools", &wishes->server_tools);
    for (size_t i = 0; i < wishes->tools.count; i++)
        if (json_object_set_new(edit_object(llm, "tools"), wishes->tools.items[i], json_string("*")) < 0)
            return fail(error, "a tool's name must be UTF-8");
    if (wishes->auth)
        json_object_set_new(llm, "auth", json_text(wishes->auth));
    return true;
}

/* Layers are intersected, so each must have the path. */
static void grant_path(json_t *section, const char *key, const char *path)
{
    json_t *layers = json_object_get(section, "policy");
    for (size_t i = 0; i < (json_is_array(layers) ? json_array_size(layers) : 1); i++) {
        json_t *files = json_object_get(json_is_array(layers) ? json_array_get(layers, i) : layers, "files");
        AUTO_LIST listed = {0};
        member_list(files, key, &listed);
        /* A guest's /tmp is private, so it covers nothing of the host's. */
        bool covered = false;
        for (size_t at = 0; at < listed.count; at++)
            covered = covered || (!text_equal(listed.items[at], "/tmp") && path_within(path, listed.items[at]));
        if (!covered)
            edit_add(files, key, json_text(path));
    }
}

static bool writes_anything(const json_t *section)
{
    AUTO_POLICY policy = {0};
    policy_from_json(json_object_get(section, "policy"), &policy);
    return policy.write.count > 0;
}

/* Unless they are named, read-only guests gain no write, and an agent that runs only itself gains no program. */
static size_t grant_to_guests(json_t *manifest, const struct wishes *wishes, int access, const char *path)
{
    bool anyone = !wishes->callers.count && !wishes->profiles.count;
    json_t *app = json_object_get(manifest, "app"), *profile;
    bool suits_app = access == ACCESS_READ || (access == ACCESS_WRITE && writes_anything(app)) ||
                     (access == ACCESS_EXEC && !text_equal(member_text(app, "kind"), "claude-code"));
    size_t granted = anyone ? suits_app : list_has(&wishes->callers, "app");
    if (granted)
        grant_path(app, access_keys[access], path);
    const char *name;
    json_t *bash = json_object_get(json_object_get(manifest, "components"), "bash");
    json_object_foreach (json_object_get(bash, "profiles"), name, profile) {
        bool suits =
            (anyone || list_has(&wishes->callers, "bash")) && (access != ACCESS_WRITE || writes_anything(profile));
        if (wishes->profiles.count ? !list_has(&wishes->profiles, name) : !suits)
            continue;
        grant_path(profile, access_keys[access], path);
        granted++;
    }
    return granted;
}

static bool allow_path(json_t *manifest, const struct wishes *wishes, int access, const char *given,
                       struct error *error)
{
    bool as_written = path_is_normal(given) && (access != ACCESS_WRITE || path_within(given, POLICY_WORKSPACE));
    AUTO_FREE char *real = realpath(given, NULL);
    if (!real && !path_is_normal(given))
        return fail_errno(error, "cannot use the path %s", given);
    if (!real && !path_within(given, POLICY_WORKSPACE))
        say("%s does not exist, and is skipped until it does", given);
    return grant_to_guests(manifest, wishes, access, real && !as_written ? real : given) > 0 ||
           fail(error, "no profile takes --%s unasked: name one with --profile, or give --caller app",
                access_keys[access]);
}

static bool check_profiles(json_t *manifest, const struct list *names, struct error *error)
{
    json_t *profiles = json_object_get(json_object_get(json_object_get(manifest, "components"), "bash"), "profiles");
    for (size_t i = 0; i < names->count; i++)
        if (!json_object_get(profiles, names->items[i]))
            return fail(error, "the manifest has no profile '%s'", names->items[i]);
    return true;
}

static bool allow_hidden(json_t *manifest, const struct wishes *wishes, struct error *error)
{
    json_t *bash = edit_section(manifest, ROLE_BASH, error), *profile;
    const char *name, *usual = member_text(bash, "default_profile");
    if (bash && !usual && !wishes->profiles.count)
        return fail(error, "the manifest has no default_profile: name one with --profile");
    json_object_foreach (json_object_get(bash, "profiles"), name, profile)
        if (wishes->profiles.count ? list_has(&wishes->profiles, name) : text_equal(name, usual))
            edit_add_texts(profile, "unhide", &wishes->unhide);
    return bash != NULL;
}

static bool apply(json_t *manifest, void *context, struct error *error)
{
    const struct wishes *wishes = context;
    if (!check_profiles(manifest, &wishes->profiles, error) || !presets_add(manifest, &wishes->presets, error) ||
        !allow_model_use(manifest, wishes, error) || (wishes->unhide.count && !allow_hidden(manifest, wishes, error)))
        return false;
    for (size_t i = 0; i < wishes->hosts.count; i++)
        if (!allow_host(manifest, wishes, wishes->hosts.items[i], error))
            return false;
    for (int access = 0; access < ACCESS_COUNT; access++)
        for (size_t i = 0; i < wishes->files[access].count; i++)
            if (!allow_path(manifest, wishes, access, wishes->files[access].items[i], error))
                return false;
    if (!wishes->secrets_in.count)
        return true;
    json_t *fs = edit_section(manifest, ROLE_FS, error);
    if (fs)
        edit_add_texts(fs, "allow_secrets", &wishes->secrets_in);
    return fs != NULL;
}

static bool check_wishes(const struct wishes *wishes, struct error *error)
{
    size_t files =
        wishes->files[ACCESS_READ].count + wishes->files[ACCESS_WRITE].count + wishes->files[ACCESS_EXEC].count;
    size_t others = wishes->models.count + wishes->tools.count + wishes->server_tools.count + wishes->secrets_in.count +
                    wishes->presets.count + (wishes->auth != NULL);
    if (!wishes->hosts.count && (wishes->port || wishes->scheme || wishes->methods.count || wishes->url_paths.count ||
                                 wishes->private || wishes->pass_secrets))
        return fail(error, "--port, --scheme, --method, --path, --private and --pass-secrets describe a --host; "
                           "a file takes --read, --write or --exec");
    if (others && (wishes->callers.count || wishes->profiles.count))
        return fail(error, "--caller and --profile narrow only --host, --read, --write, --exec and --unhide");
    if (wishes->unhide.count && list_has(&wishes->callers, "app"))
        return fail(error, "--unhide is for commands, and never for the agent itself");
    for (size_t i = 0; i < wishes->callers.count; i++)
        if (!text_equal(wishes->callers.items[i], "app") && !text_equal(wishes->callers.items[i], "bash"))
            return fail(error, "--caller is app or bash");
    return wishes->hosts.count + files + others + wishes->unhide.count > 0 ||
           fail(error, "say what to allow: --help lists the options");
}

static int run_allow(int argc, char **argv)
{
    AUTO_MANIFEST_FILE file = {0};
    CLEANUP(wishes_free) struct wishes wishes = {0};
    bool trust = false;
    const struct flag flags[] = {
        MANIFEST_FILE_FLAGS(file),
        {"host", .values = &wishes.hosts},
        {"port", .value = &wishes.port},
        {"scheme", .value = &wishes.scheme},
        {"method", .values = &wishes.methods},
        {"path", .values = &wishes.url_paths},
        {"private", .present = &wishes.private},
        {"pass-secrets", .present = &wishes.pass_secrets},
        {"caller", .values = &wishes.callers},
        {"profile", .values = &wishes.profiles},
        {"model", .values = &wishes.models},
        {"tool", .values = &wishes.tools},
        {"server-tool", .values = &wishes.server_tools},
        {"auth", .value = &wishes.auth},
        {"read", .values = &wishes.files[ACCESS_READ]},
        {"write", .values = &wishes.files[ACCESS_WRITE]},
        {"exec", .values = &wishes.files[ACCESS_EXEC]},
        {"secrets-in", .values = &wishes.secrets_in},
        {"unhide", .values = &wishes.unhide},
        {"preset", .values = &wishes.presets},
        {"trust", .present = &trust},
        {0},
    };
    struct error error;
    if (!options_parse(argc, argv, flags, &file.operands, false, &error) || !check_wishes(&wishes, &error))
        return report(&error, EXIT_USAGE);
    for (size_t i = 0; i < wishes.methods.count; i++)
        change_case(wishes.methods.items[i], toupper);
    return edit_file(&file, apply, &wishes, trust);
}

const struct command command_manifest_allow = {
    "manifest allow",
    MANIFEST_FILE_USAGE
    " [--trust]\n"
    "         [--host H [--port N] [--scheme http] [--method M]... [--path P]... [--private] [--pass-secrets]]\n"
    "         [--read P]... [--write P]... [--exec P]... [--unhide GLOB]... [--caller app|bash] [--profile NAME]...\n"
    "         [--preset NAME]... [--model M]... [--tool T]... [--server-tool T]... [--secrets-in GLOB]...\n"
    "         [--auth x-api-key|bearer]",
    "Add a rule to a manifest, and show the change", run_allow};
