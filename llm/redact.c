#include "llm/redact.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "llm/select.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#define SCOUTED_BYTES (128 * KIB) /* less is scanned before a thread has started */
#define SCOUT_STACK_BYTES (2 * MIB)
enum { LONGEST_MEDIA_TYPE = 128 };

struct redaction {
    struct outline *outline;
    struct filter *filter;
    struct body *body;
    struct evbuffer *queue;
    size_t queued, count;
    struct buffer scratch;
    const struct clean *clean; /* holds for the strings that end before `clean_end` */
    size_t clean_end, next_clean;
};

/* Follows a string's value and its spelling side by side. */
struct cursor {
    size_t at, decoded;
};

static size_t spelling_offset(const char *text, struct cursor *cursor, size_t decoded)
{
    for (char bytes[4]; cursor->decoded < decoded;)
        cursor->decoded += string_step(text, &cursor->at, bytes);
    return cursor->at;
}

static bool was_clean(struct redaction *redaction, const struct node *string)
{
    const struct clean *clean = redaction->clean;
    if (!clean || string->end >= redaction->clean_end)
        return false;
    while (redaction->next_clean < clean->count && clean->starts[redaction->next_clean] < string->start)
        redaction->next_clean++;
    return redaction->next_clean < clean->count && clean->starts[redaction->next_clean] == string->start;
}

static void note_clean(struct clean *clean, const struct node *string)
{
    clean->starts = array_grow(clean->starts, clean->count, sizeof *clean->starts);
    clean->starts[clean->count++] = string->start;
}

/* The first string to filter from `node` on, or NULL. */
static const struct node *next_string(const struct outline *outline, const struct node *node)
{
    for (; node < outline->nodes + outline->count; node += node->is_marked ? node->size : 1)
        if (node->type == NODE_STRING && !node->is_marked)
            return node;
    return NULL;
}

/* A member's value follows its name directly, with a colon between. */
static bool is_member_value(const struct outline *outline, const struct node *string)
{
    return string > outline->nodes && string[-1].type == NODE_STRING &&
           memchr(outline->text + string[-1].end, ':', string->start - string[-1].end);
}

bool redact_is_coincidence(const char *text, const struct finding *findings, size_t count)
{
    for (const struct finding *found = findings; count--; found++)
        if (!text_equal(found->kind, KIND_KNOWN) ||
            strspn(text + found->start, "abcdefghijklmnopqrstuvwxyz") < found->end - found->start)
            return false;
    return true;
}

/* The value is scanned, not its spelling, so that a secret has the same placeholder here as in a command's output. */
static size_t find_secrets(struct redaction *redaction, const struct node *string, const char **value,
                           struct finding **findings)
{
    size_t length, name_length = 0;
    *value = outline_string(redaction->outline, string, &redaction->scratch, &length);
    AUTO_BUFFER scratch = {0};
    const char *name = "";
    if (is_member_value(redaction->outline, string))
        name = outline_string(redaction->outline, string - 1, &scratch, &name_length);
    size_t count = filter_find_member(redaction->filter, name, name_length, *value, length, findings);
    bool is_model = name_length == strlen("model") && memcmp(name, "model", name_length) == 0;
    return is_model && redact_is_coincidence(*value, *findings, count) ? 0 : count;
}

static size_t replace_secrets(struct redaction *redaction, const struct node *string)
{
    const char *value;
    AUTO_FREE struct finding *findings = NULL;
    size_t count = find_secrets(redaction, string, &value, &findings);
    struct cursor cursor = {string->start, 0};
    for (size_t i = 0; i < count; i++) {
        const char *text = redaction->outline->text;
        body_queue(redaction->body, redaction->queued, spelling_offset(text, &cursor, findings[i].start),
                   redaction->queue);
        redaction->queued = spelling_offset(text, &cursor, findings[i].end);
        AUTO_BUFFER placeholder = {0};
        filter_placeholder(redaction->filter, value, &findings[i], &placeholder);
        if (evbuffer_add(redaction->queue, placeholder.data, placeholder.length) < 0)
            abort();
    }
    redaction->count += count;
    return count;
}

static bool has_secrets(struct redaction *redaction, const struct node *string)
{
    AUTO_FREE struct finding *findings = NULL;
    return find_secrets(redaction, string, &(const char *){0}, &findings);
}

/* Those from `string` on that start before `end`. Returns the next. */
static const struct node *filter_strings(struct redaction *redaction, const struct node *string, size_t end)
{
    for (; string && string->start < end; string = next_string(redaction->outline, string + 1))
        if (was_clean(redaction, string) || !replace_secrets(redaction, string))
            note_clean(&redaction->body->clean, string);
    return string;
}

/* A second thread, which tells which of the strings from `start` on are clean. What it has not told is scanned anyway.
 */
struct scout {
    struct redaction redaction;
    size_t start;
    struct clean clean;
    atomic_bool is_recalled;
    pthread_t thread;
};

static void *scout_run(void *context)
{
    struct scout *scout = context;
    const struct outline *outline = scout->redaction.outline;
    for (const struct node *string = next_string(outline, outline->nodes); string && !scout->is_recalled;
         string = next_string(outline, string + 1))
        if (string->start >= scout->start && !has_secrets(&scout->redaction, string))
            note_clean(&scout->clean, string);
    buffer_free(&scout->redaction.scratch);
    return NULL;
}

static bool scout_start(struct scout *scout, const struct redaction *redaction)
{
    scout->redaction = (struct redaction){.outline = redaction->outline, .filter = filter_twin(redaction->filter)};
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    bool has_started = pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
                       pthread_attr_setstacksize(&attributes, SCOUT_STACK_BYTES) == 0 &&
                       pthread_create(&scout->thread, &attributes, scout_run, scout) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

/* Of a long text that is new, a scout takes the second half. */
static void filter_all(struct redaction *redaction, bool may_scout)
{
    size_t length = redaction->body->text.length, new_bytes = length - redaction->clean_end;
    const struct node *string = next_string(redaction->outline, redaction->outline->nodes);
    struct scout scout = {.start = length - new_bytes / 2};
    if (may_scout && new_bytes >= SCOUTED_BYTES && scout_start(&scout, redaction)) {
        string = filter_strings(redaction, string, scout.start);
        scout.is_recalled = true;
        pthread_join(scout.thread, NULL);
        redaction->clean = &scout.clean;
        redaction->clean_end = length;
        redaction->next_clean = 0;
    }
    filter_strings(redaction, string, length);
    redaction->clean = NULL;
    free(scout.clean.starts);
}

static bool is_binary(const char *type)
{
    return text_starts(type, "image/") || text_starts(type, "audio/") || text_starts(type, "video/") ||
           text_starts(type, "application/pdf") || text_starts(type, "application/vnd.");
}

static bool is_binary_url(const struct outline *outline, const struct node *string)
{
    char start[LONGEST_MEDIA_TYPE + 4] = "";
    for (size_t at = string->start, length = 0; at < string->end && length < LONGEST_MEDIA_TYPE;)
        length += string_step(outline->text, &at, start + length);
    if (text_starts(start, "JVBERi0")) /* %PDF- */
        return true;
    start[strcspn(start, ",")] = '\0';
    return text_starts(start, "data:") && is_binary(start + strlen("data:")) && text_ends(start, ";base64");
}

static void spare(void *context, const struct place *place, const struct node *node)
{
    const struct selector *selector = context;
    struct outline *outline = selector->outline;
    if (place->meaning == IS_BLOB) {
        AUTO_FREE char *type = outline_name(outline, select_member(selector, node, place->name), LONGEST_MEDIA_TYPE);
        node = type && is_binary(type) ? select_member(selector, node, "data") : NULL;
    }
    if (place->meaning != IS_OWN && !node_is(node, NODE_STRING))
        return;
    if (place->meaning != IS_DATA_URL || is_binary_url(outline, node))
        outline->nodes[node - outline->nodes].is_marked = true;
}

void redact_inspect(struct outline *outline, const struct grammar *grammar)
{
    struct selector selector = {outline, grammar};
    select_places(&selector, grammar->request, IS_OWN, IS_BLOB, spare, &selector);
}

bool redact_shows_placeholder(struct filter *filter, struct outline *outline, size_t length)
{
    struct redaction redaction = {.outline = outline, .filter = filter};
    bool shows = placeholder_find(outline->text, length, &(size_t){0});
    for (const struct node *string = next_string(outline, outline->nodes); string && !shows;
         string = next_string(outline, string + 1))
        shows = has_secrets(&redaction, string);
    buffer_free(&redaction.scratch);
    return shows;
}

size_t redact(struct filter *filter, struct recent *recent, struct body *body, struct outline *outline,
              bool has_spare_memory, struct evbuffer *queue)
{
    struct redaction redaction = {.outline = outline, .filter = filter, .body = body, .queue = queue};
    size_t shared;
    const struct body *earlier = recent_closest(recent, body, &shared);
    redaction.clean = earlier ? &earlier->clean : NULL;
    redaction.clean_end = shared;
    filter_all(&redaction, has_spare_memory);
    body_queue(body, redaction.queued, body->text.length, queue);
    buffer_free(&redaction.scratch);
    recent_add(recent, body, earlier && shared > earlier->text.length / 2 ? earlier : NULL);
    return redaction.count;
}
