#include "cli/audit/source.h"

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/audit/summary.h"
#include "launcher/session/state.h"

#include <dirent.h>
#include <string.h>

#define STANDARD_INPUT "/dev/stdin"

static char *latest_log(const struct log_source *source, struct error *error)
{
    AUTO_FREE char *state = state_locate(source->state, source->workspace, error);
    if (!state)
        return NULL;
    AUTO_FREE char *folder = path_join(state, "audit");
    AUTO_LIST names = {0};
    DIR *listing = opendir(folder);
    for (const struct dirent *child; listing && (child = readdir(listing));)
        if (text_ends(child->d_name, ".jsonl"))
            list_add(&names, child->d_name);
    if (listing)
        closedir(listing);
    list_sort(&names);
    if (!names.count)
        return error_set(error, "there is no audit log in %s: name a file, or run this in the workspace", folder), NULL;
    return path_join(folder, names.items[names.count - 1]);
}

static bool open_deployed(struct log_source *source, const struct list *named, struct error *error)
{
    if (!named->count || source->key_given || source->state || source->workspace)
        return fail(error, "--identity takes a file with the roles' lines, or - for standard input, and no --key, "
                           "--state or --workspace");
    source->path = text_copy(text_equal(named->items[0], "-") ? STANDARD_INPUT : named->items[0]);
    source->signers = signers_open(source->identity, error);
    return source->signers != NULL;
}

static bool read_deployed(struct log_source *source, log_visitor *visit, void *context, struct error *error)
{
    FILE *input = text_equal(source->path, STANDARD_INPUT) ? stdin : fopen(source->path, "re");
    if (!input)
        return fail_errno(error, "%s: cannot be opened", source->path);
    bool was_read = runs_verify(input, source->signers, visit, context, &source->verdict, &source->deployed) ||
                    fail_errno(error, "%s: cannot be read", source->path);
    fclose(input);
    return was_read;
}

bool log_source_open(struct log_source *source, int argc, char **argv, const struct flag *flags, struct error *error)
{
    AUTO_LIST named = {0};
    if (!options_parse(argc, argv, flags, &named, false, error))
        return false;
    if (named.count > 1)
        return fail(error, "name one audit log");
    if (source->identity)
        return open_deployed(source, &named, error);
    source->has_key = audit_key_public(source->key_given, &source->key, error);
    if (source->key_given && !source->has_key)
        return false;
    source->path = named.count ? text_copy(named.items[0]) : latest_log(source, error);
    return source->path != NULL;
}

bool log_source_read(struct log_source *source, log_visitor *visit, void *context, struct error *error)
{
    if (source->signers)
        return read_deployed(source, visit, context, error);
    return log_verify(source->path, source->has_key ? &source->key : NULL, visit, context, &source->verdict, error);
}

json_t *log_source_verdict(const struct log_source *source)
{
    const struct log_verdict *verdict = &source->verdict;
    json_t *told =
        json_pack("{s:b, s:s, s:I, s:I, s:I, s:o, s:o}", "ok", verdict->state == LOG_FINISHED, "state",
                  log_state_name(verdict->state), "lines", (json_int_t)verdict->lines, "sessions",
                  (json_int_t)verdict->sessions, "unsigned_lines", (json_int_t)verdict->unsigned_lines, "fault_line",
                  verdict->fault_line ? json_integer((json_int_t)verdict->fault_line) : json_null(), "message",
                  json_text(verdict->message));
    if (source->signers)
        json_object_update_new(told, json_pack("{s:O, s:I}", "runs", source->deployed.runs, "other_lines",
                                               (json_int_t)source->deployed.other_lines));
    return told;
}

void log_source_free(struct log_source *source)
{
    free(TAKE(source->path));
    signers_free(TAKE(source->signers));
    json_decref(TAKE(source->deployed.runs));
}

/* Appends a member between two texts, and removes it from `left`. A NUL must not hide the rest of a string. */
static void put(struct buffer *words, json_t *left, const char *before, const char *key, const char *after)
{
    const json_t *value = json_object_get(left, key);
    if (!value || json_is_null(value))
        return;
    const char *text = json_string_value(value);
    AUTO_FREE char *dumped = must(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT));
    bool plain = text && strlen(text) == json_string_length(value);
    buffer_printf(words, "%s%s%s", words->length || *before != ' ' ? before : before + strspn(before, " "),
                  plain ? text : dumped, after);
    json_object_del(left, key);
}

static void put_subject(struct buffer *words, json_t *left)
{
    if (member_integer(left, "port", 0) == 443)
        json_object_del(left, "port");
    bool is_url = json_object_get(left, "host");
    put(words, left, " ", "command", "");
    put(words, left, " ", "model", "");
    put(words, left, " ", "op", "");
    put(words, left, " ", "method", "");
    put(words, left, " ", "host", "");
    put(words, left, is_url ? ":" : " port ", "port", "");
    put(words, left, is_url ? "" : " ", "path", "");
    const char *message = member_text(left, "message");
    if (message && strstr(message, buffer_text(words)))
        buffer_consume(words, words->length);
    put(words, left, words->length ? ": " : "", "message", "");
}

void line_in_words(const json_t *line, struct buffer *subject, struct buffer *details)
{
    static const char *const silent[] = {"time",   "role", "event",  "verdict", "n",   "prev", "sig",
                                         "remedy", "key",  "format", "begins",  "run", "cert", LINE_UNVERIFIED};
    AUTO(json_t) *left = json_copy((json_t *)line);
    json_object_update_missing(left, json_object_get(line, "begins"));
    for (size_t i = 0; i < COUNT(silent); i++)
        json_object_del(left, silent[i]);
    if (json_object_get(line, "run") && !text_equal(member_text(line, "event"), "ready"))
        json_object_del(left, "session");
    if (json_is_object(json_object_get(left, "tools")))
        json_object_set_new(left, "tools", json_integer((json_int_t)json_object_size(json_object_get(left, "tools"))));
    if (member_integer(left, "filtered", -1) == 0)
        json_object_del(left, "filtered");
    if (member_text(left, "message"))
        json_object_set_new(left, "message", summary_message(line));
    put_subject(subject, left);
    AUTO(json_t) *rest = json_copy(left);
    const char *key;
    json_t *value;
    json_object_foreach (rest, key, value) {
        AUTO_FREE char *label = text_format("%s%s ", details->length ? ", " : "", key);
        put(details, left, label, key, "");
    }
}
