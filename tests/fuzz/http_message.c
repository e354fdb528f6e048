/* How a message is cut into reads must not change what it means, and what is accepted has one unambiguous length. */
#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/message.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Returns how many bytes the message took, or -1 if it is malformed. */
static ssize_t read_in_steps(struct message *message, bool is_request, const uint8_t *data, size_t size, size_t step)
{
    struct evbuffer *input = must(evbuffer_new());
    message_begin(message, is_request);
    const char *problem = NULL;
    size_t fed = 0;
    while (fed < size && !problem && !message->is_complete) {
        size_t length = size - fed < step ? size - fed : step;
        evbuffer_add(input, data + fed, length);
        fed += length;
        problem = message_parse(message, input);
    }
    fed -= evbuffer_get_length(input);
    evbuffer_free(input);
    return problem ? -1 : (ssize_t)fed;
}

static void check_accepted(const struct message *message, bool is_request)
{
    const struct headers *headers = &message->headers;
    require(headers->count <= LIMIT_HEADER_COUNT && message->target.length <= LIMIT_HEADER_BYTES);
    require(!text_has_control(buffer_text(&message->target), message->target.length));
    for (size_t i = 0; i < headers->count; i++)
        require(header_is_valid(headers->items[i].name, headers->items[i].value));
    require(headers_count(headers, "content-length") + headers_count(headers, "transfer-encoding") <= 1);
    if (is_request && message->is_complete && message->length != LENGTH_UNKNOWN)
        require(evbuffer_get_length(message->body) == (size_t)message->length);
}

static void check_same(struct message *left, struct message *right)
{
    size_t length = evbuffer_get_length(left->body);
    require(left->is_complete == right->is_complete && left->length == right->length);
    require(text_equal(buffer_text(&left->target), buffer_text(&right->target)));
    require(left->headers.count == right->headers.count && length == evbuffer_get_length(right->body));
    for (size_t i = 0; i < left->headers.count; i++)
        require(text_equal(left->headers.items[i].name, right->headers.items[i].name) &&
                text_equal(left->headers.items[i].value, right->headers.items[i].value));
    require(!length || memcmp(evbuffer_pullup(left->body, -1), evbuffer_pullup(right->body, -1), length) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool is_request = size < 5 || memcmp(data, "HTTP/", 5) != 0;
    CLEANUP(message_free) struct message whole = {0};
    CLEANUP(message_free) struct message pieces = {0};
    ssize_t taken = read_in_steps(&whole, is_request, data, size, SIZE_MAX);
    require(taken == read_in_steps(&pieces, is_request, data, size, 1 + size % 7));
    if (taken >= 0 && whole.has_head) {
        check_accepted(&whole, is_request);
        check_same(&whole, &pieces);
    }
    return 0;
}
