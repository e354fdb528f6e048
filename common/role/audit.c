#include "role/audit.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "base/process.h"
#include "base/text.h"
#include "io/output.h"
#include "role/signed_line.h"
#include "json/line.h"

#include <pthread.h>
#include <string.h>

/* One per process, as standard output is. */
static struct {
    pthread_mutex_t lock;
    enum role_id role;
    bool has_launcher;
    audit_filter *filter;
    void *filter_context;
    json_t *recent;
    struct run_chain chain; /* without a launcher */
    int64_t refilled_ms, allowance, skipped;
} audit = {.lock = PTHREAD_MUTEX_INITIALIZER, .allowance = LIMIT_AUDIT_REFUSAL_BURST};

static void say_briefly(void *context, const char *text)
{
    (void)context;
    output_write(STDERR_FILENO, text, strlen(text), PATIENCE_BRIEF_MS);
}

void audit_start(enum role_id role, bool has_launcher)
{
    if (!has_launcher)
        say_through(say_briefly, NULL);
    audit.has_launcher = has_launcher;
    audit.role = role;
    audit.recent = json_array();
}

void audit_use_filter(audit_filter *filter, void *context)
{
    audit.filter = filter;
    audit.filter_context = context;
}

void audit_sign_with(const struct mutual *mutual)
{
    pthread_mutex_lock(&audit.lock);
    if (!audit.has_launcher)
        run_chain_use(&audit.chain, mutual_credential(mutual));
    pthread_mutex_unlock(&audit.lock);
}

/* Filters first and cuts afterwards, so that a cut cannot leave the start of a secret unrecognised. */
static json_t *clean_text(const json_t *text)
{
    AUTO_BUFFER clean = {0};
    if (audit.filter)
        audit.filter(audit.filter_context, json_string_value(text), json_string_length(text), &clean);
    else
        buffer_append(&clean, json_string_value(text), json_string_length(text));
    if (clean.length > LIMIT_AUDIT_TEXT_BYTES) {
        size_t cut = clean.length - LIMIT_AUDIT_TEXT_BYTES;
        clean.length = LIMIT_AUDIT_TEXT_BYTES;
        buffer_printf(&clean, "[%zu more bytes]", cut);
    }
    return json_bytes(buffer_text(&clean), clean.length);
}

/* Recursive: as deep as the details that a role builds. */
static json_t *clean_value(json_t *value)
{
    if (json_is_string(value))
        return clean_text(value);
    json_t *clean = json_is_object(value) ? json_object() : json_is_array(value) ? json_array() : json_incref(value);
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        AUTO(json_t) *name = json_string(key);
        AUTO(json_t) *clean_name = clean_text(name);
        json_object_set_new(clean, json_string_value(clean_name), clean_value(member));
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(clean, clean_value(json_array_get(value, i)));
    return clean;
}

static void send_line(char *text)
{
    size_t length = strlen(text);
    text[length] = '\n';
    if (audit.has_launcher ? fd_write_all(STDOUT_FILENO, text, length + 1)
                           : output_write(STDOUT_FILENO, text, length + 1, LIMIT_STALL_SECONDS * 1000))
        return;
    say("stopping: the audit line cannot be written: %s",
        errno == ETIMEDOUT ? "nobody is reading standard output" : strerror(errno));
    _exit(EXIT_FAILURE);
}

static void write_line(const char *event, const char *verdict, json_t *details)
{
    char time[TIMESTAMP_SIZE];
    clock_timestamp(time);
    AUTO(json_t) *head = json_pack("{s:s, s:s, s:s, s:s*}", "time", time, "role", role_name(audit.role), "event", event,
                                   "verdict", verdict);
    if (audit.skipped)
        json_object_set_new(head, "skipped", json_integer(audit.skipped));
    audit.skipped = 0;
    AUTO(json_t) *line = json_copy(head);
    if (details)
        json_object_update_missing_new(line, clean_value(details));
    AUTO_FREE char *text = line_dump(line, LIMIT_AUDIT_LINE_BYTES);
    if (!text) {
        json_object_set_new(head, "cut", json_true());
        json_object_clear(line);
        json_object_update(line, head);
        text = must(json_dumps(line, JSON_COMPACT));
    }
    if (json_array_size(audit.recent) == LIMIT_AUDIT_RECENT_LINES)
        json_array_remove(audit.recent, 0);
    json_array_append_new(audit.recent, json_string_nocheck(text));
    AUTO_FREE char *sent = audit.has_launcher ? TAKE(text) : run_chain_sign(&audit.chain, line);
    send_line(sent);
}

static bool take_refusal_allowance(void)
{
    int64_t now = clock_ms(), earned = (now - audit.refilled_ms) * LIMIT_AUDIT_REFUSALS_PER_SECOND / 1000;
    if (earned) {
        audit.refilled_ms = now;
        audit.allowance =
            audit.allowance + earned < LIMIT_AUDIT_REFUSAL_BURST ? audit.allowance + earned : LIMIT_AUDIT_REFUSAL_BURST;
    }
    if (!audit.allowance)
        return false;
    audit.allowance--;
    return true;
}

static void record(const char *event, const char *verdict, json_t *details)
{
    AUTO_FREE char *labels = text_format(",event=\"%s\",verdict=\"%s\"", event, verdict ? verdict : "none");
    metric_record(COUNTER("events", "Audit events, with the refusals that got no line."), labels, 1);
    pthread_mutex_lock(&audit.lock);
    if (text_equal(verdict, "refuse") && !take_refusal_allowance())
        audit.skipped++;
    else
        write_line(event, verdict, details);
    pthread_mutex_unlock(&audit.lock);
    json_decref(details);
}

void audit_note(const char *event, json_t *details)
{
    record(event, NULL, details);
}

void audit_allow(const char *event, json_t *details)
{
    record(event, "allow", details);
}

void audit_refuse(const char *event, const struct refusal *refusal, json_t *details)
{
    details = details ? details : json_object();
    if (*refusal->remedy)
        json_object_set_new(details, "remedy", json_text(refusal->remedy));
    json_object_set_new(details, "rule", json_text(refusal->rule));
    json_object_set_new(details, "message", json_text(refusal->error.text));
    record(event, "refuse", details);
}

void audit_end(void)
{
    if (audit.skipped)
        audit_note("skipped", NULL);
    if (!audit.has_launcher)
        audit_note("end", NULL);
}

json_t *audit_recent(void)
{
    json_t *lines = json_array();
    pthread_mutex_lock(&audit.lock);
    for (size_t i = 0; i < json_array_size(audit.recent); i++)
        json_array_append_new(lines,
                              json_loads(json_string_value(json_array_get(audit.recent, i)), JSON_ALLOW_NUL, NULL));
    pthread_mutex_unlock(&audit.lock);
    return lines;
}
