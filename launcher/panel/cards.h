/*
 * What the panel shows, as data. A card is {"title", "rows", "choices"}, with what a choice acts on: "question", or
 * "rules" and "removes". A row is {"label", "text"}, and in the overview perhaps "opens", another card. A choice is
 * [key, words].
 */
#pragma once

#include "json/document.h"

struct session;

json_t *card_of_question(const struct session *session, const json_t *question);
json_t *card_of_overview(const struct session *session);
json_t *card_of_ending(void);
/* It has no choice. */
json_t *card_of_notice(const char *title, const char *text);
bool card_has_choice(const json_t *card, unsigned key);

/* The rows as lines of at most `width` cells, safe for a terminal: a new array of {"text", "row": its index}. */
json_t *card_lines(const json_t *card, size_t width);
