#include "llm/redact.h"

#include "base/memory.h"
#include "base/text.h"
#include "llm/select.h"

#include <string.h>

enum { LONGEST_MEDIA_TYPE = 128 };

struct redaction {
    struct outline *outline;
    struct filter *filter;
    struct body *body;
    struct evbuffer *queue;
    size_t queued, count;
    struct buffer scratch;
    const struct body *earlier; /* its first `shared` bytes are the same */
    size_t shared, next_clean;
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
    const struct body *earlier = redaction->earlier;
    if (string->end >= redaction->shared)
        return false;
    while (redaction->next_clean < earlier->clean_count && earlier->clean[redaction->next_clean] < string->start)
        redaction->next_clean++;
    return redaction->next_clean < earlier->clean_count && earlier->clean[redaction->next_clean] == string->start;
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

static void filter_string(struct redaction *redaction, const struct node *string)
{
    struct body *body = redaction->body;
    if (!was_clean(redaction, string) && replace_secrets(redaction, string))
        return;
    body->clean = array_grow(body->clean, body->clean_count, sizeof *body->clean);
    body->clean[body->clean_count++] = string->start;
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
    const struct node *end = outline->nodes + outline->count;
    for (const struct node *node = outline->nodes; node < end && !shows; node += node->is_marked ? node->size : 1) {
        AUTO_FREE struct finding *findings = NULL;
        shows = node->type == NODE_STRING && !node->is_marked &&
                find_secrets(&redaction, node, &(const char *){0}, &findings);
    }
    buffer_free(&redaction.scratch);
    return shows;
}

size_t redact(struct filter *filter, struct recent *recent, struct body *body, struct outline *outline,
              struct evbuffer *queue)
{
    struct redaction redaction = {.outline = outline, .filter = filter, .body = body, .queue = queue};
    redaction.earlier = recent_closest(recent, body, &redaction.shared);
    const struct node *end = outline->nodes + outline->count;
    for (const struct node *node = outline->nodes; node < end; node += node->is_marked ? node->size : 1)
        if (node->type == NODE_STRING && !node->is_marked)
            filter_string(&redaction, node);
    body_queue(body, redaction.queued, body->text.length, queue);
    buffer_free(&redaction.scratch);
    bool continues = redaction.earlier && redaction.shared > redaction.earlier->text.length / 2;
    recent_add(recent, body, continues ? redaction.earlier : NULL);
    return redaction.count;
}
