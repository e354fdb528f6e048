#include "launcher/audit/summary.h"

#include "base/text.h"
#include "manifest/amendment.h"
#include "manifest/ruleset.h"

#include <string.h>

json_t *summary_new(void)
{
    return json_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:{}, s:{}, s:{}}", "commands", 0,
                     "failed_commands", 0, "requests", 0, "model_calls", 0, "tokens", 0, "filtered", 0, "file_changes",
                     0, "refused", 0, "found", 0, "hosts", "refusals", "findings");
}

/* The amounts come from the roles, so they are kept from overflowing. */
static void add(json_t *counts, const char *key, json_int_t amount)
{
    json_int_t total = member_integer(counts, key, 0);
    if (amount > 0 && amount <= LARGEST_INTEGER - total)
        json_object_set_new(counts, key, json_integer(total + amount));
}

static bool has_room(const json_t *rows, const char *key)
{
    return key && (json_object_size(rows) < LIMIT_SUMMARY_ROWS || json_object_get(rows, key));
}

static void tally(json_t *summary, const char *map, const char *key)
{
    json_t *rows = json_object_get(summary, map);
    if (has_room(rows, key))
        add(rows, key, 1);
}

json_t *summary_message(const json_t *line)
{
    const char *remedy = member_text(line, "remedy"), *message = member_text(line, "message");
    if (!message || !remedy || !text_ends(message, remedy))
        return json_incref(json_object_get(line, "message"));
    size_t end = strlen(message) - strlen(remedy);
    while (end > 0 && !text_starts(message + end, ". "))
        end--;
    return json_bytes(message, end ? end : strlen(message));
}

/* Refusals that one command would allow are one row. */
static void add_refusal(json_t *summary, const json_t *line)
{
    const char *remedy = member_text(line, "remedy"), *message = member_text(line, "message");
    const char *key = remedy ? remedy : message;
    json_t *rows = json_object_get(summary, "refusals");
    add(summary, "refused", 1);
    if (!has_room(rows, key))
        return;
    if (!json_object_get(rows, key))
        json_object_set_new(rows, key,
                            json_pack("{s:s*, s:o*, s:s*}", "role", member_text(line, "role"), "message",
                                      summary_message(line), "remedy", remedy));
    add(json_object_get(rows, key), "count", 1);
}

/* Each model request repeats the history, so only what goes beyond the highest count so far is new. */
static void add_filtered(json_t *summary, const json_t *line)
{
    json_int_t amount = member_integer(line, "filtered", 0);
    if (amount > 0 && text_equal(member_text(line, "role"), "llm")) {
        amount -= member_integer(summary, "filtered_by_llm", 0);
        add(summary, "filtered_by_llm", amount);
    }
    add(summary, "filtered", amount);
}

bool summary_counts_refusal(const json_t *line)
{
    return text_equal(member_text(line, "verdict"), "refuse") && !text_equal(member_text(line, "event"), "approval");
}

/* Such an agent wraps each command that the model asks for. The rest are its own: snapshots, hooks, git. */
static void add_command(json_t *summary, const json_t *line)
{
    if (member_text(line, "guard")) {
        bool blocks = text_equal(member_text(line, "guard"), "blocked");
        AUTO_FREE char *text =
            text_format("a hook %s: %s",
                        blocks ? "lacked something in the session, and so blocked" : "failed, and so blocked nothing",
                        member_text(line, "command") ? member_text(line, "command") : "");
        add(summary, "found", 1);
        tally(summary, "findings", text);
    }
    if (member_flag(summary, "wraps_commands") && !member_text(line, "preamble_hash"))
        return add(summary, "housekeeping", 1);
    add(summary, "commands", 1);
    add(summary, "failed_commands", member_integer(line, "exit", 0) != 0);
}

static void add_amendment(json_t *summary, const json_t *amendment)
{
    AUTO_LIST lines = {0};
    ruleset_describe(amendment_rules(amendment), &lines);
    AUTO_FREE char *rules = list_join(&lines, ", and ");
    AUTO_FREE char *text = text_format("%s %s", json_object_get(amendment, "add") ? "+" : "-", rules);
    edit_object(summary, "amendments");
    tally(summary, "amendments", text);
}

static void add_undo(json_t *summary, const json_t *line)
{
    if (!member_text(line, "folder"))
        return (void)json_object_set(summary, "undo", json_object_get(line, "message"));
    edit_object(summary, "undo_in_folders");
    tally(summary, "undo_in_folders", member_text(line, "message"));
}

/* The rest were said at the launch. */
static void add_left_out(json_t *summary, const json_t *line)
{
    const char *message = member_text(line, "message");
    if (member_flag(line, "at_exit") && has_room(json_object_get(summary, "left_out"), message))
        json_object_set_new(edit_object(summary, "left_out"), message, json_text(member_text(line, "remedy")));
}

void summary_add(json_t *summary, const json_t *line)
{
    const char *event = member_text(line, "event");
    add(summary, "refused", member_integer(line, "skipped", 0));
    add_filtered(summary, line);
    add(summary, "tokens", member_integer(line, "tokens", 0));
    bool is_launchers = text_equal(member_text(line, "role"), "launcher");
    if (summary_counts_refusal(line)) {
        add_refusal(summary, line);
    } else if (is_launchers && text_equal(event, "start")) {
        json_object_del(summary, "wraps_commands");
        json_object_set(summary, "wraps_commands", json_object_get(line, "wraps_commands"));
    } else if (is_launchers && text_equal(event, "amendment")) {
        add_amendment(summary, json_object_get(line, "amendment"));
    } else if (is_launchers && text_equal(event, "left_out")) {
        add_left_out(summary, line);
    } else if (member_text(line, "answer")) {
        edit_object(summary, "answers");
        tally(summary, "answers", member_text(line, "answer"));
    } else if (text_equal(event, "command")) {
        add_command(summary, line);
    } else if (text_equal(event, "request")) {
        add(summary, "requests", 1);
        tally(summary, "hosts", member_text(line, "host"));
    } else if (text_equal(event, "model_start")) {
        json_object_set(summary, "conversation", json_object_get(line, "conversation"));
    } else if (text_equal(event, "model")) {
        add(summary, "model_calls", 1);
    } else if (text_equal(event, "file")) {
        add(summary, "file_changes",
            !text_equal(member_text(line, "op"), "read") && !text_equal(member_text(line, "op"), "list"));
    } else if (text_equal(event, "workspace") && text_equal(member_text(line, "kind"), "undo")) {
        add_undo(summary, line);
    } else if (text_equal(event, "workspace") && !json_is_false(json_object_get(line, "at_exit"))) {
        /* What was reported at once is reported again at exit, if it still holds. */
        add(summary, "found", 1);
        tally(summary, "findings", member_text(line, "message"));
    }
}

static void write_text(struct buffer *text, const char *untrusted, size_t most)
{
    size_t length = untrusted ? strlen(untrusted) : 0, kept = length < most ? length : most;
    while (kept && kept < length && (untrusted[kept] & 0xc0) == 0x80)
        kept--;
    AUTO_FREE char *shown = text_printable(untrusted, kept);
    buffer_printf(text, "%s%s", shown, kept < length ? "..." : "");
}

static void write_count(struct buffer *text, const json_t *summary, const char *key, const char *noun)
{
    json_int_t count = member_integer(summary, key, 0);
    buffer_printf(text, "%lld %s%s", count, noun, count == 1 ? "" : "s");
}

static void write_hosts(const json_t *summary, struct buffer *text)
{
    json_t *hosts = json_object_get(summary, "hosts"), *count;
    const char *host;
    size_t shown = 0;
    buffer_append_text(text, json_object_size(hosts) ? "  hosts     " : "  hosts     none");
    json_object_foreach (hosts, host, count) {
        buffer_append_text(text, shown ? ", " : "");
        if (shown++ == LIMIT_SUMMARY_PRINTED_ROWS) {
            buffer_append_text(text, "and more");
            break;
        }
        write_text(text, host, LIMIT_SUMMARY_MESSAGE_BYTES);
        buffer_printf(text, " (%lld)", json_integer_value(count));
    }
    buffer_append_text(text, "\n");
}

char *summary_remedy(const char *remedy, const char *manifest_path)
{
    AUTO_FREE char *word = manifest_path ? text_shell_word(manifest_path) : NULL;
    bool edits = word && text_starts(remedy, "sharness-ai manifest ");
    return text_format("%s%s%s", remedy, edits ? " --manifest " : "", edits ? word : "");
}

static void write_remedy(const char *remedy, const char *manifest_path, struct buffer *text)
{
    AUTO_FREE char *command = summary_remedy(remedy, manifest_path);
    buffer_append_text(text, "      to allow it: ");
    write_text(text, command, SIZE_MAX);
    buffer_append_text(text, "\n");
}

static void write_setup(const json_t *summary, const char *manifest_path, struct buffer *text)
{
    const char *message;
    json_t *value;
    size_t count = 0;
    json_object_foreach (json_object_get(summary, "answers"), message, value) {
        buffer_append_text(text, "  kept      the agent will not ask again about ");
        write_text(text, message, LIMIT_SUMMARY_MESSAGE_BYTES);
        buffer_append_text(text, "\n");
    }
    json_object_foreach (json_object_get(summary, "left_out"), message, value) {
        if (count++ == LIMIT_SUMMARY_PRINTED_ROWS)
            return (void)buffer_append_text(text, "  left out  more: the audit log lists them\n");
        buffer_append_text(text, "  left out  ");
        write_text(text, message, LIMIT_SUMMARY_MESSAGE_BYTES);
        buffer_append_text(text, "\n");
        if (json_is_string(value))
            write_remedy(json_string_value(value), manifest_path, text);
    }
}

static void write_refusals(const json_t *summary, const char *manifest_path, struct buffer *text)
{
    json_int_t left = member_integer(summary, "refused", 0);
    buffer_printf(text, "  refused   %lld\n", left);
    const char *key;
    json_t *row;
    size_t without_remedy = 0;
    json_object_foreach (json_object_get(summary, "refusals"), key, row) {
        const char *remedy = member_text(row, "remedy"), *message = member_text(row, "message");
        if (!remedy && without_remedy++ >= LIMIT_SUMMARY_PRINTED_ROWS)
            continue;
        json_int_t count = member_integer(row, "count", 0);
        left -= count;
        buffer_append_text(text, "    ");
        write_text(text, member_text(row, "role"), LIMIT_SUMMARY_MESSAGE_BYTES);
        buffer_printf(text, count > 1 ? " (%lld times): " : ": ", count);
        write_text(text, message, LIMIT_SUMMARY_MESSAGE_BYTES);
        buffer_append_text(text, "\n");
        if (remedy)
            write_remedy(remedy, manifest_path, text);
    }
    if (left > 0)
        buffer_printf(text, "    and %lld more: `sharness-ai audit show --refused` lists them\n", left);
}

static void write_undo(const char *message, struct buffer *text)
{
    buffer_append_text(text, "  undo      ");
    write_text(text, message, SIZE_MAX);
    buffer_append_text(text, "\n");
}

static void write_findings(const json_t *summary, struct buffer *text)
{
    json_int_t left = member_integer(summary, "found", 0);
    const char *message;
    json_t *count;
    if (member_text(summary, "undo"))
        write_undo(member_text(summary, "undo"), text);
    json_object_foreach (json_object_get(summary, "undo_in_folders"), message, count)
        write_undo(message, text);
    json_object_foreach (json_object_get(summary, "findings"), message, count) {
        left -= json_integer_value(count);
        buffer_append_text(text, "  check     ");
        write_text(text, message, SIZE_MAX);
        buffer_append_text(text, "\n");
    }
    if (left > 0)
        buffer_printf(text, "  check     %lld more findings in the workspace: the audit log lists them\n", left);
}

void summary_write(const json_t *summary, const char *manifest_path, struct buffer *text)
{
    buffer_printf(text, "  commands  %lld", member_integer(summary, "commands", 0));
    if (member_integer(summary, "failed_commands", 0))
        buffer_printf(text, " (%lld failed)", member_integer(summary, "failed_commands", 0));
    if (member_integer(summary, "housekeeping", 0))
        buffer_printf(text, ", and %lld for the agent's own housekeeping", member_integer(summary, "housekeeping", 0));
    buffer_append_text(text, "\n");
    write_hosts(summary, text);
    const char *change;
    json_t *count;
    json_object_foreach (json_object_get(summary, "amendments"), change, count) {
        buffer_append_text(text, "  rules     ");
        write_text(text, change, LIMIT_SUMMARY_MESSAGE_BYTES);
        buffer_append_text(text, "\n");
    }
    buffer_append_text(text, "  model     ");
    write_count(text, summary, "model_calls", "call");
    buffer_append_text(text, ", ");
    write_count(text, summary, "tokens", "token");
    buffer_printf(text, "\n  secrets   %lld filtered\n", member_integer(summary, "filtered", 0));
    write_refusals(summary, manifest_path, text);
    write_setup(summary, manifest_path, text);
    write_findings(summary, text);
}
