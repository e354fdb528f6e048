/* audit show, audit verify and audit report. */
#include "base/embed.h"
#include "base/text.h"
#include "cli/audit/source.h"
#include "cli/command.h"
#include "cli/page/page.h"
#include "launcher/audit/chain.h"
#include "launcher/audit/summary.h"

#include <string.h>

/* Lines in a report's timeline, and the bytes of their text; its totals count those past either too. */
#define LIMIT_REPORT_LINES 100000
#define LIMIT_REPORT_BYTES (32 * MIB)

#define START_SUFFIX "_start"

EMBEDDED(report_html);
EMBEDDED(report_js);

/* Nothing links one run to the next, so only this list can show that a whole one is missing. */
static void print_runs(const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        print_line(stdout, "  %-4s %s  %s to %s  lines %lld to %lld%s", member_text(run, "role"),
                   member_text(run, "run"), member_text(run, "from"), member_text(run, "to"),
                   member_integer(run, "first", 0), member_integer(run, "last", 0),
                   member_flag(run, "ended") ? "" : ", no end");
    }
}

static int run_verify(int argc, char **argv)
{
    AUTO_LOG_SOURCE source = {0};
    bool as_json = false;
    const struct flag flags[] = {LOG_SOURCE_FLAGS(source), {"json", .present = &as_json}, {0}};
    struct error error;
    if (!log_source_open(&source, argc, argv, flags, &error) || !log_source_read(&source, NULL, NULL, &error))
        return report(&error, EXIT_USAGE);
    AUTO(json_t) *verdict = log_source_verdict(&source);
    if (as_json)
        json_print_ascii(verdict);
    else
        print_line(stdout, "%s: %s", source.path, source.verdict.message);
    if (!as_json)
        print_runs(source.deployed.runs);
    return source.verdict.state == LOG_FINISHED ? 0 : EXIT_CHECK_FAILED;
}

const struct command command_audit_verify = {
    "audit verify", LOG_SOURCE_USAGE " [--json]",
    "Check that an audit log is whole, in order and signed by you or by its roles", run_verify};

struct listing {
    const char *role;
    bool refused_only, as_json, summary_only;
    json_t *summary;
    json_t *begun; /* pair_key: the start line of what has not ended */
};

static const char *text_or_dash(const json_t *line, const char *key)
{
    return member_text(line, key) ? member_text(line, key) : "-";
}

/* The same for a start line and its end line. */
static char *pair_key(const json_t *line)
{
    return text_format("%s %s %lld", text_or_dash(line, "role"), text_or_dash(line, "run"),
                       member_integer(line, "id", 0));
}

static void print_in_words(const json_t *line, const char *event, const char *mark)
{
    AUTO_BUFFER subject = {0};
    AUTO_BUFFER details = {0};
    line_in_words(line, &subject, &details);
    if (details.length)
        buffer_printf(&subject, subject.length ? "  (%s)" : "%s", details.data);
    const char *time = text_or_dash(line, "time"), *clock = strchr(time, 'T');
    /* A deployment's log spans days. */
    AUTO_FREE char *when =
        member_text(line, "run") ? text_format("%.23s", time) : text_format("%-12.12s", clock ? clock + 1 : time);
    print_line(stdout, "%s %-8s %-9s %s%s%s", when, text_or_dash(line, "role"), event,
               member_flag(line, LINE_UNVERIFIED) ? "UNVERIFIED " : "", mark, buffer_text(&subject));
    if (member_text(line, "remedy"))
        print_line(stdout, "%31s to allow it: %s", "", member_text(line, "remedy"));
}

static void show_unfinished(const struct listing *listing)
{
    const char *key;
    json_t *line;
    json_object_foreach (listing->begun, key, line) {
        const char *event = text_or_dash(line, "event");
        AUTO_FREE char *kind = text_slice(event, strlen(event) - strlen(START_SUFFIX));
        print_in_words(line, kind, "UNFINISHED ");
    }
    json_object_clear(listing->begun);
}

/* In words, a start line is shown only if its end never comes. */
static void show_line(const json_t *line, void *context)
{
    struct listing *listing = context;
    bool refused = text_equal(member_text(line, "verdict"), "refuse");
    summary_add(listing->summary, line);
    if (chain_is_event(line, "start"))
        show_unfinished(listing);
    if (listing->summary_only || (listing->refused_only && !refused) ||
        (listing->role && !text_equal(member_text(line, "role"), listing->role)))
        return;
    if (listing->as_json) {
        json_dumpf(line, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
        return;
    }
    AUTO_FREE char *key = pair_key(line);
    json_object_del(listing->begun, key);
    if (text_ends(text_or_dash(line, "event"), START_SUFFIX))
        json_object_set(listing->begun, key, (json_t *)line);
    else
        print_in_words(line, text_or_dash(line, "event"), refused ? "REFUSED " : "");
}

static void show_summary(const struct listing *listing)
{
    AUTO_BUFFER text = {0};
    summary_write(listing->summary, NULL, &text);
    if (listing->as_json)
        json_print_ascii(listing->summary);
    else
        fputs(buffer_text(&text), stdout);
}

/* A log that does not verify is still shown, since that is when it is needed most. */
static int warn_unless_finished(const struct log_source *source)
{
    fflush(stdout);
    if (source->verdict.state != LOG_FINISHED)
        say("%s: %s", source->path, source->verdict.message);
    return source->verdict.state == LOG_DAMAGED ? EXIT_CHECK_FAILED : 0;
}

static int run_show(int argc, char **argv)
{
    AUTO_LOG_SOURCE source = {0};
    AUTO(json_t) *summary = summary_new();
    AUTO(json_t) *begun = json_object();
    struct listing listing = {.summary = summary, .begun = begun};
    const struct flag flags[] = {
        LOG_SOURCE_FLAGS(source),
        {"role", .value = &listing.role},
        {"refused", .present = &listing.refused_only},
        {"summary", .present = &listing.summary_only},
        {"json", .present = &listing.as_json},
        {0},
    };
    struct error error;
    if (!log_source_open(&source, argc, argv, flags, &error) || !log_source_read(&source, show_line, &listing, &error))
        return report(&error, EXIT_USAGE);
    show_unfinished(&listing);
    if (listing.summary_only)
        show_summary(&listing);
    return warn_unless_finished(&source);
}

const struct command command_audit_show = {"audit show",
                                           LOG_SOURCE_USAGE " [--role ROLE] [--refused] [--summary] [--json]",
                                           "List what a session did and was refused", run_show};

struct timeline {
    json_t *summary, *entries;
    json_t *begun; /* pair_key: the entry of a start line, whose words go once its end line has them */
    size_t bytes;
    json_int_t left_out;
};

static void collect_line(const json_t *line, void *context)
{
    struct timeline *timeline = context;
    summary_add(timeline->summary, line);
    AUTO_FREE char *key = pair_key(line);
    if (chain_is_event(line, "start"))
        json_object_clear(timeline->begun);
    json_object_update_new(json_object_get(timeline->begun, key), json_pack("{s:s, s:s}", "text", "", "details", ""));
    json_object_del(timeline->begun, key);
    if (json_array_size(timeline->entries) >= LIMIT_REPORT_LINES || timeline->bytes >= LIMIT_REPORT_BYTES) {
        timeline->left_out++;
        return;
    }
    json_t *kept = json_copy((json_t *)line);
    json_object_del(kept, "prev");
    json_object_del(kept, "sig");
    AUTO_BUFFER subject = {0};
    AUTO_BUFFER details = {0};
    line_in_words(line, &subject, &details);
    timeline->bytes += json_dumpb(kept, NULL, 0, JSON_COMPACT);
    json_t *entry = json_pack("{s:o, s:o, s:o}", "line", kept, "text", json_text(buffer_text(&subject)), "details",
                              json_text(buffer_text(&details)));
    if (text_ends(text_or_dash(line, "event"), START_SUFFIX))
        json_object_set(timeline->begun, key, entry);
    json_array_append_new(timeline->entries, entry);
}

static int run_report(int argc, char **argv)
{
    AUTO_LOG_SOURCE source = {0};
    const char *out = NULL;
    bool as_json = false;
    const struct flag flags[] = {LOG_SOURCE_FLAGS(source), {"out", .value = &out}, {"json", .present = &as_json}, {0}};
    AUTO(json_t) *begun = json_object();
    struct timeline timeline = {summary_new(), json_array(), .begun = begun};
    AUTO(json_t) *data = json_pack("{s:o, s:o}", "summary", timeline.summary, "entries", timeline.entries);
    struct error error;
    if (!log_source_open(&source, argc, argv, flags, &error) ||
        !log_source_read(&source, collect_line, &timeline, &error))
        return report(&error, EXIT_USAGE);
    if (as_json && out)
        return say("--json goes to standard output, and takes no --out"), EXIT_USAGE;
    json_object_update_new(data, json_pack("{s:o, s:o, s:I}", "file", json_text(source.path), "verdict",
                                           log_source_verdict(&source), "left_out", timeline.left_out));
    const struct page page = {"SHarness session report", embedded_report_html, {embedded_report_js}};
    int status = as_json ? (json_print_ascii(data), 0) : page_write(&page, data, out, source.path);
    return status ? status : warn_unless_finished(&source);
}

const struct command command_audit_report = {"audit report", LOG_SOURCE_USAGE " [--out FILE | --json]",
                                             "Write a session's timeline as one HTML page", run_report};
