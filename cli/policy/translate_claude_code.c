/* The claude-code target: settings for Claude Code's own sandbox. */
#include "base/memory.h"
#include "base/text.h"
#include "cli/policy/translate.h"

#include <string.h>

static void add_path(struct translation *translation, const struct share *share, json_t *readable, json_t *writable)
{
    AUTO_FREE char *path = translation_host_path(translation, share->path);
    /* These settings have no way to quote a pattern's characters, and a pattern would grant more than the path. */
    if (strpbrk(path, "*?[]")) {
        list_printf(&translation->gaps, "%s would be read as a pattern, so it is not granted", path);
        return;
    }
    json_array_append_new(readable, json_text(path));
    if (share->writable)
        json_array_append_new(writable, json_text(path));
}

static void list_gaps(struct translation *translation)
{
    const struct policy *policy = translation->policy;
    list_add(&translation->gaps, "anything on the agent itself, its file tools, hooks or MCP servers: "
                                 "its sandbox covers shell commands only");
    list_add(&translation->gaps, "files.write: the current folder and a temporary one are always writable");
    list_add(&translation->gaps, GAP_EXEC);
    list_add(&translation->gaps, policy->network
                                     ? "network.connect_tcp_ports: it allows by host, so list yours in allowedDomains"
                                     : "network: it asks the person about each new host");
    if (policy->max_memory_mb != NO_CAP)
        list_add(&translation->gaps, "process.max_memory_mb");
    if (policy->max_pids != NO_CAP)
        list_add(&translation->gaps, "process.max_pids");
}

void translate_to_claude_code(struct translation *translation)
{
    const struct policy *policy = translation->policy;
    json_t *readable = must(json_array()), *writable = must(json_array());
    for (size_t i = 0; i < translation->share_count; i++)
        add_path(translation, &translation->shares[i], readable, writable);
    json_t *files = json_pack("{s:[s], s:o, s:o}", "denyRead", "/", "allowRead", readable, "allowWrite", writable);
    json_t *sandbox = json_pack("{s:b, s:b, s:b, s:o, s:{s:[]}}", "enabled", true, "failIfUnavailable", true,
                                "allowUnsandboxedCommands", false, "filesystem", files, "network", "allowedDomains");
    AUTO(json_t) *settings = must(json_pack("{s:o, s:{s:s, s:s}}", "sandbox", sandbox, "env", "SHARNESS_AI_POLICY_HASH",
                                            policy->hash, "SHARNESS_AI_POLICY_ID", policy->id));
    if (!policy->network)
        json_object_set_new(settings, "permissions", json_pack("{s:[s,s]}", "deny", "WebFetch", "WebSearch"));
    AUTO_FREE char *text = must(json_dumps(settings, JSON_INDENT(2)));
    buffer_printf(&translation->form, "%s\n", text);
    list_gaps(translation);
}
