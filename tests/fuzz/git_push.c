/* Each ref of a push is one line, and a push that was read stays the same whatever follows it. */
#include "base/text.h"
#include "net/effect.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_LIST whole = {0};
    AUTO_LIST half = {0};
    enum push_reading reading = effect_read_push((const char *)data, size, &whole);
    enum push_reading early = effect_read_push((const char *)data, size / 2, &half);
    if (early != PUSH_INCOMPLETE && (early != reading || half.count != whole.count))
        abort();
    for (size_t i = 0; i < whole.count; i++)
        if (text_has_control(whole.items[i], strlen(whole.items[i])))
            abort();
    return 0;
}
