/* Whole lines pass at once. What could still become part of a secret waits, and a little sent text stays as context. */
#include "base/memory.h"
#include "filter/scanner.h"

#include <string.h>
#include <sys/param.h>

#define LONGEST_WAIT (2 * LIMIT_MATCH_BYTES) /* covers the longest match, in base64 too */
#define LARGEST_PIECE (256 * KIB)
enum { CONTEXT_BYTES = 512 };

struct filter_stream {
    struct filter *filter;
    struct buffer text;
    size_t sent; /* the text before this offset is only context */
    size_t count;
};

struct filter_stream *filter_stream_new(struct filter *filter)
{
    struct filter_stream *stream = allocate(sizeof *stream);
    stream->filter = filter;
    return stream;
}

/* At the start of a line where there is one, since half a line may read as something else. */
static size_t context_start(const char *text, size_t cut)
{
    size_t latest = cut - MIN(cut, CONTEXT_BYTES), earliest = latest - MIN(latest, LIMIT_MATCH_BYTES);
    const char *newline = memrchr(text + earliest, '\n', latest - earliest);
    return newline ? (size_t)(newline - text) + 1 : earliest;
}

/* Passes on the text before `cut`, but no part of a secret that reaches beyond it. */
static void release(struct filter_stream *stream, size_t cut, struct buffer *filtered)
{
    if (cut <= stream->sent)
        return;
    const char *text = stream->text.data;
    AUTO_FREE struct finding *findings = NULL;
    size_t count = filter_find(stream->filter, text, stream->text.length, &findings), passed = 0;
    for (; passed < count && findings[passed].start < cut; passed++) {
        const struct finding *found = &findings[passed];
        if (found->end <= stream->sent)
            continue;
        size_t start = MAX(found->start, stream->sent);
        if (found->end > cut && cut - start < LONGEST_WAIT) {
            cut = start;
            break;
        }
        buffer_append(filtered, text + stream->sent, start - stream->sent);
        filter_placeholder(stream->filter, text, found, filtered);
        stream->sent = found->end;
        stream->count++;
    }
    cut = MAX(cut, stream->sent);
    buffer_append(filtered, text + stream->sent, cut - stream->sent);
    size_t dropped = context_start(text, cut);
    for (size_t i = 0; i < passed; i++)
        if (findings[i].start < dropped)
            dropped = MAX(dropped, findings[i].end);
    buffer_consume(&stream->text, dropped);
    stream->sent = cut - dropped;
}

static size_t last_line_start(const struct filter_stream *stream)
{
    const char *newline = memrchr(stream->text.data, '\n', stream->text.length);
    return newline ? (size_t)(newline - stream->text.data) + 1 : 0;
}

/* Moves `cut` back to the header of a private key whose body may go on. */
static size_t before_open_key(const struct filter_stream *stream, size_t cut)
{
    static const char *const headers[] = {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "Private-Lines:"};
    const char *text = stream->text.data, *end = text + stream->text.length;
    for (size_t i = 0; i < COUNT(headers); i++) {
        const char *at = end - MIN(stream->text.length, LIMIT_MATCH_BYTES);
        while ((at = memmem(at, (size_t)(end - at), headers[i], strlen(headers[i])))) {
            at += strlen(headers[i]);
            struct key_body body = private_key_body(text, stream->text.length, (size_t)(at - text));
            cut = body.is_open ? MIN(cut, (size_t)(at - text)) : cut;
            at = text + body.end;
        }
    }
    return cut;
}

static void push_piece(struct filter_stream *stream, const char *data, size_t length, struct buffer *filtered)
{
    buffer_append(&stream->text, data, length);
    size_t total = stream->text.length;
    bool is_full = total - stream->sent > 3 * LONGEST_WAIT;
    if (!is_full && !memchr(data, '\n', length))
        return;
    size_t cut = last_line_start(stream);
    while (total - cut < LONGEST_WAIT && base64_line_before(stream->text.data, cut, &cut)) {
    }
    cut = before_open_key(stream, cut);
    release(stream, is_full ? MAX(cut, total - LONGEST_WAIT) : cut, filtered);
}

void filter_stream_push(struct filter_stream *stream, const char *data, size_t length, struct buffer *filtered)
{
    for (size_t at = 0; at < length; at += LARGEST_PIECE)
        push_piece(stream, data + at, MIN(length - at, LARGEST_PIECE), filtered);
}

void filter_stream_pause(struct filter_stream *stream, struct buffer *filtered)
{
    const char *text = stream->text.data;
    size_t total = stream->text.length;
    if (total == stream->sent)
        return;
    size_t line = MAX(last_line_start(stream), total - MIN(total, LIMIT_MATCH_BYTES));
    size_t cut = line < total ? line + unfinished_start(stream->filter, text + line, total - line) : total;
    release(stream, before_open_key(stream, cut), filtered);
}

void filter_stream_finish(struct filter_stream *stream, struct buffer *filtered)
{
    release(stream, stream->text.length, filtered);
    buffer_free(&stream->text);
    stream->sent = 0;
}

size_t filter_stream_count(const struct filter_stream *stream)
{
    return stream->count;
}

void filter_stream_free(struct filter_stream *stream)
{
    if (stream)
        buffer_free(&stream->text);
    free(stream);
}
