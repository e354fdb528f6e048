/*
 * The one writer of YAML and of systemd's units. It fills templates, which are compiled in, from a JSON object.
 *
 *   {{key}}              a string, escaped, or an integer; looked up from the innermost section outwards
 *   {{&key}}             the same where no variable is expanded, so that '$' stands for itself
 *   {{.}}                the present element of a list
 *   {{#key}}…{{/key}}    once for each element of a list, or once inside an object or for any other true value
 *   {{?key}}…{{/key}}    once, unless the value is absent, false or an empty list
 *   {{^key}}…{{/key}}    once if it is
 *
 * A value {"verbatim": TEXT} is written as it is, so it must hold no text of a user's.
 * A section's tag that has a line to itself leaves no line behind.
 */
#pragma once

#include "json/document.h"

/* Whether these bytes can be a value: UTF-8 without NUL. */
bool stencil_is_text(const char *text, size_t length);

/* Appends UTF-8 text as it must be written between double quotes. */
typedef void stencil_escape(const char *text, struct buffer *output);
/* Also doubles '$', which compose and Kubernetes would take for a variable. */
stencil_escape stencil_escape_yaml;
/* The same for a Helm template, in which a brace could begin an action. */
stencil_escape stencil_escape_chart;
stencil_escape stencil_escape_unit;

struct stencil_scope {
    const json_t *value;
    const struct stencil_scope *outer;
};

/* Fails on a missing value or an unclosed tag. */
MUST_CHECK bool stencil_fill(const char *template, const struct stencil_scope *scope, stencil_escape *escape,
                             struct buffer *output, struct error *error);
