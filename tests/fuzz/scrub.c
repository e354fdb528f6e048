/* The first line is the secret and the rest a reply. However that is cut, its length stays and the secret is gone. */
#include "net/scrub.h"

#include "base/text.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *reply = memchr(text, '\n', size);
    size_t secret_size = reply ? (size_t)(reply - text) : 0, reply_size = size - secret_size, length;
    if (!secret_size || text_has_control(text, secret_size) || memchr(text, '*', secret_size))
        return 0;
    AUTO_SECRET *secret = secret_copy(text, secret_size);
    struct scrub *scrub = scrub_new();
    scrub_add(scrub, secret);
    AUTO_BUFFER passed = {0};
    for (size_t at = 0, step = 1 + size % 17; at < reply_size; at += step) {
        const char *ready = scrub_push(scrub, reply + at, step < reply_size - at ? step : reply_size - at, &length);
        buffer_append(&passed, ready, length);
    }
    const char *rest = scrub_finish(scrub, &length);
    buffer_append(&passed, rest, length);
    require(passed.length == reply_size && !memmem(passed.data, passed.length, text, secret_size));
    for (size_t i = 0; i < reply_size; i++)
        require(passed.data[i] == reply[i] || passed.data[i] == '*');
    scrub_free(scrub);
    return 0;
}
