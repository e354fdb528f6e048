#include "session/guest.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "io/names.h"
#include "session/agent.h"
#include "session/stores.h"

#include <string.h>
#include <sys/stat.h>

enum { FIRST_PORT = 61000 };

/* The sandbox itself. Not every client reads a range, so the usual addresses are also written out. */
#define OWN_HOSTS                                                                                                      \
    "localhost,127.0.0.1,::1,sharness,.localhost,ip6-localhost,0.0.0.0,127.0.0.0/"                                     \
    "8,127.0.1.1,127.0.0.2,127.0.0.3,127.0.0.4,127.0.0.5"

static const char *const proxy_variables[] = {"HTTPS_PROXY", "https_proxy",      "HTTP_PROXY",
                                              "http_proxy",  "YARN_HTTPS_PROXY", "YARN_HTTP_PROXY"};
static const char *const trust_variables[] = {"SSL_CERT_FILE",       "CURL_CA_BUNDLE",    "GIT_SSL_CAINFO",
                                              "REQUESTS_CA_BUNDLE",  "npm_config_cafile", "PIP_CERT",
                                              "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"};
static const char *const endpoint_variables[] = {
    "NO_PROXY",           "no_proxy",           "ALL_PROXY",           "all_proxy",
    "NODE_USE_ENV_PROXY", "SHARNESS_AI_FS_URL", "SHARNESS_AI_NET_URL", "SHARNESS_AI_BASH_URL"};

const struct diversion guest_diversion = {NAMES_RANGE, NAMES_MASK, NAMES_GATE, FIRST_PORT + ROLE_NET};

unsigned guest_port(enum role_id role)
{
    return FIRST_PORT + role;
}

void guest_name_addresses(struct list *addresses)
{
    list_printf(addresses, "udp:" NAMES_GATE_TEXT ":%u", guest_port(ROLE_NET));
    list_printf(addresses, "tcp:" NAMES_GATE_TEXT ":%u", guest_port(ROLE_NET));
}

static void add_names(const struct guest *guest, struct sandbox *sandbox)
{
    struct view *view = &sandbox->view;
    bool has_names = guest->has_names && !sandbox->host_network;
    AUTO_FREE char *sources = text_format("passwd: files\ngroup: files\nhosts: files%s\n", has_names ? " dns" : "");
    view_add(view, VIEW_FILE, "/etc/hosts", "127.0.0.1 localhost sharness\n::1 ip6-localhost\n", RIGHT_READ);
    view_add(view, VIEW_FILE, "/etc/nsswitch.conf", sources, RIGHT_READ);
    if (!has_names)
        return;
    view_add(view, VIEW_FILE, "/etc/resolv.conf", "nameserver " NAMES_GATE_TEXT "\n", RIGHT_READ);
    sandbox->diversion = guest_diversion;
}

static void add_identity_files(struct view *view)
{
    bool own_ids = geteuid() != 0;
    unsigned uid = own_ids ? geteuid() : GUEST_ID, gid = own_ids && getegid() ? getegid() : GUEST_ID;
    AUTO_FREE char *users = text_format("root:x:0:0:root:/root:/bin/sh\n" GUEST_USER
                                        ":x:%u:%u::%s:/bin/bash\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
                                        uid, gid, view->home);
    AUTO_FREE char *groups = text_format("root:x:0:\n" GUEST_USER ":x:%u:\nnogroup:x:65534:\n", gid);
    view_add(view, VIEW_FILE, "/etc/passwd", users, RIGHT_READ);
    view_add(view, VIEW_FILE, "/etc/group", groups, RIGHT_READ);
}

static bool grant_each(struct view *view, const struct list *paths, const char *key, unsigned rights,
                       struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct stat status;
        bool fits = stat(paths->items[i], &status) < 0 ||
                    (rights & RIGHT_CONNECT ? S_ISSOCK(status.st_mode) : S_ISCHR(status.st_mode));
        if (!fits)
            return fail(error, "grants.%s lists %s, which is another kind of file", key, paths->items[i]);
        if (!view_grant(view, paths->items[i], rights, error))
            return false;
    }
    return true;
}

static bool grants_part_of(const struct list *paths, const char *workspace)
{
    return list_matches(paths, path_within, POLICY_WORKSPACE) || list_matches(paths, path_within, workspace);
}

static bool grants_whole(const struct guest *guest, const struct list *paths, const char *folder)
{
    return paths_include(paths, POLICY_WORKSPACE) || paths_include(paths, guest->session->workspace) ||
           paths_include(paths, folder);
}

static void add_at_place(struct view *view, const struct session_info *workspace, const char *path, const char *source,
                         unsigned rights)
{
    AUTO_FREE char *place = session_place(workspace, path);
    view_add(view, VIEW_GRANT, place, source, rights);
}

/* What goes with the workspace or an added folder, under the same rights. */
static void add_beside_workspace(const struct guest *guest, const struct session_info *workspace,
                                 const struct guest_mount *mount, struct view *view)
{
    const struct session_mounts *mounts = &workspace->mounts;
    const struct policy *policy = &guest->rules->policy;
    if (!mount->source)
        return;
    bool writes = grants_whole(guest, &policy->write, workspace->workspace);
    bool reads = writes || grants_whole(guest, &policy->read, workspace->workspace);
    unsigned rights = RIGHT_READ | (writes ? RIGHT_WRITE : 0);
    if (reads || grants_part_of(&policy->write, workspace->workspace))
        add_at_place(view, workspace, "/.sharness/pins", mounts->pins, rights);
    if (!reads)
        return;
    add_at_place(view, workspace, GUEST_GIT_CONFIG, mounts->git_config, rights);
    add_at_place(view, workspace, GUEST_OBJECTS, mounts->objects, RIGHT_READ);
    AUTO_FREE char *pointer = mounts->git_pointer ? text_format("gitdir: %s\n", mounts->own_git_name) : NULL;
    if (pointer)
        view_add(view, VIEW_FILE, mounts->git_pointer, pointer, RIGHT_READ);
    /* Hooks lie there. */
    rights |= paths_include(&policy->exec, POLICY_WORKSPACE) ? RIGHT_EXEC : 0;
    if (mounts->git_folder && !workspace->number)
        view_add(view, VIEW_GRANT, mounts->git_folder, mount->git_source, rights);
}

/* Init makes a write in the guest's place, outside its Landlock rules, so those must allow all of the folder. */
static const char *choose_source(const struct guest *guest, const struct guest_mount *mount, const char *folder,
                                 struct view *view)
{
    if (!mount->direct_source || !guest->reports_writes ||
        !grants_whole(guest, &guest->rules->policy.write, guest->session->workspace))
        return mount->source;
    view_add(view, VIEW_BENEATH, folder, mount->source, RIGHT_READ | RIGHT_WRITE);
    return mount->direct_source;
}

static void add_folder(const struct guest *guest, const struct session_info *added, struct view *view)
{
    const struct session_mounts *mounts = &added->mounts;
    const struct guest_mount *mount = guest->profile ? &mounts->commands : &mounts->app;
    struct guest_mount own = {0};
    if (guest->profile && guest->profile->unhide.count) {
        own = guest_mount_of_profile(mount, guest->profile->name);
        mount = &own;
    }
    view_add_folder(view, added->workspace, choose_source(guest, mount, added->workspace, view));
    if (mounts->git_folder)
        view_add_folder(view, mounts->git_folder, mount->git_source);
    add_beside_workspace(guest, added, mount, view);
    free(own.source);
    free(own.git_source);
}

bool guest_plan(const struct guest *guest, struct sandbox *sandbox, struct error *error)
{
    sandbox_plan(sandbox, &guest->rules->policy);
    const struct session_info *session = guest->session;
    sandbox->account = session->guest;
    struct view *view = &sandbox->view;
    view->workspace = session->workspace;
    view->workspace_source = choose_source(guest, guest->mount, session->workspace, view);
    view->writable = &session->writable;
    view->omits_refused = session->narrows;

    view->home = setup_home(&session->setup);
    view->place_in_home = view_place_in_home;

    unsigned rights = RIGHT_READ | RIGHT_WRITE | (paths_include(&guest->rules->policy.exec, "/tmp") ? RIGHT_EXEC : 0);
    view_add(view, guest->tmp ? VIEW_PRIVATE : VIEW_TMPFS, "/tmp", guest->tmp, rights | RIGHT_CONNECT);
    /* Landlock would hand the right to connect down to the person's sockets in each grant beneath it. */
    view_add(view, guest->home ? VIEW_PRIVATE : VIEW_TMPFS, view->home, guest->home,
             rights | (session->setup.home ? 0 : RIGHT_CONNECT));
    if (!text_equal(view->home, GUEST_HOME))
        view_add(view, VIEW_LINK, GUEST_HOME, view->home, 0);
    view_add(view, VIEW_TMPFS, "/dev/shm", NULL, RIGHT_READ | RIGHT_WRITE);
    add_identity_files(view);
    add_names(guest, sandbox);
    if (guest->trusts_net && session->trust)
        view_add(view, VIEW_FILE, GUEST_TRUST, session->trust, RIGHT_READ);
    view_guard(view, &session->hidden, session->manifest_path);
    add_beside_workspace(guest, session, guest->mount, view);
    for (size_t i = 0; i < session->added_count; i++)
        add_folder(guest, &session->added[i], view);

    AUTO_LIST private = {0};
    list_add(&private, "/tmp");
    list_add(&private, GUEST_HOME);
    if (!view_grant_policy(view, &guest->rules->policy, &private, error) ||
        (sandbox->host_network && !view_grant_resolver(view, error)) ||
        !grant_each(view, &guest->rules->grants.sockets, "sockets", RIGHT_READ | RIGHT_CONNECT, error) ||
        !grant_each(view, &guest->rules->grants.devices, "devices", RIGHT_READ | RIGHT_WRITE | RIGHT_DEVICE, error))
        return false;
    /* After an amendment. A launch with such a grant leaves the person's home its place. */
    if (session->setup.home && view_granted_rights(view, view->home))
        view_grant_children(view, view->home, view_granted_rights(view, view->home), &private);
    setup_add_to_view(guest, rights, view);
    if (guest->has_names && session->has_stores)
        stores_add_to_view(guest, view);
    return true;
}

bool guest_make_folder(const char *path, const struct account *account, struct error *error)
{
    struct stat status;
    if (!folder_make(path, 0700, error))
        return false;
    /* One that another account has filled keeps its owner: the view maps that owner to this account. */
    if (account_is_root() && stat(path, &status) == 0 && status.st_uid == 0 &&
        lchown(path, account->file_uid, account->file_gid) < 0)
        return fail_errno(error, "cannot give %s to the sandbox's user", path);
    return true;
}

static void set_all(struct list *environment, const char *const *names, size_t count, const char *value)
{
    for (size_t i = 0; i < count; i++)
        environment_set(environment, names[i], value);
}

static void set_injected(const struct manifest *manifest, struct list *environment, const char *value)
{
    for (size_t i = 0; i < manifest->net.hosts.count; i++)
        if (manifest->net.hosts.items[i].inject.env)
            environment_set(environment, manifest->net.hosts.items[i].inject.env, value);
}

void guest_environment(const struct manifest *manifest, const struct policy *policy, bool reaches_net,
                       struct list *environment)
{
    environment_set(environment, "HOME", GUEST_HOME);
    environment_set(environment, "USER", GUEST_USER);
    environment_set(environment, "LOGNAME", GUEST_USER);
    environment_set(environment, "SHARNESS_AI_MANIFEST_HASH", manifest->hash);
    environment_set(environment, "SHARNESS_AI_POLICY_HASH", policy->hash);
    environment_set(environment, "SHARNESS_AI_POLICY_ID", policy->id);
    environment_set(environment, "GIT_CONFIG_SYSTEM", GUEST_GIT_CONFIG);
    /* In a view, the folders above the workspace lie on another mount. */
    environment_set(environment, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
    environment_set(environment, "NO_PROXY", OWN_HOSTS);
    environment_set(environment, "no_proxy", OWN_HOSTS);
    if (!reaches_net)
        return;
    AUTO_FREE char *proxy = text_format("http://127.0.0.1:%u", guest_port(ROLE_NET));
    set_all(environment, proxy_variables, COUNT(proxy_variables), proxy);
    set_all(environment, trust_variables, COUNT(trust_variables), GUEST_TRUST);
    environment_set(environment, "SHARNESS_AI_NET_URL", proxy);
    environment_set(environment, "NODE_USE_ENV_PROXY", "1");
    set_injected(manifest, environment, GUEST_DUMMY_CREDENTIAL);
}

static void set_url(struct list *environment, const char *name, enum role_id role)
{
    AUTO_FREE char *url = text_format("http://127.0.0.1:%u", guest_port(role));
    environment_set(environment, name, url);
}

void guest_app_environment(const struct manifest *manifest, const char *shell, const json_t *start,
                           struct list *environment)
{
    const bool *calls = manifest->edges[ROLE_APP];
    guest_environment(manifest, &manifest->app.guest.policy, manifest_reaches_net(manifest, NULL), environment);
    if (calls[ROLE_FS])
        set_url(environment, "SHARNESS_AI_FS_URL", ROLE_FS);
    if (calls[ROLE_BASH]) {
        set_url(environment, "SHARNESS_AI_BASH_URL", ROLE_BASH);
        environment_set(environment, "SHELL", shell);
    }
    const char *name;
    json_t *content;
    json_object_foreach (json_object_get(start, "variables"), name, content) {
        AUTO_FREE char *value = agent_start_text(content);
        environment_set(environment, name, value);
    }
}

void guest_environment_clear(const struct manifest *manifest, struct list *environment)
{
    set_all(environment, proxy_variables, COUNT(proxy_variables), NULL);
    set_all(environment, trust_variables, COUNT(trust_variables), NULL);
    set_all(environment, endpoint_variables, COUNT(endpoint_variables), NULL);
    set_injected(manifest, environment, NULL);
}

void guest_variables_take(const struct variable_rules *rules, struct list *taken)
{
    for (size_t i = 0; i < rules->pass.count; i++)
        environment_set(taken, rules->pass.items[i], getenv(rules->pass.items[i]));
}

void guest_variables_for_commands(const struct manifest *manifest, struct list *taken)
{
    for (size_t i = 0; i < manifest->bash.profiles.count; i++)
        guest_variables_take(&manifest->bash.profiles.items[i].guest.env, taken);
}

void guest_variables_apply(const struct variable_rules *rules, const struct list *taken, struct list *environment)
{
    for (size_t i = 0; i < rules->pass.count; i++) {
        const char *value = environment_get(taken, rules->pass.items[i]);
        if (value)
            environment_set(environment, rules->pass.items[i], value);
    }
    for (size_t i = 0; i < rules->set.count; i++) {
        const char *entry = rules->set.items[i];
        AUTO_FREE char *name = text_slice(entry, strcspn(entry, "="));
        environment_set(environment, name, entry + strlen(name) + 1);
    }
}
