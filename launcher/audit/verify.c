#include "launcher/audit/verify.h"

#include "base/memory.h"
#include "base/text.h"
#include "launcher/audit/tail.h"

#include <string.h>

struct walk {
    const struct audit_public_key *key;
    struct log_verdict *verdict;
    unsigned char previous[crypto_hash_sha256_BYTES];
    json_int_t count;   /* lines of the present session */
    json_int_t missing; /* after a gap: the number that was due, which tells a move from a removal */
    size_t since_signature, unfinished;
    struct gap gap;  /* the unreadable lines just read, which the next line must account for */
    size_t gap_line; /* the first of them */
    size_t gap_bytes;
    bool open, torn;
};

const char *log_state_name(enum log_state state)
{
    return state == LOG_FINISHED ? "finished" : state == LOG_CUT_SHORT ? "cut-short" : "damaged";
}

void log_note_fault(struct log_verdict *verdict, size_t line, const char *format, va_list arguments)
{
    AUTO_FREE char *text = text_vformat(format, arguments);
    verdict->fault_line = line;
    snprintf(verdict->message, sizeof verdict->message, "line %zu %s", line, text);
}

PRINTF_LIKE(3) static bool fault(struct walk *walk, size_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_note_fault(walk->verdict, line, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_start(const json_t *line)
{
    return chain_is_event(line, "start") && member_integer(line, "n", 0) == 1;
}

static void leave_session(struct walk *walk)
{
    walk->unfinished += walk->open;
    walk->verdict->unsigned_lines += walk->since_signature;
    walk->since_signature = 0;
}

static bool check_start(struct walk *walk, const json_t *line, size_t at)
{
    if (member_integer(line, "format", 0) != AUDIT_FORMAT)
        return fault(walk, at, "starts a log of another format than %d: use a newer SHarness", AUDIT_FORMAT);
    if (!walk->key)
        return fault(walk, at, "cannot be checked: you have no audit key, so give the signer's with --key");
    char key[AUDIT_KEY_TEXT_SIZE];
    audit_key_format(walk->key, key);
    if (!text_equal(member_text(line, "key"), key))
        return fault(walk, at, "names another signer than %s: if the log is someone else's, give their key with --key",
                     key);
    leave_session(walk);
    walk->verdict->sessions++;
    walk->count = 0;
    walk->open = true;
    return true;
}

static bool check_number(struct walk *walk, const json_t *line, size_t at)
{
    json_int_t number = member_integer(line, "n", 0), due = ++walk->count;
    if (number < 1)
        return fault(walk, at, "is not a line of a SHarness audit log: it has no place in the chain");
    if (!walk->open && walk->verdict->sessions)
        return fault(walk, at, "follows the end of the session: it was added or moved");
    if (number < due)
        return fault(walk, at, "has the number %lld where %lld is due: it was repeated or reordered", number, due);
    if (number > due) {
        walk->missing = due;
        return fault(walk, at, "has the number %lld where %lld is due: %lld removed before it", number, due,
                     number - due);
    }
    return walk->open || fault(walk, at, "was edited: a log begins with the launcher's start");
}

static bool check_link(struct walk *walk, const json_t *line, enum line_signature signature, size_t at)
{
    char previous[CHAIN_HEX_SIZE];
    sodium_bin2hex(previous, sizeof previous, walk->previous, sizeof walk->previous);
    bool linked = text_equal(member_text(line, "prev"), previous);
    if (signature == LINE_FORGED && !walk->since_signature)
        return fault(walk, at, "was edited: its signature does not match");
    if (signature == LINE_FORGED)
        return fault(walk, at, "or one of the %zu before it was edited: the signature does not match",
                     walk->since_signature);
    if (!linked && is_start(line))
        return fault(walk, at, "does not follow from what is before it: an earlier session was removed, cut or edited");
    if (!linked)
        return fault(walk, at - 1, "was edited: the next line holds another hash for it");
    if (signature == LINE_UNSIGNED && (is_start(line) || chain_is_event(line, "end")))
        return fault(walk, at, "was edited or forged: a session's first and last lines are always signed");
    return true;
}

/* With NULL, at the end of the file. The line's signature is checked afterwards. */
static bool check_gap(struct walk *walk, const json_t *line, size_t at)
{
    const json_t *named = is_start(line) ? json_object_get(line, "gap") : NULL;
    if (!walk->gap.bytes)
        return !named || fault(walk, at, "names a torn write before it, which was removed");
    AUTO(json_t) *found = gap_describe(&walk->gap);
    if (!named || !json_equal(named, found))
        return fault(walk, walk->gap_line,
                     "is not a JSON object of at most %zu bytes: it was edited, or this is no audit log",
                     LIMIT_CHAINED_LINE_BYTES);
    walk->gap_bytes += walk->gap.bytes;
    walk->gap.bytes = 0;
    return true;
}

static bool check_line(struct walk *walk, const json_t *line, const char *text, size_t length)
{
    size_t at = walk->verdict->lines;
    if (length && text[length - 1] == '\r')
        return fault(walk, at, "ends with CRLF: the file's line ends were converted, and it verifies only with LF");
    if (!json_is_object(line)) {
        walk->gap_line = walk->gap.bytes ? walk->gap_line : at;
        gap_add_line(&walk->gap, text, length);
        return true;
    }
    if (!walk->verdict->sessions && json_object_get(line, "run"))
        return fault(walk, at, "is a deployed role's: give the deployment's folder with --identity");
    if (!check_gap(walk, line, at) || (is_start(line) && !check_start(walk, line, at)) || !check_number(walk, line, at))
        return false;
    enum line_signature signature = chain_signature(text, length, walk->key);
    if (!check_link(walk, line, signature, at))
        return false;
    walk->since_signature = signature == LINE_SIGNED ? 0 : walk->since_signature + 1;
    walk->open = !chain_is_event(line, "end");
    crypto_hash_sha256(walk->previous, (const unsigned char *)text, length);
    return true;
}

static void look_for_missing(struct walk *walk, const json_t *line)
{
    if (member_integer(line, "n", 0) == walk->missing && (walk->missing == 1 || !is_start(line)))
        fault(walk, walk->verdict->fault_line, "is out of order: the lines were reordered, and line %zu belongs there",
              walk->verdict->lines);
    if (member_integer(line, "n", 0) == walk->missing || is_start(line))
        walk->missing = 0;
}

static void conclude(struct walk *walk)
{
    struct log_verdict *verdict = walk->verdict;
    if (!verdict->lines && !walk->torn)
        fault(walk, 1, "is missing: the file is empty, or is no audit log");
    if (verdict->fault_line || !check_gap(walk, NULL, verdict->lines))
        return;
    leave_session(walk);
    AUTO_FREE char *gaps = text_format(". %zu bytes of a torn write are marked as a gap", walk->gap_bytes);
    verdict->state = walk->unfinished || walk->torn || walk->gap_bytes ? LOG_CUT_SHORT : LOG_FINISHED;
    AUTO_FREE char *loose = text_format(", and %zu of them have no signature after them", verdict->unsigned_lines);
    if (verdict->state == LOG_FINISHED)
        snprintf(verdict->message, sizeof verdict->message, "finished: all %zu lines are intact and signed",
                 verdict->lines);
    else
        snprintf(verdict->message, sizeof verdict->message,
                 "cut short: %s has no end line, so it is still running, was killed, or lost its last lines. "
                 "The %zu lines here chain up%s%s",
                 verdict->sessions > 1 || walk->gap_bytes ? "a session" : "the session", verdict->lines,
                 verdict->unsigned_lines ? loose : "", walk->gap_bytes ? gaps : "");
}

/* Returns the length, which stops one past the limit, and sets *whole if a newline followed. */
static size_t read_line(FILE *input, char *text, bool *whole)
{
    size_t length = 0;
    int byte = 0;
    while (length <= LIMIT_CHAINED_LINE_BYTES && (byte = getc_unlocked(input)) != EOF && byte != '\n')
        text[length++] = (char)byte;
    *whole = byte == '\n';
    return length;
}

bool log_verify_stream(FILE *input, const struct audit_public_key *key, log_visitor *visit, void *context,
                       struct log_verdict *verdict)
{
    *verdict = (struct log_verdict){0};
    struct walk walk = {.key = key, .verdict = verdict};
    AUTO_FREE char *text = allocate(LIMIT_CHAINED_LINE_BYTES + 1);
    for (bool whole = true; whole;) {
        size_t length = read_line(input, text, &whole);
        if (!length && !whole)
            break;
        AUTO(json_t) *line = json_loadb(text, length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
        /* A write that was interrupted leaves half a line, which is a cut and not an edit. */
        walk.torn = !line && !whole && length <= LIMIT_CHAINED_LINE_BYTES && (walk.open || gap_may_hold(text, length));
        if (walk.torn)
            break;
        verdict->lines++;
        if (!verdict->fault_line)
            check_line(&walk, line, text, length);
        else if (walk.missing)
            look_for_missing(&walk, line);
        if (visit && json_is_object(line))
            visit(line, context);
    }
    conclude(&walk);
    return !ferror(input);
}

bool log_verify(const char *path, const struct audit_public_key *key, log_visitor *visit, void *context,
                struct log_verdict *verdict, struct error *error)
{
    FILE *input = fopen(path, "re");
    if (!input)
        return fail_errno(error, "%s: cannot be opened", path);
    bool was_read =
        log_verify_stream(input, key, visit, context, verdict) || fail_errno(error, "%s: cannot be read", path);
    fclose(input);
    return was_read;
}
