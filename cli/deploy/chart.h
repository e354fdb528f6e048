/* A Helm template is one of our own, filled with Helm's actions in place of the facts that a chart's values set. */
#pragma once

#include "json/document.h"

MUST_CHECK bool chart_fill(const char *template, const json_t *facts, struct buffer *output, struct error *error);
