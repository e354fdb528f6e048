#include "llm/meter.h"

#include "base/bounds.h"
#include "json/outline.h"

#include <string.h>
#include <sys/param.h>

#define LIMIT_EVENT_BYTES MIB /* a longer line of a stream is relayed, but not read */
#define LIMIT_REPLY_BYTES (64 * MIB)
#define LARGEST_COUNT 1e12
enum { BYTES_PER_TOKEN = 4 };

/* Counts are running totals, and a later event may leave some out. */
static void raise_count(struct outline *outline, const struct node *usage, const char *key, uint64_t *count)
{
    double value = outline_number(outline, outline_member(outline, usage, key));
    if (value > (double)*count)
        *count = (uint64_t)MIN(value, LARGEST_COUNT);
}

static void read_usage(struct meter *meter, struct outline *outline, const struct node *holder)
{
    const struct node *usage = outline_member(outline, holder, "usage");
    meter->has_usage |= node_is(usage, NODE_OBJECT);
    raise_count(outline, usage, "input_tokens", &meter->usage.input);
    raise_count(outline, usage, "cache_creation_input_tokens", &meter->usage.cache_written);
    raise_count(outline, usage, "cache_read_input_tokens", &meter->usage.cache_read);
    raise_count(outline, usage, "output_tokens", &meter->usage.output);
}

static void read_json(struct meter *meter, const char *text, size_t length)
{
    AUTO_OUTLINE outline = {0};
    struct error ignored;
    if (!outline_parse(&outline, text, length, &ignored))
        return;
    const struct node *root = outline.nodes, *type = outline_member(&outline, root, "type");
    read_usage(meter, &outline, root);
    read_usage(meter, &outline, outline_member(&outline, root, "message"));
    const struct node *delta = outline_member(&outline, root, "delta");
    if (node_is(delta, NODE_OBJECT) && outline_equals(&outline, type, "content_block_delta")) {
        EACH_KEY (key, delta)
            if (!outline_equals(&outline, key, "type"))
                meter->streamed_tokens += (key[1].end - key[1].start + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN;
    }
    meter->is_whole |=
        !meter->is_stream || outline_equals(&outline, type, "message_stop") || outline_equals(&outline, type, "error");
}

static void end_line(struct meter *meter)
{
    struct buffer *line = &meter->pending;
    if (!meter->is_skipping && line->length > strlen("data:") && memcmp(line->data, "data:", strlen("data:")) == 0)
        read_json(meter, line->data + strlen("data:"), line->length - strlen("data:"));
    buffer_free(line);
    meter->is_skipping = false;
}

static void keep(struct meter *meter, const char *data, size_t length)
{
    meter->is_skipping |= meter->pending.length + length > (meter->is_stream ? LIMIT_EVENT_BYTES : LIMIT_REPLY_BYTES);
    if (!meter->is_skipping)
        buffer_append(&meter->pending, data, length);
}

void meter_read(struct meter *meter, const char *data, size_t length)
{
    const char *end = data + length, *newline;
    for (; meter->is_stream && (newline = memchr(data, '\n', (size_t)(end - data))); data = newline + 1) {
        keep(meter, data, (size_t)(newline - data));
        end_line(meter);
    }
    if (data < end)
        keep(meter, data, (size_t)(end - data));
}

void meter_finish(struct meter *meter)
{
    if (meter->is_stream)
        end_line(meter);
    else if (meter->is_skipping)
        meter->is_whole = true;
    else
        read_json(meter, buffer_text(&meter->pending), meter->pending.length);
}

void meter_free(struct meter *meter)
{
    buffer_free(&meter->pending);
}

uint64_t usage_total(const struct usage *usage)
{
    return usage->input + usage->cache_written + usage->cache_read + usage->output;
}
