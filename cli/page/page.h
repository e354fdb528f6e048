/* Output in which untrusted text stays text: self-contained HTML pages, terminal lines and JSON. */
#pragma once

#include "json/document.h"

#include <stdio.h>

/* All compiled in. Nothing from a manifest or a log is ever part of the markup or the scripts. */
struct page {
    const char *title, *body;
    const char *scripts[2]; /* the second is optional */
};

/*
 * Writes the page to the file `out`, or without one to standard output, and returns the exit status. Its scripts find
 * `data` under that name. It refuses to replace `input`, the file that the page is about.
 */
int page_write(const struct page *page, const json_t *data, const char *out, const char *input);

/* One line, with controls and direction overrides written as escapes. */
PRINTF_LIKE(2) void print_line(FILE *output, const char *format, ...);
/* Indented JSON on standard output, with everything but ASCII escaped. */
void json_print_ascii(const json_t *value);
