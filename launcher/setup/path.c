/* The PATH of this launch, and the granted files that a tool would refuse for their owner. */
#include "base/path.h"
#include "base/embed.h"
#include "base/text.h"
#include "files/beneath.h"
#include "launcher/rules/guests.h"
#include "launcher/setup/planner.h"
#include "launcher/setup/toolchains.h"
#include "manifest/edit.h"

#include <fcntl.h>
#include <string.h>

EMBEDDED(system_json);

#define LARGEST_OWNED_BYTES (64 * KIB)
enum { MOST_OWNED = 64, MOST_LOOKED_AT = 2000 };

static bool holds_granted(const struct planner *planner, const char *folder)
{
    for (size_t i = 0; i < planner->runnable.count; i++)
        if (path_within(planner->runnable.items[i], folder) || path_within(folder, planner->runnable.items[i]))
            return true;
    return false;
}

/* A folder that the manifest has on its PATH and does not grant, the person has taken out. */
static bool is_new(const struct planner *planner, const char *real)
{
    const char *known = environment_get(&planner_usual_guest(planner)->env.set, "PATH");
    AUTO_LIST folders = {0};
    list_split(&folders, known ? known : "", ':');
    return !list_has(&folders, real) && !paths_include(&planner->runnable, real);
}

static bool is_beside(const char *path, const char *real)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *real_folder = realpath(folder, NULL);
    return real_folder && path_within(real, real_folder);
}

/* Nobody is asked, and another project's session may have made a link in its venv: so none leads out of a project. */
static bool is_trusted(const void *context, const char *path)
{
    const struct planner *planner = context;
    AUTO_FREE char *real = NULL;
    CLEANUP(view_free) struct view links = {0};
    if (planner_origin(planner, path, &real) != ORIGIN_PERSONS)
        return false;
    /* Not every project can be told. A dotfile manager's link to a folder has that folder's name. */
    if (path_within(real, planner->real_home) && path_is_folder(real) &&
        !text_equal(path_name(real), path_name(path)) && !paths_include(&planner->runnable, real) &&
        !is_beside(path, real))
        return false;
    view_add_way(&links, path);
    for (size_t i = 0; i < links.count && !paths_include(&planner->runnable, real); i++) {
        AUTO_FREE char *project = planner_project_above(planner, links.entries[i].path);
        if (project && !path_within(real, project))
            return false;
    }
    return true;
}

static void add_toolchains(struct planner *planner, const struct list *folders)
{
    CLEANUP(toolchains_free) struct toolchains found = {0};
    AUTO_FREE char *search_path = list_join(folders, ":");
    toolchains_find(search_path, planner->session->workspace, &planner->runnable,
                    &(struct toolchain_judge){is_trusted, planner}, &found);
    for (size_t i = 0; i < found.grants.count; i++) {
        AUTO_FREE char *real = NULL;
        if (planner_origin(planner, found.grants.items[i], &real) != ORIGIN_PERSONS)
            continue;
        show_row(planner, SHOW_TOOLCHAIN, found.grants.items[i], real);
        list_add(&planner->runnable, found.grants.items[i]);
        list_adopt(&planner->plan->carried, planner_short(planner, found.grants.items[i]));
    }
    const char *name;
    json_t *value;
    json_object_foreach (found.variables, name, value)
        environment_set(&planner->plan->setup.overrides, name, json_string_value(value));
}

void path_carry(struct planner *planner)
{
    struct session_setup *setup = &planner->plan->setup;
    AUTO_LIST entries = {0};
    AUTO_LIST new = {0};
    list_split(&entries, getenv("PATH") ? getenv("PATH") : "", ':');
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *real = NULL;
        if (*entries.items[i] == '/' && planner_origin(planner, entries.items[i], &real) == ORIGIN_PERSONS &&
            is_new(planner, real))
            list_add(&new, entries.items[i]);
    }
    if (new.count)
        add_toolchains(planner, &new);
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        AUTO_FREE char *real = NULL;
        enum origin origin = *entry == '/' ? planner_origin(planner, entry, &real) : ORIGIN_WRITABLE;
        if (origin == ORIGIN_WRITABLE || paths_include(&planner->writable, entry) ||
            (origin == ORIGIN_PERSONS && holds_granted(planner, real))) {
            list_add_once(&setup->path, entry);
            if (origin != ORIGIN_PERSONS)
                list_add(&setup->unapproved, entry);
            if (origin == ORIGIN_PERSONS && !text_equal(entry, real))
                list_add(&setup->ways, entry);
        } else if (origin == ORIGIN_PERSONS && !path_within(real, POLICY_WORKSPACE)) {
            list_add(&planner->mentions, real);
            list_add(&planner->mentions, "your PATH");
        }
    }
}

void toolchain_files_search(struct planner *planner)
{
    for (size_t i = 0; i < planner->runnable.count; i++) {
        const char *folder = planner->runnable.items[i];
        const char *name = member_text(json_object_get(planner->rules, "searched_in_toolchains"), path_name(folder));
        AUTO_FREE char *path = name ? path_join(folder, name) : NULL;
        struct stat status;
        if (path && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            show_search(planner, path, path);
    }
}

struct owned_search {
    struct planner *planner;
    const char *folder;
    size_t looked_at, found;
};

static void consider(struct owned_search *search, const char *path)
{
    struct stat status;
    if (names_match(search->planner->rules, "owner_checked_names", path_name(path)) && lstat(path, &status) == 0 &&
        S_ISREG(status.st_mode) && status.st_uid == 0 && status.st_mode & S_IROTH &&
        (uint64_t)status.st_size <= LARGEST_OWNED_BYTES && search->found++ < MOST_OWNED)
        show_row(search->planner, SHOW_OWNED, path, path);
}

static bool visit(void *context, const struct walk_entry *entry)
{
    struct owned_search *search = context;
    AUTO_FREE char *path = path_join(search->folder, entry->path);
    if (search->looked_at++ < MOST_LOOKED_AT)
        consider(search, path);
    return search->looked_at < MOST_LOOKED_AT && !strchr(entry->path, '/');
}

/* In a sandbox root's files belong to nobody, and ssh refuses a config that is neither root's nor the user's. */
void owned_files_find(struct planner *planner)
{
    AUTO(json_t) *usual = embedded_json(embedded_system_json);
    AUTO_LIST paths = {0};
    for (size_t guest = 0; guest <= planner->manifest->bash.profiles.count; guest++) {
        const struct list *listed = &guests_rules(planner->manifest, guest)->policy.read;
        for (size_t i = 0; i < listed->count; i++)
            if (!path_within(listed->items[i], POLICY_WORKSPACE) &&
                !member_has(usual, "system_read", listed->items[i]) &&
                !member_matches(usual, "system_read_if_present", glob_name, listed->items[i]))
                list_add_once(&paths, listed->items[i]);
    }
    struct owned_search search = {planner};
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *real = NULL;
        if (planner_origin(planner, paths.items[i], &real) != ORIGIN_PERSONS)
            continue;
        consider(&search, search.folder = real);
        place_walk(&(struct place){AT_FDCWD, real}, "", &(struct walk){visit, .context = &search});
    }
}
