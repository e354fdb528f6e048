/* Allocation that cannot fail: sizes are checked against limits first, so exhaustion ends the process. */
#pragma once

#include <stddef.h>

/* Returns its argument, or aborts if a library's allocation gave NULL. */
__attribute__((returns_nonnull)) void *must(void *allocated);
/* Zeroed memory. */
__attribute__((returns_nonnull, malloc)) void *allocate(size_t size);
/* Makes room for element number `count` of an array that only this function has grown, and zeroes it. */
__attribute__((returns_nonnull)) void *array_grow(void *array, size_t count, size_t element_size);
