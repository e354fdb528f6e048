/* The gateway's reading of a reply. */
#include "tests/support/llm_properties.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_reply((const char *)data, size, 1 + size % 61);
    return 0;
}
