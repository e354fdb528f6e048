#include "llm/redact.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum { LONGEST_MEDIA_TYPE = 64 };

struct redaction {
    struct outline *outline;
    struct filter *filter; /* NULL when only inspecting */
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

/* The value is scanned, not its spelling, so that a secret has the same placeholder here as in a command's output. */
static size_t replace_secrets(struct redaction *redaction, const struct node *string)
{
    size_t length;
    const char *value = outline_string(redaction->outline, string, &redaction->scratch, &length);
    AUTO_FREE struct finding *findings = NULL;
    size_t count = filter_find(redaction->filter, value, length, &findings);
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

static void visit_string(struct redaction *redaction, const struct node *string)
{
    struct body *body = redaction->body;
    if (!redaction->filter || (!was_clean(redaction, string) && replace_secrets(redaction, string)))
        return;
    body->clean = array_grow(body->clean, body->clean_count, sizeof *body->clean);
    body->clean[body->clean_count++] = string->start;
}

/* A second "type" is noted only where one of the two would make a difference. */
static bool has_type(struct outline *outline, const struct node *object, const char *type)
{
    return outline_has(outline, object, "type", type) && outline_member(outline, object, "type");
}

/* The member that is opaque to a reader, and would be broken by a change. */
static const struct node *opaque_member(struct outline *outline, const struct node *object)
{
    if (has_type(outline, object, "thinking"))
        return outline_member(outline, object, "signature");
    if (has_type(outline, object, "redacted_thinking"))
        return outline_member(outline, object, "data");
    if (!has_type(outline, object, "base64"))
        return NULL;
    AUTO_FREE char *type = outline_name(outline, outline_member(outline, object, "media_type"), LONGEST_MEDIA_TYPE);
    bool is_binary = type && (text_starts(type, "image/") || text_equal(type, "application/pdf"));
    return is_binary ? outline_member(outline, object, "data") : NULL;
}

static void visit(struct redaction *redaction, const struct node *node) /* NOLINT(misc-no-recursion) */
{
    if (node->type == NODE_STRING)
        return visit_string(redaction, node);
    const struct node *opaque = opaque_member(redaction->outline, node);
    EACH_CHILD (child, node)
        if (child != opaque || child->type != NODE_STRING)
            visit(redaction, child);
}

/* The model's own turns stay as they are: its signatures cover them, and it has seen whatever they hold. */
static void visit_request(struct redaction *redaction)
{
    struct outline *outline = redaction->outline;
    const struct node *root = outline->nodes, *messages = outline_member(outline, root, "messages");
    EACH_CHILD (child, root) {
        if (child != messages || child->type != NODE_ARRAY) {
            visit(redaction, child);
            continue;
        }
        EACH_CHILD (message, child)
            if (!outline_equals(outline, outline_member(outline, message, "role"), "assistant"))
                visit(redaction, message);
    }
}

void redact_inspect(struct outline *outline)
{
    visit_request(&(struct redaction){.outline = outline});
}

size_t redact(struct filter *filter, struct recent *recent, struct body *body, struct outline *outline,
              struct evbuffer *queue)
{
    struct redaction redaction = {.outline = outline, .filter = filter, .body = body, .queue = queue};
    redaction.earlier = recent_closest(recent, body, &redaction.shared);
    visit_request(&redaction);
    body_queue(body, redaction.queued, body->text.length, queue);
    buffer_free(&redaction.scratch);
    bool continues = redaction.earlier && redaction.shared > redaction.earlier->text.length / 2;
    recent_add(recent, body, continues ? redaction.earlier : NULL);
    return redaction.count;
}
