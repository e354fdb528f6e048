/* The frames of a shell connection, the invocation in them, and the command's text for the audit log. */
#include "base/memory.h"
#include "bash/server/admission.h"
#include "shell/queue.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool property)
{
    if (!property)
        abort();
}

static void check_invocation(const char *data, size_t size)
{
    AUTO_INVOCATION first = {0};
    AUTO_INVOCATION second = {0};
    AUTO_BUFFER encoded = {0};
    AUTO_BUFFER again = {0};
    struct error error;
    if (!invocation_decode(data, size, &first, &error))
        return;
    invocation_encode(&first, &encoded);
    require(invocation_decode(encoded.data, encoded.length, &second, &error));
    invocation_encode(&second, &again);
    require(encoded.length == again.length && memcmp(encoded.data, again.data, again.length) == 0);

    AUTO_FREE char *text = command_text(&first);
    size_t preamble_length;
    AUTO_FREE char *inner = command_unwrap(text, &preamble_length);
    require(!inner || preamble_length + strlen(inner) < strlen(text));
}

/* Returns how many bytes were whole frames, which pass on unchanged. */
static size_t check_frames(const uint8_t *data, size_t size, size_t piece, bool from_client)
{
    struct evbuffer *input = must(evbuffer_new()), *output = must(evbuffer_new());
    struct frame_reader reader = {.payload = must(evbuffer_new())};
    enum frame_progress progress = FRAME_INCOMPLETE;
    for (size_t at = 0; at < size && progress != FRAME_MALFORMED; at += piece) {
        evbuffer_add(input, data + at, size - at < piece ? size - at : piece);
        while ((progress = frame_read(&reader, input, from_client)) == FRAME_COMPLETE) {
            require(evbuffer_get_length(reader.payload) == reader.frame.length);
            if (reader.frame.type == FRAME_START)
                check_invocation((const char *)evbuffer_pullup(reader.payload, -1), reader.frame.length);
            frame_pass(&reader, output);
        }
    }
    size_t passed = evbuffer_get_length(output);
    require(passed <= size && (!passed || memcmp(evbuffer_pullup(output, -1), data, passed) == 0));
    evbuffer_free(input);
    evbuffer_free(output);
    evbuffer_free(reader.payload);
    return passed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_invocation((const char *)data, size);
    for (int from_client = 0; from_client <= 1; from_client++)
        require(check_frames(data, size, 3, from_client) == check_frames(data, size, size, from_client));
    return 0;
}
