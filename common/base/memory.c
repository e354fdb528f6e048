#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must(void *allocated)
{
    if (!allocated) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *allocate(size_t size)
{
    return must(calloc(1, size ? size : 1));
}

void *array_grow(void *array, size_t count, size_t element_size)
{
    /* The capacity is the next power of two, so it needs no field of its own. */
    if ((count & (count - 1)) == 0)
        array = must(reallocarray(array, count ? count * 2 : 1, element_size));
    memset((char *)array + count * element_size, 0, element_size);
    return array;
}
