#include "cli/audit/collected.h"

#include "base/memory.h"
#include "base/text.h"
#include "role/signed_line.h"

#include <ctype.h>
#include <string.h>

#define LIMIT_INPUT_LINE_BYTES (2 * LIMIT_SIGNED_LINE_BYTES)
#define LIMIT_MESSAGE_BYTES (8 * KIB) /* of a role's standard error, where it lands within a line */
enum { LIMIT_OPEN_LINES = 32, LIMIT_PIECES = 256, LIMIT_BRACES = 16 };

/* A line of which only the first pieces have come. */
struct open_line {
    char *writer; /* the end of its prefix, which the later pieces have too; NULL in a free slot */
    size_t prefix_length, at, pieces;
    struct buffer text;
};

struct reader {
    collected_visitor *visit;
    void *context;
    struct collected_rest *rest;
    size_t at;
    struct open_line open[LIMIT_OPEN_LINES];
};

/* The length of `shape` if the text begins so, else 0. A '0' in it stands for any digit. */
static size_t match(const char *at, const char *end, const char *shape)
{
    size_t same = 0;
    while (shape[same] && at + same < end &&
           (shape[same] == '0' ? isdigit((unsigned char)at[same]) : at[same] == shape[same]))
        same++;
    return shape[same] ? 0 : same;
}

/* A quote in a JSON string is escaped, so no text within a line can look like this. */
static const char *find_beginning(const char *at, const char *end)
{
    for (; (at = memchr(at, '{', (size_t)(end - at))); at++)
        if (match(at, end, "{\"time\":\"0000-00-00T00:00:00.000Z\",\"role\":\""))
            return at;
    return end;
}

/* Of an RFC 3339 time and the space after it, or 0. */
static size_t stamp_length(const char *text, const char *end)
{
    const char *at = text + match(text, end, "0000-00-00T00:00:00");
    if (at == text)
        return 0;
    at += match(at, end, ".");
    while (match(at, end, "0"))
        at++;
    size_t zone = match(at, end, "Z ") + match(at, end, "+00:00 ") + match(at, end, "-00:00 ");
    return zone ? (size_t)(at - text) + zone : 0;
}

/* With --timestamps, a container engine puts one before each piece that it read, also within a line. */
static size_t remove_stamps(char *text, size_t length)
{
    const char *end = text + length, *brace = memchr(text, '{', length);
    size_t kept = 0;
    for (const char *at = text; at < end;) {
        if (at == brace && kept == (size_t)(at - text))
            return length; /* the prefix has none */
        size_t stamp = stamp_length(at, end);
        at += stamp;
        if (!stamp)
            text[kept++] = *at++;
    }
    return kept;
}

/* An engine puts a line of standard error between two such pieces. Returns where one begins, or `end`. */
static const char *find_message(const char *text, const char *end)
{
    if (end - text >= 2 && match(end - 2, end, "\"}"))
        return end;
    for (const char *at = end; at-- > text && (size_t)(end - at) <= LIMIT_MESSAGE_BYTES;) {
        const char *name = at + match(at, end, "sharness.");
        if (name == at || (at > text && at[-1] == ' '))
            continue;
        while (name < end && islower((unsigned char)*name))
            name++;
        if (match(name, end, ": "))
            return at;
    }
    return end;
}

/* The last two words of a prefix name the process or the container. Those before may hold a time. */
static char *writer_of(const char *prefix, const char *end)
{
    const char *at = end;
    for (int words = 0; words < 2; words++) {
        while (at > prefix && at[-1] == ' ')
            at--;
        while (at > prefix && at[-1] != ' ')
            at--;
    }
    return text_slice(at, (size_t)(end - at));
}

/* False unless the text is an object with a role and an event. */
static bool offer(struct reader *reader, size_t at, const char *text, size_t length)
{
    if (!length || text[length - 1] != '}')
        return false;
    AUTO(json_t) *object = json_loadb(text, length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    bool repeats_member = !object;
    if (!object)
        object = json_loadb(text, length, JSON_ALLOW_NUL, NULL);
    if (!json_object_get(object, "role") || !json_object_get(object, "event"))
        return false;
    reader->visit(&(struct collected_line){at, text, length, object, repeats_member}, reader->context);
    return true;
}

/* The same for objects with other text around them, which a person or a script could take for a role's lines. */
static bool offer_within(struct reader *reader, const char *text, const char *end)
{
    bool has_one = false;
    for (int tries = 0; tries < LIMIT_BRACES && (text = memchr(text, '{', (size_t)(end - text))); tries++) {
        json_error_t read;
        AUTO(json_t) *object = json_loadb(text, (size_t)(end - text), JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &read);
        has_one |= object && offer(reader, reader->at, text, (size_t)read.position);
        text += object ? read.position : 1;
    }
    return has_one;
}

static void release(struct open_line *line)
{
    free(TAKE(line->writer));
    buffer_free(&line->text);
}

static void abandon(struct reader *reader, struct open_line *line)
{
    if (line->writer && (!reader->rest->torn++ || line->at < reader->rest->torn_at))
        reader->rest->torn_at = line->at;
    release(line);
}

/* That writer's, or else a free one, or else the oldest. */
static struct open_line *find_slot(struct reader *reader, const char *writer)
{
    struct open_line *best = reader->open;
    for (struct open_line *line = reader->open; line < reader->open + LIMIT_OPEN_LINES; line++) {
        if (text_equal(line->writer, writer))
            return line;
        if (best->writer && (!line->writer || line->at < best->at))
            best = line;
    }
    return best;
}

static void begin(struct reader *reader, const char *prefix, const char *text, const char *end)
{
    char *writer = writer_of(prefix, text);
    struct open_line *line = find_slot(reader, writer);
    abandon(reader, line);
    *line = (struct open_line){writer, (size_t)(text - prefix), reader->at, 1, {.limit = LIMIT_SIGNED_LINE_BYTES}};
    buffer_append(&line->text, text, (size_t)(end - text));
}

static bool has_prefix_of(const struct open_line *line, const char *text, const char *end)
{
    size_t length = line->writer ? strlen(line->writer) : 0;
    return line->writer && (size_t)(end - text) > line->prefix_length &&
           memcmp(text + line->prefix_length - length, line->writer, length) == 0;
}

/* False if it holds no piece of that line. */
static bool extend(struct reader *reader, struct open_line *line, const char *piece, const char *end)
{
    size_t length = (size_t)(find_message(piece, end) - piece);
    if (!length || (line->text.length >= SIGNED_LINE_PLAIN_BYTES && memchr(piece, ' ', length)))
        return false;
    if (++line->pieces > LIMIT_PIECES || !buffer_append(&line->text, piece, length))
        abandon(reader, line);
    else if (offer(reader, line->at, line->text.data, line->text.length))
        release(line);
    return true;
}

static void read_without_beginning(struct reader *reader, const char *text, const char *end)
{
    if (offer_within(reader, text, end))
        return;
    for (struct open_line *line = reader->open; line < reader->open + LIMIT_OPEN_LINES; line++)
        if (has_prefix_of(line, text, end) && extend(reader, line, text + line->prefix_length, end))
            return;
    reader->rest->other++;
}

static void read_one(struct reader *reader, const char *text, const char *end)
{
    const char *start = find_beginning(text, end);
    if (start == end)
        return read_without_beginning(reader, text, end);
    offer_within(reader, text, start);
    /* In a file, the first line of a run follows the torn end of the run before at once. */
    for (const char *prefix = text, *next; start < end; prefix = start = next) {
        next = find_beginning(start + 1, end);
        const char *stop = find_message(start, next);
        if (!offer(reader, reader->at, start, (size_t)(stop - start)) && !offer_within(reader, start, stop))
            begin(reader, prefix, start, stop);
    }
}

bool collected_read(FILE *input, collected_visitor *visit, void *context, struct collected_rest *rest)
{
    *rest = (struct collected_rest){0};
    struct reader reader = {visit, context, rest};
    AUTO_FREE char *text = allocate(LIMIT_INPUT_LINE_BYTES);
    for (int byte = 0; byte != EOF;) {
        size_t length = 0;
        while ((byte = getc_unlocked(input)) != EOF && byte != '\n')
            if (length < LIMIT_INPUT_LINE_BYTES)
                text[length++] = (char)byte;
        length -= length && text[length - 1] == '\r'; /* from a container with a terminal */
        reader.at++;
        if (length)
            read_one(&reader, text, text + remove_stamps(text, length));
    }
    for (size_t i = 0; i < LIMIT_OPEN_LINES; i++)
        abandon(&reader, &reader.open[i]);
    return !ferror(input);
}
