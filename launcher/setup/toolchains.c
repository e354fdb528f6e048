#include "launcher/setup/toolchains.h"

#include "base/embed.h"
#include "base/path.h"
#include "base/text.h"
#include "manifest/edit.h"
#include "policy/policy.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

EMBEDDED(toolchains_json);

struct search {
    const json_t *rules;
    const char *home, *workspace;
    const struct list *system;
    struct list skipped, stores;
    struct list shared;  /* folders that hold much else: neither they nor what lies above them is ever granted */
    struct list visited; /* folders of programs */
    struct toolchains *found;
    const struct toolchain_judge *judge;
};

void paths_matching(const char *folder, const char *pattern, struct list *paths)
{
    AUTO_BUFFER whole = {0};
    for (const char *at = text_equal(folder, "/") ? "" : folder; *at; at++)
        buffer_printf(&whole, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_printf(&whole, "/%s", pattern);
    glob_t matches = {0};
    if (glob(buffer_text(&whole), GLOB_PERIOD, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc; i++)
            if (!path_is_dots(path_name(matches.gl_pathv[i])))
                list_add(paths, matches.gl_pathv[i]);
    globfree(&matches);
}

static bool has_match(const char *folder, const char *pattern)
{
    AUTO_LIST matches = {0};
    paths_matching(folder, pattern, &matches);
    return matches.count > 0;
}

static bool is_shared(const struct search *search, const char *path)
{
    for (size_t i = 0; i < search->shared.count; i++)
        if (path_within(search->shared.items[i], path))
            return true;
    return false;
}

static bool is_private(const struct search *search, const char *path)
{
    return member_matches(search->rules, "private_names", glob_name, path_name(path));
}

static bool fits_a_policy(const char *path)
{
    size_t length;
    AUTO_FREE char *valid = text_valid(path, strlen(path), &length);
    return path_is_normal(path) && text_equal(valid, path) && !text_has_control(path, length);
}

static bool may_grant(const struct search *search, const char *real)
{
    if (is_shared(search, real) || path_within(real, search->workspace) || paths_include(&search->skipped, real))
        return false;
    AUTO_LIST names = {0};
    list_split(&names, real + (path_within(real, search->home) ? strlen(search->home) : 0), '/');
    for (size_t i = 0; i < names.count; i++)
        if (is_private(search, names.items[i]))
            return false;
    return true;
}

static char *resolve(const struct search *search, const char *path)
{
    return !search->judge || search->judge->trusts(search->judge->context, path) ? realpath(path, NULL) : NULL;
}

/* A folder that directly holds a credential file, or a tool's writable store, is granted child by child without it. */
static void grant(struct search *search, const char *path)
{
    struct list *grants = &search->found->grants;
    AUTO_FREE char *real = resolve(search, path);
    /* In a policy, a path under /work would name a part of the workspace. */
    if (!real || !fits_a_policy(path) || path_within(path, POLICY_WORKSPACE) || !may_grant(search, real) ||
        paths_include(search->system, path) || paths_include(grants, path) || grants->count >= LIMIT_TOOLCHAIN_GRANTS)
        return;
    AUTO_LIST children = {0};
    paths_matching(path, "*", &children);
    const char *store = member_text(json_object_get(search->rules, "writes_in"), path_name(path));
    bool mixed = store && path_is_folder(path);
    for (size_t i = 0; i < children.count; i++)
        mixed = mixed || is_private(search, children.items[i]);
    for (size_t i = 0; mixed && i < children.count; i++) {
        struct stat status;
        bool loops =
            lstat(children.items[i], &status) < 0 || (S_ISLNK(status.st_mode) && path_is_folder(children.items[i]));
        if (!loops && !is_private(search, children.items[i]) && !text_equal(store, path_name(children.items[i])))
            grant(search, children.items[i]);
    }
    if (!mixed)
        list_add(grants, path);
}

static void grant_parts(struct search *search, const char *prefix, const json_t *owner, const char *key)
{
    AUTO_LIST patterns = {0};
    AUTO_LIST parts = {0};
    member_list(owner, key, &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        paths_matching(prefix, patterns.items[i], &parts);
    for (size_t i = 0; i < parts.count; i++)
        grant(search, parts.items[i]);
}

static void set_variable(struct search *search, const char *name, const char *value)
{
    if (name && !json_object_get(search->found->variables, name))
        json_object_set_new(search->found->variables, name, json_text(value));
}

static const char *folder_named_by(const json_t *beside, const char *key)
{
    const char *variable = member_text(beside, key), *value = variable ? getenv(variable) : NULL;
    return value && *value ? value : NULL;
}

/* A folder off PATH that a toolchain needs: named by its own variable, or under an XDG one, or at its usual place. */
static void grant_beside(struct search *search, const json_t *beside)
{
    const char *variable = member_text(beside, "variable"), *chosen = folder_named_by(beside, "variable");
    const char *base = folder_named_by(beside, "base");
    AUTO_FREE char *usual =
        base ? path_join(base, member_text(beside, "in_base")) : path_join(search->home, member_text(beside, "usual"));
    AUTO_FREE char *folder = realpath(chosen ? chosen : usual, NULL);
    if (!folder || !may_grant(search, folder))
        return;
    grant_parts(search, folder, beside, "parts");
    set_variable(search, variable, folder);
}

static void visit(struct search *search, const char *folder, bool follow_links);

/* Folders of programs that the toolchain can put on PATH later, as conda does for its environments. */
static void visit_others(struct search *search, const char *prefix, const char *pattern)
{
    AUTO_LIST folders = {0};
    paths_matching(prefix, pattern, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *real = resolve(search, folders.items[i]);
        if (real)
            visit(search, real, true);
    }
}

static void grant_prefix(struct search *search, const char *prefix)
{
    /* ~/lib is no toolchain's, but a version manager in ~/bin still has its folder beside. */
    bool has_parts = !text_equal(prefix, search->home) && !text_equal(prefix, "/");
    if (has_parts)
        grant_parts(search, prefix, search->rules, "prefix_parts");
    const json_t *kinds = json_object_get(search->rules, "kinds");
    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const json_t *kind = json_array_get(kinds, i);
        const char *second = member_text(kind, "marker_too");
        if (!has_match(prefix, member_text(kind, "marker")) || (second && !has_match(prefix, second)))
            continue;
        if (json_object_get(kind, "beside"))
            grant_beside(search, json_object_get(kind, "beside"));
        if (!has_parts)
            continue;
        grant_parts(search, prefix, kind, "parts");
        set_variable(search, member_text(kind, "variable"), prefix);
        if (member_text(kind, "others"))
            visit_others(search, prefix, member_text(kind, "others"));
    }
}

/* pipx, uv, npm and version managers put links on PATH, to programs whose libraries lie elsewhere. */
static void follow_link(struct search *search, const char *link)
{
    AUTO_FREE char *target = resolve(search, link);
    if (!target || text_equal(target, link) || paths_include(search->system, target) || path_is_folder(target) ||
        access(target, X_OK) < 0)
        return;
    for (size_t i = 0; i < search->stores.count; i++)
        if (path_within(target, search->stores.items[i]))
            grant(search, search->stores.items[i]);
    const char *modules = strstr(target, "/node_modules/");
    AUTO_FREE char *folder =
        modules ? text_slice(target, (size_t)(modules - target) + strlen("/node_modules")) : path_parent(target);
    if (modules)
        grant(search, folder);
    else if (text_equal(path_name(folder), "bin"))
        visit(search, folder, true);
    grant(search, target);
}

static void visit(struct search *search, const char *folder, bool follow_links)
{
    if (list_has(&search->visited, folder) || !may_grant(search, folder))
        return;
    list_add(&search->visited, folder);
    AUTO_FREE char *prefix = path_parent(folder);
    grant(search, folder);
    if (member_matches(search->rules, "program_folders", glob_name, path_name(folder)))
        grant_prefix(search, prefix);
    AUTO_LIST programs = {0};
    if (follow_links)
        paths_matching(folder, "*", &programs);
    for (size_t i = 0; i < programs.count; i++)
        follow_link(search, programs.items[i]);
}

static void add_entry(struct search *search, const char *entry)
{
    AUTO_FREE char *real = entry[0] == '/' ? resolve(search, entry) : NULL;
    if (!real || !path_is_folder(real) || !fits_a_policy(real))
        return;
    bool system = paths_include(search->system, real);
    if (!system && (!may_grant(search, real) || path_within(real, POLICY_WORKSPACE)))
        return;
    list_add_once(&search->found->path, system && paths_include(search->system, entry) ? entry : real);
    /* The system's own folders are large and lead nowhere else, but for /usr/local. */
    visit(search, real, !system || path_within(real, "/usr/local"));
}

static void list_shared(struct search *search)
{
    AUTO_LIST names = {0};
    member_list(search->rules, "shared_in_home", &names);
    for (size_t i = 0; i < names.count; i++)
        list_adopt(&search->shared, path_join(search->home, names.items[i]));
    list_add(&search->shared, search->workspace);
    list_add(&search->shared, "/tmp");
    list_adopt(&search->shared, path_of_config());
    list_adopt(&search->shared, path_of_states());
}

static void drop_covered(struct list *grants)
{
    struct list kept = {0};
    list_sort(grants);
    for (size_t i = 0; i < grants->count; i++)
        if (!paths_include(&kept, grants->items[i]))
            list_add(&kept, grants->items[i]);
    list_free(grants);
    *grants = kept;
}

void toolchains_find(const char *search_path, const char *workspace, const struct list *system,
                     const struct toolchain_judge *judge, struct toolchains *found)
{
    *found = (struct toolchains){.variables = json_object()};
    AUTO(json_t) *rules = embedded_json(embedded_toolchains_json);
    AUTO_FREE char *home = path_of_home();
    AUTO_FREE char *real_home = realpath(home, NULL);
    struct search search = {rules, real_home ? real_home : home, workspace, system, .found = found, .judge = judge};
    /* No session starts in a folder that holds the home, so the manifest is meant for another one. */
    if (path_within(search.home, workspace))
        search.workspace = POLICY_WORKSPACE;
    member_list(rules, "skipped", &search.skipped);
    member_list(rules, "stores", &search.stores);
    list_shared(&search);
    AUTO_LIST entries = {0};
    list_split(&entries, search_path, ':');
    for (size_t i = 0; i < entries.count; i++)
        add_entry(&search, entries.items[i]);
    drop_covered(&found->grants);
    list_free(&search.skipped);
    list_free(&search.stores);
    list_free(&search.shared);
    list_free(&search.visited);
}

void toolchains_free(struct toolchains *found)
{
    list_free(&found->path);
    list_free(&found->grants);
    json_decref(TAKE(found->variables));
}
