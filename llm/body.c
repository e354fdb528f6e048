#include "llm/body.h"

#include "base/bounds.h"
#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define LIMIT_RECENT_BYTES (12 * MIB)
#define COMPARED_AT_ONCE KIB
#define LARGE_BODY_BYTES (4 * MIB) /* from here on, malloc maps fresh pages each time */

struct body *body_new(void)
{
    struct body *body = allocate(sizeof *body);
    body->text.limit = LIMIT_MODEL_REQUEST_BYTES;
    return body_hold(body);
}

bool body_make_room(struct body *body, size_t size)
{
    struct buffer *text = &body->text;
    size_t former = text->capacity;
    if (!buffer_reserve(text, size - text->length))
        return false;
    /* A fault for each small page would cost as much as deciphering it. */
    size_t before = (uintptr_t)text->data % (size_t)getpagesize();
    if (text->capacity > former && text->capacity >= LARGE_BODY_BYTES)
        madvise(text->data - before, before + text->capacity, MADV_HUGEPAGE);
    return true;
}

struct body *body_hold(struct body *body)
{
    body->holders++;
    return body;
}

void body_release(struct body *body)
{
    if (!body || --body->holders)
        return;
    buffer_free(&body->text);
    free(body->clean.starts);
    free(body);
}

static void on_sent(const void *data, size_t length, void *body)
{
    (void)data, (void)length;
    body_release(body);
}

void body_queue(struct body *body, size_t start, size_t end, struct evbuffer *queue)
{
    if (end > start &&
        evbuffer_add_reference(queue, body->text.data + start, end - start, on_sent, body_hold(body)) < 0)
        abort();
}

static size_t shared_start(const struct buffer *left, const struct buffer *right)
{
    size_t at = 0, length = MIN(left->length, right->length);
    while (length - at >= COMPARED_AT_ONCE && memcmp(left->data + at, right->data + at, COMPARED_AT_ONCE) == 0)
        at += COMPARED_AT_ONCE;
    while (at < length && left->data[at] == right->data[at])
        at++;
    return at;
}

const struct body *recent_closest(const struct recent *recent, const struct body *body, size_t *shared)
{
    const struct body *closest = NULL;
    *shared = 0;
    for (size_t i = 0; i < RECENT_BODIES && recent->bodies[i]; i++) {
        size_t length = shared_start(&recent->bodies[i]->text, &body->text);
        if (length > *shared) {
            *shared = length;
            closest = recent->bodies[i];
        }
    }
    return closest;
}

void recent_add(struct recent *recent, struct body *body, const struct body *superseded)
{
    if (body->text.length > LIMIT_RECENT_BYTES)
        return;
    struct recent kept = {{body_hold(body)}};
    size_t count = 1, bytes = body->text.length;
    for (size_t i = 0; i < RECENT_BODIES && recent->bodies[i]; i++) {
        struct body *older = recent->bodies[i];
        if (older == superseded || count == RECENT_BODIES || bytes + older->text.length > LIMIT_RECENT_BYTES) {
            body_release(older);
            continue;
        }
        bytes += older->text.length;
        kept.bodies[count++] = older;
    }
    *recent = kept;
}

void recent_clear(struct recent *recent)
{
    for (size_t i = 0; i < RECENT_BODIES; i++)
        body_release(TAKE(recent->bodies[i]));
}
