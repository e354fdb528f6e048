/* The agent's own set-up, by its file in manifests/agents/. Without "agent" in the manifest, only a part comes. */
#include "session/agent.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/setup/planner.h"
#include "launcher/setup/toolchains.h"
#include "manifest/edit.h"

#include <ctype.h>
#include <string.h>

/* The agent cuts a longer name of a folder of conversations, and adds a hash of its own. */
enum { LONGEST_FOLDER_NAME = 200 };

struct carrying {
    struct planner *planner;
    const json_t *agent;
    char *inside; /* the agent's folder */
    bool is_whole;
    struct list lacking; /* without "agent" */
};

static const char *from_home(const struct planner *planner, const char *inside)
{
    return inside + strlen(planner->inner_home) + 1;
}

static void show_own(const struct carrying *carrying, const char *name)
{
    struct planner *planner = carrying->planner;
    AUTO_FREE char *path = path_join(planner->agent_folder, name);
    AUTO_FREE char *inside = path_join(carrying->inside, name);
    AUTO_FREE char *real = NULL;
    enum origin origin = planner_origin(planner, path, &real);
    if (origin == ORIGIN_PERSONS && !carrying->is_whole)
        return show_row(planner, SHOW_TO_APP, inside, real);
    if (origin != ORIGIN_MISSING && !show_path(planner, SHOW_TO_ALL, path, inside))
        planner_leave_out(planner, NULL, "%s of the agent's folder, which leads to what is private", name);
}

static void show_folder(struct carrying *carrying)
{
    AUTO_LIST names = {0};
    AUTO_LIST rules = {0};
    AUTO_FREE char *folder = path_join(carrying->planner->agent_folder, member_text(carrying->agent, "rules"));
    member_list(carrying->agent, "shown", &names);
    if (carrying->is_whole)
        member_list(carrying->agent, "shown_with_setup", &names);
    /* One by one, which leaves room for SHarness's own. */
    paths_matching(folder, "*", &rules);
    for (size_t i = 0; i < rules.count; i++)
        list_add(&names, rules.items[i] + strlen(carrying->planner->agent_folder) + 1);
    for (size_t i = 0; i < names.count; i++)
        show_own(carrying, names.items[i]);
}

static void add_file(struct planner *planner, const char *inside, const json_t *json)
{
    list_add(&planner->plan->agent_files, from_home(planner, inside));
    list_adopt(&planner->plan->agent_files, agent_json_format(json));
}

static struct agent_file own_file(const struct carrying *carrying, const char *path)
{
    AUTO_FREE char *real = NULL;
    bool is_persons = carrying->is_whole && planner_origin(carrying->planner, path, &real) == ORIGIN_PERSONS;
    return (struct agent_file){carrying->planner, carrying->agent, path, true, is_persons, true};
}

static void remove_keys(json_t *settings, const json_t *rules, const char *key, struct list *removed)
{
    AUTO_LIST names = {0};
    member_list(rules, key, &names);
    for (size_t i = 0; i < names.count; i++)
        if (json_object_del(settings, names.items[i]) == 0)
            list_add(removed, names.items[i]);
}

static void carry_settings(struct carrying *carrying)
{
    struct planner *planner = carrying->planner;
    const json_t *rules = json_object_get(carrying->agent, "settings");
    AUTO_FREE char *inside = NULL;
    AUTO_FREE char *path = planner_locate(planner, rules, &inside);
    const struct agent_file file = own_file(carrying, path ? path : "");
    AUTO(json_t) *settings = agent_file_load(&file);
    AUTO_FREE char *name = planner_short(planner, file.path);
    AUTO_LIST removed = {0};
    if (settings)
        list_add(&planner->plan->carried, name);
    else
        settings = json_object();
    remove_keys(settings, rules, "left_out", &removed);
    AUTO_FREE char *keys = list_join(&removed, ", ");
    if (removed.count)
        planner_leave_out(planner, NULL, "%s in %s, since a session has its own login and sandbox", keys, name);
    if (!carrying->is_whole)
        remove_keys(settings, rules, "only_with_setup", &carrying->lacking);
    agent_file_sift(&file, settings);
    json_object_update(settings, json_object_get(rules, "set"));
    add_file(planner, inside, settings);
}

static void take_keys(json_t *to, const json_t *from, const json_t *rules, const char *list)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)from, key, value)
        if (member_has(rules, list, key) && !json_is_false(value) &&
            (!(json_is_array(value) || json_is_object(value)) || json_array_size(value) + json_object_size(value)))
            json_object_set(to, key, value);
}

/* Of the file that also holds the login and every other project, only the listed keys come. */
static void carry_state(struct carrying *carrying)
{
    struct planner *planner = carrying->planner;
    const json_t *rules = json_object_get(carrying->agent, "state");
    const char *workspace = planner->session->workspace, *projects_key = member_text(rules, "projects"), *folder;
    AUTO_FREE char *inside = NULL;
    AUTO_FREE char *path = planner_locate(planner, rules, &inside);
    const struct agent_file file = own_file(carrying, path ? path : "");
    AUTO(json_t) *whole = agent_file_load(&file);
    AUTO(json_t) *state = json_object();
    json_t *projects = edit_object(state, projects_key), *project;
    take_keys(state, whole, rules, "keys");
    json_object_foreach (json_object_get(whole, projects_key), folder, project)
        if (path_within(folder, workspace) ||
            (path_within(workspace, folder) && !path_within(planner->real_home, folder)))
            take_keys(edit_object(projects, folder), project, rules, "project_keys");
    if (!carrying->is_whole) {
        AUTO_FREE char *text = agent_json_format(state);
        if (strstr(text, "\"command\"") || strstr(text, "\"url\""))
            list_add(&carrying->lacking, "MCP servers");
        json_object_clear(state);
    }
    agent_file_sift(&file, state);
    AUTO(json_t) *name = json_text(workspace);
    json_object_update(edit_object(edit_object(state, projects_key), json_string_value(name)),
                       json_object_get(rules, "set_in_project"));
    json_object_update(state, json_object_get(rules, "set"));
    add_file(planner, inside, state);
}

static void carry_plugins(struct carrying *carrying)
{
    AUTO_LIST names = {0};
    member_list(carrying->agent, "plugin_lists", &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(carrying->planner->agent_folder, names.items[i]);
        AUTO_FREE char *inside = path_join(carrying->inside, names.items[i]);
        const struct agent_file file = own_file(carrying, path);
        AUTO(json_t) *json = agent_file_load(&file);
        if (json && !carrying->is_whole)
            list_add_once(&carrying->lacking, "plugins, with their hooks");
        if (!json || !carrying->is_whole)
            continue;
        agent_file_sift(&file, json);
        add_file(carrying->planner, inside, json);
    }
}

static void check_files(const struct carrying *carrying, const char *key, bool are_persons)
{
    AUTO_LIST names = {0};
    member_list(carrying->agent, key, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path =
            planner_absolute(carrying->planner, carrying->planner->session->workspace, names.items[i]);
        const struct agent_file file = {carrying->planner, carrying->agent, path, .is_persons = are_persons,
                                        .may_guard = true};
        AUTO(json_t) *json = agent_file_load(&file);
        agent_file_sift(&file, json);
    }
}

/* Hooks are told where the conversation is kept, and hand variables and data to the agent through files. */
static void plan_conversations(const struct carrying *carrying)
{
    struct planner *planner = carrying->planner;
    AUTO_FREE char *here = realpath(".", NULL);
    const char *start = here && path_within(here, planner->session->workspace) ? here : planner->session->workspace;
    AUTO_BUFFER name = {0};
    buffer_printf(&name, "%s/", member_text(carrying->agent, "conversations"));
    /* A dash for each UTF-16 unit that is no letter or digit. */
    for (const unsigned char *at = (const void *)start; *at; at++)
        if (*at < 0x80 || *at >= 0xc0)
            buffer_printf(&name, "%c%s", *at < 0x80 && isalnum(*at) ? *at : '-', *at >= 0xf0 ? "-" : "");
    AUTO_FREE char *path = path_join(planner->agent_folder, name.data);
    AUTO_FREE char *inside = path_join(carrying->inside, name.data);
    AUTO_FREE char *real = NULL;
    if (strlen(path_name(path)) > LONGEST_FOLDER_NAME)
        return planner_leave_out(planner, NULL, "earlier conversations, since the workspace's path is too long");
    list_add(&planner->plan->conversations, from_home(planner, inside));
    show_row(planner, SHOW_APPS, inside, from_home(planner, inside));
    if (planner_origin(planner, path, &real) == ORIGIN_PERSONS) {
        list_add(&planner->plan->conversations, real);
        list_add(&planner->plan->carried, "this workspace's earlier conversations");
    }
    AUTO_LIST shared = {0};
    member_list(carrying->agent, "shared_with_hooks", &shared);
    for (size_t i = 0; i < shared.count; i++) {
        AUTO_FREE char *folder = path_join(carrying->inside, shared.items[i]);
        show_row(planner, SHOW_SHARED, folder, from_home(planner, folder));
    }
}

static void check_editor(const struct carrying *carrying)
{
    const char *editor = getenv("VISUAL") ? getenv("VISUAL") : getenv("EDITOR");
    AUTO_FREE char *program = editor ? text_slice(editor, strcspn(editor, " ")) : NULL;
    if (program && member_has(carrying->agent, "windowed_editors", path_name(program)))
        planner_leave_out(carrying->planner, NULL,
                          "your editor %s, since a session has no display: start with VISUAL=nano, or another for "
                          "the terminal",
                          program);
}

void agent_carry(struct planner *planner, const json_t *agent)
{
    struct carrying carrying = {planner, agent, .is_whole = planner_has(planner, "agent")};
    if (!(planner->agent_folder = planner_locate(planner, json_object_get(agent, "folder"), &carrying.inside)))
        planner->agent_folder = text_copy("/nonexistent");
    show_folder(&carrying);
    carry_plugins(&carrying);
    carry_settings(&carrying);
    carry_state(&carrying);
    check_files(&carrying, "system_files", carrying.is_whole);
    check_files(&carrying, "project_files", false);
    if (carrying.is_whole) {
        instructions_carry(planner, agent);
        plan_conversations(&carrying);
        check_editor(&carrying);
    }
    AUTO_FREE char *lacking = list_join(&carrying.lacking, "; ");
    if (carrying.lacking.count)
        planner_leave_out(planner,
                          json_object_get(planner->manifest->json, "setup") ? ALLOW "--setup agent" : UPGRADE_REMEDY,
                          "of the agent's set-up: %s", lacking);
    list_free(&carrying.lacking);
    free(carrying.inside);
}
