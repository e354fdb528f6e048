/* Data files compiled into a program with meson's `embed.process('page.html')`. */
#pragma once

#include <stddef.h>

/* EMBEDDED(page_html) declares embedded_page_html, NUL-terminated and 64-byte aligned, and its size. */
#define EMBEDDED(name)                                                                                                 \
    extern const char embedded_##name[];                                                                               \
    extern const size_t embedded_##name##_size
