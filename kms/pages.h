/*
 * Where a secret rests: memfd_secret pages, which the kernel itself does not map, or else locked, guarded memory.
 *
 * While it is read, imported or sealed it passes through ordinary memory, which is wiped afterwards.
 */
#pragma once

#include "base/secret.h"

/* A zeroed one holds nothing. */
struct pages {
    unsigned char *bytes;
    size_t length;
    struct secret *fallback; /* owns `bytes` if memfd_secret was refused */
};

/* Replaces what the pages held. `length` is at least 1. Says so, once, if it has to fall back. */
void pages_set(struct pages *pages, const void *data, size_t length);
void pages_free(struct pages *pages);
/* "memfd_secret" or "locked". */
const char *pages_kind(const struct pages *pages);

#define AUTO_PAGES CLEANUP(pages_free) struct pages
