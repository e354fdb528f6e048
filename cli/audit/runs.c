#include "cli/audit/runs.h"

#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "role/signed_line.h"

#include <string.h>

enum { LIMIT_RUNS = 100000 };

struct walk {
    struct signers *signers;
    log_visitor *visit;
    void *context;
    struct log_verdict *verdict;
    json_t *runs;         /* by role and id; each also has the "cert" and the "hash" of its last line */
    json_t *sessions;     /* a set */
    const json_t *gapped; /* the run whose gap is the fault: if its line `missing` comes later, that was moved */
    json_int_t missing;
};

PRINTF_LIKE(3) static void fault(struct walk *walk, size_t at, const char *format, ...)
{
    if (walk->verdict->fault_line)
        return;
    va_list arguments;
    va_start(arguments, format);
    log_note_fault(walk->verdict, at, format, arguments);
    va_end(arguments);
}

static void report_move(struct walk *walk, const char *role, size_t belongs)
{
    size_t at = walk->verdict->fault_line;
    walk->verdict->fault_line = 0;
    walk->gapped = NULL;
    fault(walk, at, "is out of order: the lines of %s were reordered, and line %zu belongs there", role, belongs);
}

static void check_place(struct walk *walk, const json_t *run, const struct collected_line *line)
{
    const char *role = member_text(run, "role");
    json_int_t number = member_integer(line->object, "n", 0), due = member_integer(run, "last", 0) + 1;
    if (run == walk->gapped && number == walk->missing)
        return report_move(walk, role, line->at);
    if (number > due && !walk->verdict->fault_line) {
        walk->gapped = run;
        walk->missing = due;
    }
    if (number < due)
        fault(walk, line->at, "has the number %lld where %lld of %s is due: it was repeated or reordered", number, due,
              role);
    else if (number > due)
        fault(walk, line->at, "has the number %lld where %lld of %s is due: %lld removed before it", number, due, role,
              number - due);
    else if (member_flag(run, "ended"))
        fault(walk, line->at, "follows the end of its run of %s: it was added", role);
    else if (!text_equal(member_text(line->object, "prev"), member_text(run, "hash")))
        fault(walk, line->at, "does not follow from the line of %s before it: one of the two was replaced", role);
}

static void advance(json_t *run, const struct collected_line *line)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    char hash[2 * sizeof digest + 1];
    crypto_hash_sha256(digest, (const unsigned char *)line->text, line->length);
    const json_t *object = line->object;
    json_object_update_new(
        run, must(json_pack("{s:s, s:s, s:I, s:b, s:s, s:s}", "session", member_text(object, "session"), "to",
                            member_text(object, "time"), "last", member_integer(object, "n", 0), "ended",
                            text_equal(member_text(object, "event"), "end"), "cert", member_text(object, "cert"),
                            "hash", sodium_bin2hex(hash, sizeof hash, digest, sizeof digest))));
}

/* False if no role vouches for the line. */
static bool check_line(struct walk *walk, const struct collected_line *line, struct error *error)
{
    const char *role = member_text(line->object, "role"), *id = member_text(line->object, "run");
    json_int_t number = member_integer(line->object, "n", 0);
    AUTO_FREE char *key = text_format("%s %s", role ? role : "", id ? id : "");
    json_t *run = json_object_get(walk->runs, key);
    bool is_first = run ? !text_equal(member_text(run, "cert"), member_text(line->object, "cert")) : number == 1;
    if (!signers_check(walk->signers, line, is_first, error))
        return false;
    const char *time = member_text(line->object, "time");
    if (!id || strlen(id) >= RUN_ID_SIZE || strlen(time) >= TIMESTAMP_SIZE || number < 1 || number > LARGEST_INTEGER)
        return fail(error, "is signed, but has no place in a chain: it is forged");
    if (run) {
        check_place(walk, run, line);
    } else if (json_object_size(walk->runs) < LIMIT_RUNS) {
        run = must(json_pack("{s:s, s:s, s:s, s:I}", "role", role, "run", id, "from", time, "first", number));
        json_object_set_new(walk->runs, key, run);
    } else {
        return fail(error, "begins one run more than the %d that a log may have: check a shorter part", LIMIT_RUNS);
    }
    if (number > member_integer(run, "last", 0))
        advance(run, line);
    json_object_set_new(walk->sessions, member_text(line->object, "session"), json_true());
    return true;
}

static void on_line(const struct collected_line *line, void *context)
{
    struct walk *walk = context;
    struct error error;
    walk->verdict->lines++;
    if (!check_line(walk, line, &error)) {
        fault(walk, line->at, "%s", error.text);
        walk->verdict->unsigned_lines++;
        json_object_set_new(line->object, LINE_UNVERIFIED, json_true());
    }
    if (walk->visit)
        walk->visit(line->object, walk->context);
}

static void describe_roles(struct buffer *text, const struct list *roles, const char *lack)
{
    AUTO_FREE char *names = list_join(roles, ", ");
    if (roles->count)
        buffer_printf(text, "A run of %s %s. ", names, lack);
}

static void conclude(struct walk *walk, const struct collected_rest *rest)
{
    struct log_verdict *verdict = walk->verdict;
    if (!verdict->lines && !rest->torn)
        fault(walk, 1, "is missing: there is no line of a deployed role here. Of journalctl's forms, use a plain one");
    if (verdict->fault_line)
        return;
    AUTO_LIST endless = {0};
    AUTO_LIST headless = {0};
    const char *key;
    json_t *run;
    json_object_foreach (walk->runs, key, run) {
        if (!member_flag(run, "ended"))
            list_add_once(&endless, member_text(run, "role"));
        if (member_integer(run, "first", 0) > 1)
            list_add_once(&headless, member_text(run, "role"));
    }
    AUTO_BUFFER lacks = {0};
    describe_roles(&lacks, &endless, "has no end line, so it is still running, was killed, or lost its last lines");
    describe_roles(&lacks, &headless, "lacks its first lines");
    if (rest->torn)
        buffer_printf(&lacks, "Line %zu is torn. ", rest->torn_at);
    verdict->state = lacks.length ? LOG_CUT_SHORT : LOG_FINISHED;
    snprintf(verdict->message, sizeof verdict->message, "%s: %s%s %zu lines%s are intact and signed",
             lacks.length ? "cut short" : "finished", buffer_text(&lacks), lacks.length ? "The" : "all", verdict->lines,
             lacks.length ? " here" : "");
}

bool runs_verify(FILE *input, struct signers *signers, log_visitor *visit, void *context, struct log_verdict *verdict,
                 struct runs_verdict *more)
{
    *verdict = (struct log_verdict){0};
    AUTO(json_t) *runs = must(json_object());
    AUTO(json_t) *sessions = must(json_object());
    struct walk walk = {signers, visit, context, verdict, runs, sessions};
    struct collected_rest rest;
    if (!collected_read(input, on_line, &walk, &rest))
        return false;
    conclude(&walk, &rest);
    verdict->sessions = json_object_size(sessions);
    *more = (struct runs_verdict){must(json_array()), rest.other};
    const char *key;
    json_t *run;
    json_object_foreach (runs, key, run) {
        json_object_del(run, "cert");
        json_object_del(run, "hash");
        json_array_append(more->runs, run);
    }
    return true;
}
