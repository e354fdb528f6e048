#include "shell/queue.h"

#include "base/text.h"

#include <string.h>

enum frame_progress frame_read(struct frame_reader *reader, struct evbuffer *input, bool from_client)
{
    if (!reader->missing) {
        unsigned char head[FRAME_HEAD_BYTES];
        evbuffer_drain(reader->payload, SIZE_MAX);
        if (evbuffer_copyout(input, head, sizeof head) < (ssize_t)sizeof head)
            return FRAME_INCOMPLETE;
        if (!frame_get_head(head, from_client, &reader->frame))
            return FRAME_MALFORMED;
        evbuffer_drain(input, sizeof head);
        reader->missing = reader->frame.length;
    }
    int moved = evbuffer_remove_buffer(input, reader->payload, reader->missing);
    reader->missing -= moved > 0 ? (size_t)moved : 0;
    return reader->missing ? FRAME_INCOMPLETE : FRAME_COMPLETE;
}

static void add_head(struct evbuffer *output, enum frame_type type, size_t length)
{
    unsigned char head[FRAME_HEAD_BYTES];
    frame_put_head(head, type, length);
    if (evbuffer_add(output, head, sizeof head) < 0)
        abort();
}

void frame_pass(struct frame_reader *reader, struct evbuffer *output)
{
    size_t held = evbuffer_get_length(reader->payload);
    bool is_first_part = held + reader->missing == reader->frame.length && (held || !reader->missing);
    if (is_first_part)
        add_head(output, reader->frame.type, reader->frame.length);
    evbuffer_add_buffer(output, reader->payload);
}

void frame_add(struct evbuffer *output, enum frame_type type, const void *payload, size_t length)
{
    add_head(output, type, length);
    if (length && evbuffer_add(output, payload, length) < 0)
        abort();
}

void frame_add_number(struct evbuffer *output, enum frame_type type, uint32_t number)
{
    unsigned char payload[FRAME_NUMBER_BYTES];
    frame_put_number(payload, number);
    frame_add(output, type, payload, sizeof payload);
}

void frame_add_output(struct evbuffer *output, enum frame_type type, const char *data, size_t length)
{
    for (size_t done = 0; done < length; done += LIMIT_FRAME_BYTES)
        frame_add(output, type, data + done, length - done < LIMIT_FRAME_BYTES ? length - done : LIMIT_FRAME_BYTES);
}

void frame_add_notice(struct evbuffer *output, const char *message)
{
    AUTO_FREE char *shown = text_printable(message, strlen(message));
    AUTO_FREE char *line = text_format("sharness-bash: %s\n", shown);
    frame_add_output(output, FRAME_STDERR, line, strlen(line));
}
