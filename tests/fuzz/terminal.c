/* The input as a terminal's keys, and as an app's output, after which the panel must still begin from rest. */
#include "launcher/panel/keys.h"
#include "launcher/panel/modes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct key key;
    for (size_t used = 0, length; (length = key_read(text + used, size - used, &key)); used += length)
        if (length > size - used)
            abort();
    struct modes app = {0};
    modes_follow(&app, text, size);
    struct modes terminal = app;
    AUTO_BUFFER output = {0};
    modes_leave_app(&app, &output);
    modes_follow(&terminal, output.data, output.length);
    if (!modes_are_at_rest(&terminal) || !modes_use_second_screen(&terminal))
        abort();
    modes_return_to_app(&app, &output);
    modes_reset(&app, &output);
    return 0;
}
