#include "launcher/panel/cards.h"

#include "base/memory.h"
#include "base/text.h"
#include "launcher/rules/keep.h"
#include "launcher/session/session.h"
#include "manifest/ruleset.h"

#include <string.h>

enum { LABEL_WIDTH = 9, LEAST_TEXT_WIDTH = 8 };

static const struct {
    const char *kind, *title;
} titles[] = {
    {"host", "Allow a request that no rule covers?"},
    {"request", "Send this request?"},
    {"model", "Allow this model?"},
    {"tool", "Allow these tools?"},
    {"port", "A server has started. Publish its port on this machine?"},
    {"command", "Run this command?"},
    {"vault", "Allow this use of a vault?"},
};

static json_t *new_card(const char *title)
{
    return json_pack("{s:s, s:[], s:[]}", "title", title, "rows", "choices");
}

static json_t *add_row(json_t *card, const char *label, const char *text)
{
    json_t *row = json_pack("{s:o, s:o}", "label", json_text(label), "text", json_text(text));
    json_array_append_new(json_object_get(card, "rows"), row);
    return row;
}

static void add_choice(json_t *card, const char *key, const char *words)
{
    json_array_append_new(json_object_get(card, "choices"), json_pack("[s, s]", key, words));
}

static void add_value(json_t *card, const char *label, json_t *value)
{
    AUTO_FREE char *dumped = json_is_string(value) ? NULL : must(json_dumps(value, JSON_ENCODE_ANY));
    json_t *row = add_row(card, label, dumped);
    if (!dumped)
        json_object_set(row, "text", value);
}

/* The words come from the rules themselves, so what is shown is what a choice applies. */
static void add_rules(json_t *card, const struct session *session, json_t *rules, bool removes)
{
    AUTO_LIST lines = {0};
    struct error ignored;
    ruleset_describe(rules, &lines);
    for (size_t i = 0; i < lines.count; i++)
        add_row(card, i ? "" : "the rule", lines.items[i]);
    json_object_update_new(card, json_pack("{s:O, s:b}", "rules", rules, "removes", removes));
    add_choice(card, "s", "this session");
    if (keep_is_possible(session, &ignored))
        add_choice(card, "a", "always");
}

json_t *card_of_question(const struct session *session, const json_t *question)
{
    const char *kind = member_text(question, "kind"), *title = "Allow this?", *name;
    for (size_t i = 0; i < COUNT(titles); i++)
        title = text_equal(titles[i].kind, kind) ? titles[i].title : title;
    json_t *card = new_card(title), *offer = json_object_get(question, "offer"), *value;
    json_object_foreach (json_object_get(question, "details"), name, value) {
        for (size_t i = 0; i < json_array_size(value); i++)
            add_value(card, i ? "" : name, json_array_get(value, i));
        if (!json_array_size(value))
            add_value(card, name, value);
    }
    json_object_set(card, "question", (json_t *)question);
    if (!text_equal(member_text(question, "role"), "launcher"))
        add_choice(card, offer ? "o" : "y", offer ? "once" : "yes");
    if (offer)
        add_rules(card, session, offer, false);
    add_choice(card, "n", "no");
    return card;
}

static json_t *card_of_rules(const struct session *session, json_t *rules, bool removes, const char *cause)
{
    json_t *card = new_card(removes ? "Take this rule back?" : "Allow what was refused?");
    if (cause)
        add_row(card, "refused", cause);
    add_rules(card, session, rules, removes);
    return card;
}

static void add_shelf(json_t *card, const struct session *session, enum shelf shelf, const char *label)
{
    const json_t *rows = inbox_shelf(session->inbox, shelf);
    for (size_t i = json_array_size(rows); i-- > 0; label = "") {
        const json_t *kept = json_array_get(rows, i);
        json_t *offer = json_object_get(kept, "offer");
        json_int_t count = member_integer(kept, "count", 1);
        AUTO_FREE char *times = count > 1 ? text_format("(%lld times) ", count) : text_copy("");
        AUTO_FREE char *text = text_format("%s%s", times, member_text(kept, "text"));
        json_t *row = add_row(card, label, text);
        if (offer)
            json_object_set_new(row, "opens", card_of_rules(session, offer, false, member_text(kept, "text")));
    }
}

json_t *card_of_overview(const struct session *session)
{
    json_t *card = new_card("This session");
    AUTO(json_t) *added = ruleset_gains(session->manifest, session->rules);
    for (size_t i = json_array_size(added); i-- > 0;) {
        AUTO_LIST lines = {0};
        ruleset_describe(json_array_get(added, i), &lines);
        AUTO_FREE char *text = list_join(&lines, ", and ");
        json_object_set_new(add_row(card, i + 1 < json_array_size(added) ? "" : "allowed", text), "opens",
                            card_of_rules(session, json_array_get(added, i), true, NULL));
    }
    AUTO_LIST ports = {0};
    ports_describe(&session->ports, &ports);
    for (size_t i = 0; i < ports.count; i++)
        add_row(card, i ? "" : "ports", ports.items[i]);
    add_shelf(card, session, SHELF_WORKSPACE, "workspace");
    add_shelf(card, session, SHELF_REFUSALS, "refused");
    add_shelf(card, session, SHELF_MESSAGES, "messages");
    if (!json_array_size(json_object_get(card, "rows")))
        add_row(card, "", "Nothing has been refused, held or added.");
    json_object_set_new(card, "is_overview", json_true());
    return card;
}

json_t *card_of_ending(void)
{
    json_t *card = new_card("End the session?");
    add_row(card, "", "The agent and all its commands are killed. Files stay as they are.");
    add_choice(card, "y", "end it");
    add_choice(card, "n", "no");
    json_object_set_new(card, "ends", json_true());
    return card;
}

json_t *card_of_notice(const char *title, const char *text)
{
    json_t *card = new_card(title);
    add_row(card, "", text);
    return card;
}

bool card_has_choice(const json_t *card, unsigned key)
{
    const json_t *choices = json_object_get(card, "choices");
    for (size_t i = 0; i < json_array_size(choices); i++)
        if ((unsigned char)*json_string_value(json_array_get(json_array_get(choices, i), 0)) == key)
            return true;
    return false;
}

/* How many bytes fit. Terminals disagree on how wide other characters are, so each counts as two cells. */
static size_t fitting(const char *text, size_t width)
{
    size_t end = 0, after_space = 0;
    for (size_t cells = 0; text[end]; end++) {
        unsigned char byte = (unsigned char)text[end];
        cells += byte < 0x80 ? 1 : 2 * (byte >= 0xc0);
        if (cells > width)
            return after_space > end / 2 ? after_space : end;
        after_space = byte == ' ' ? end + 1 : after_space;
    }
    return end;
}

/* All of a value lies behind a margin, so none can pass for a label. A real newline shows as \n, and breaks the line.
 */
static void add_lines(json_t *lines, const json_t *row, size_t index, size_t width)
{
    const char *text = member_text(row, "text"), *end = text + json_string_length(json_object_get(row, "text"));
    AUTO_FREE char *label = text_printable(member_text(row, "label"), strlen(member_text(row, "label")));
    do {
        const char *newline = memchr(text, '\n', (size_t)(end - text)), *next = newline ? newline + 1 : end;
        AUTO_FREE char *shown = text_printable(text, (size_t)(next - text));
        const char *rest = shown;
        do {
            int length = (int)fitting(rest, width);
            AUTO_FREE char *line = text_format(" %-*.*s | %.*s", LABEL_WIDTH, LABEL_WIDTH, label, length, rest);
            json_array_append_new(lines, json_pack("{s:o, s:I}", "text", json_text(line), "row", (json_int_t)index));
            *label = '\0';
            rest += length;
        } while (*rest);
        text = next;
    } while (text < end);
}

json_t *card_lines(const json_t *card, size_t width)
{
    size_t margin = LABEL_WIDTH + sizeof "  | ";
    const json_t *rows = json_object_get(card, "rows");
    json_t *lines = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_lines(lines, json_array_get(rows, i), i,
                  width > margin + LEAST_TEXT_WIDTH ? width - margin : LEAST_TEXT_WIDTH);
    return lines;
}
