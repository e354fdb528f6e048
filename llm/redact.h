/*
 * Replaces the secrets in a request's strings, and leaves every other byte as it came.
 *
 * JSON is never reprinted, so lone surrogates, \u0000, any number and unknown fields pass. Object keys are filtered
 * too.
 */
#pragma once

#include "filter/filter.h"
#include "llm/body.h"
#include "llm/dialects/dialect.h"
#include "json/outline.h"

/* Marks what the filter must leave alone. The outline notes a key that decides this and is repeated. */
void redact_inspect(struct outline *outline, const struct grammar *grammar);
/*
 * Adds the filtered body to `queue`, and returns the number of secrets. `outline` is the body's, inspected. Clear
 * `recent` whenever the filter's rules change. With `has_spare_memory`, two threads share a long body.
 */
size_t redact(struct filter *filter, struct recent *recent, struct body *body, struct outline *outline,
              bool has_spare_memory, struct evbuffer *queue);
/* Whether the model would see a placeholder in a body of this length. */
bool redact_shows_placeholder(struct filter *filter, struct outline *outline, size_t length);
/* Whether each finding is a known password of one plain word, which a model's name or a route may hold by chance. */
bool redact_is_coincidence(const char *text, const struct finding *findings, size_t count);
