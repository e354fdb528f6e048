#include "cli/manifest/description.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

void description_begin(struct description *description, enum role_id role, const char *title)
{
    description->rows = json_array();
    json_array_append_new(description->sections, json_pack("{s:s, s:s, s:o}", "role", role_name(role), "title", title,
                                                           "rows", description->rows));
}

static void add_row(struct description *description, const char *label, json_t *items)
{
    json_array_append_new(description->rows, json_pack("{s:s, s:o}", "label", label, "items", items));
}

void description_list(struct description *description, const char *label, const struct list *items,
                      const char *otherwise)
{
    if (items->count)
        add_row(description, label, json_list(items));
    else
        description_text(description, label, otherwise);
}

void description_text(struct description *description, const char *label, const char *text)
{
    if (text)
        add_row(description, label, json_pack("[o]", json_text(text)));
}

void description_number(struct description *description, const char *label, int64_t number)
{
    if (number != ABSENT)
        add_row(description, label, json_pack("[o]", json_sprintf("%" PRId64, number)));
}

/* A NUL must not hide the rest. */
void description_notes(struct description *description, const json_t *notes)
{
    if (!notes)
        return;
    AUTO_FREE char *quoted = must(json_dumps(notes, JSON_ENCODE_ANY));
    bool is_plain = strlen(json_string_value(notes)) == json_string_length(notes);
    description_text(description, "notes", is_plain ? json_string_value(notes) : quoted);
}

static void add_path(struct list *items, const char *path, bool is_guest)
{
    if (text_equal(path, POLICY_WORKSPACE))
        list_add(items, "the workspace");
    else if (path_within(path, POLICY_WORKSPACE))
        list_printf(items, "%s in the workspace", path + strlen(POLICY_WORKSPACE "/"));
    else if (is_guest && text_equal(path, "/tmp"))
        list_add(items, "its private /tmp and home");
    else
        list_add(items, text_equal(path, "/") ? "EVERYTHING on this machine (/)" : path);
}

/* The system's paths among `defaults` (optional) are only counted. */
static struct list name_paths(const struct list *paths, const json_t *defaults, bool is_guest)
{
    struct list items = {0};
    size_t system = 0;
    for (size_t i = 0; i < paths->count; i++) {
        if (member_has(defaults, "system_read", paths->items[i]) ||
            member_has(defaults, "system_exec", paths->items[i]))
            system++;
        else
            add_path(&items, paths->items[i], is_guest);
    }
    if (system)
        list_printf(&items, "%zu system path%s", system, system == 1 ? "" : "s");
    return items;
}

static void describe_files(struct description *description, const struct policy *policy, const char *runs_nothing)
{
    bool is_guest = runs_nothing != NULL;
    const char *nothing = is_guest || !description->defaults ? "nothing" : NULL;
    AUTO_LIST reads = name_paths(&policy->read, description->defaults, is_guest);
    AUTO_LIST writes = name_paths(&policy->write, NULL, is_guest);
    AUTO_LIST runs = name_paths(&policy->exec, description->defaults, is_guest);
    if (is_guest && !list_has(&policy->write, "/tmp"))
        add_path(&writes, "/tmp", is_guest);
    bool reads_by_implication = nothing && (policy->write.count || policy->exec.count);
    description_list(description, "may read", &reads, reads_by_implication ? "what it may write or run" : nothing);
    description_list(description, "may write", &writes, nothing);
    description_list(description, "may run", &runs, is_guest ? runs_nothing : nothing);
}

void description_policy(struct description *description, const struct policy *policy, const char *runs_nothing)
{
    describe_files(description, policy, runs_nothing);
    AUTO_LIST ports = {0};
    for (unsigned port = 1; port <= UINT16_MAX; port++)
        if (port_set_has(&policy->ports, port))
            list_printf(&ports, "%u", port);
    description_list(description, "TCP ports", &ports, NULL);
    AUTO_LIST limits = {0};
    if (policy->max_memory_mb != NO_CAP)
        list_printf(&limits, "%" PRId64 " MB of memory", policy->max_memory_mb);
    if (policy->max_pids != NO_CAP)
        list_printf(&limits, "%" PRId64 " processes", policy->max_pids);
    description_list(description, "limits", &limits, NULL);
}
