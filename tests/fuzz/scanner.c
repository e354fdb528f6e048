/* The secret scanner, whole and as a stream. */
#include "tests/support/llm_properties.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_filter((const char *)data, size, 1 + size % 61);
    return 0;
}
