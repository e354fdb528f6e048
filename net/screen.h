/*
 * Checks on a request's URL and headers that its host row does not make. They only decide.
 *
 * Secrets are also looked for inside percent escapes and Basic credentials.
 */
#pragma once

#include "filter/filter.h"
#include "http/headers.h"
#include "manifest/url.h"

/* Whether a Host header or TLS name, with or without a port, names the URL's host. */
bool screen_names_agree(const char *authority, const struct url *url);
/* The name of a header that asks the server for another host, or for a method or path that `row` narrows; or NULL. */
/* With `is_exact` the person judges the method and the path, so those count as checked too. */
const char *screen_steering(const struct headers *headers, const struct host_row *row, bool is_exact);
/* The kind of a recognised secret in the text, as it is or percent-decoded; or NULL. */
const char *screen_text(struct filter *filter, const char *text);
/* The same for headers, and inside Basic credentials. *name is set to the header's. */
const char *screen_headers(struct filter *filter, const struct headers *headers, const char **name);
/* The "user:password" of a Basic credential, which the caller frees; or NULL. Accepts NULL. */
char *basic_decode(const char *value);
