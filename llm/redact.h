/* Replaces the secrets in a request's strings, and leaves every other byte as it came. */
#pragma once

#include "filter/filter.h"
#include "llm/body.h"
#include "json/outline.h"

/*
 * Adds the filtered body to `queue`, and returns the number of secrets. `outline` is the body's. Clear `recent`
 * whenever the filter's rules change.
 */
size_t redact(struct filter *filter, struct recent *recent, struct body *body, struct outline *outline,
              struct evbuffer *queue);
/* Looks up each key that decides what is left alone, so that the outline notes one that is repeated. */
void redact_inspect(struct outline *outline);
