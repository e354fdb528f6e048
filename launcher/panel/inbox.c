#include "launcher/panel/inbox.h"

#include "base/memory.h"
#include "base/text.h"
#include "launcher/audit/summary.h"
#include "launcher/session/session.h"

#include <string.h>

enum { LONGEST_TEXT = 1000 };

struct fetch {
    struct inbox *inbox;
    enum role_id role;
    struct call *call;
    bool is_stale; /* the list has changed since the call began */
};

struct inbox {
    struct session *session;
    json_t *questions, *shelves[SHELF_COUNT];
    struct fetch fetches[ROLE_COUNT];
    void (*on_change)(void *context);
    void *context;
};

struct inbox *inbox_new(struct session *session)
{
    struct inbox *inbox = allocate(sizeof *inbox);
    *inbox = (struct inbox){.session = session, .questions = json_array()};
    for (size_t i = 0; i < SHELF_COUNT; i++)
        inbox->shelves[i] = json_array();
    for (enum role_id role = ROLE_NONE; role < ROLE_COUNT; role++)
        inbox->fetches[role] = (struct fetch){inbox, role};
    return inbox;
}

void inbox_free(struct inbox *inbox)
{
    if (!inbox)
        return;
    for (size_t i = 0; i < SHELF_COUNT; i++)
        json_decref(inbox->shelves[i]);
    for (size_t i = 0; i < COUNT(inbox->fetches); i++)
        call_cancel(inbox->fetches[i].call);
    json_decref(inbox->questions);
    free(inbox);
}

void inbox_watch(struct inbox *inbox, void (*on_change)(void *context), void *context)
{
    inbox->on_change = on_change;
    inbox->context = context;
}

static size_t place_of(const json_t *rows, const char *key, const char *text)
{
    size_t place = 0;
    while (place < json_array_size(rows) && !text_equal(member_text(json_array_get(rows, place), key), text))
        place++;
    return place;
}

void inbox_add(struct inbox *inbox, enum shelf shelf, const char *text, json_t *offer)
{
    json_t *rows = inbox->shelves[shelf], *kept = json_bytes(text, strnlen(text, LONGEST_TEXT));
    size_t place = place_of(rows, "text", json_string_value(kept));
    json_int_t count = member_integer(json_array_get(rows, place), "count", 0);
    json_array_remove(rows, place);
    json_array_append_new(rows, json_pack("{s:o, s:I, s:O*}", "text", kept, "count", count + 1, "offer", offer));
    if (json_array_size(rows) > LIMIT_INBOX_ROWS)
        json_array_remove(rows, 0);
}

const json_t *inbox_shelf(const struct inbox *inbox, enum shelf shelf)
{
    return inbox->shelves[shelf];
}

const json_t *inbox_questions(const struct inbox *inbox)
{
    return inbox->questions;
}

const json_t *inbox_question(const struct inbox *inbox, const char *id)
{
    return json_array_get(inbox->questions, place_of(inbox->questions, "id", id));
}

json_t *inbox_questions_of(const struct inbox *inbox, enum role_id role)
{
    json_t *found = json_array();
    for (size_t i = 0; i < json_array_size(inbox->questions); i++)
        if (text_equal(member_text(json_array_get(inbox->questions, i), "role"), role_name(role)))
            json_array_append(found, json_array_get(inbox->questions, i));
    return found;
}

void inbox_replace_questions(struct inbox *inbox, enum role_id role, const json_t *questions)
{
    bool has_changed = false;
    for (size_t i = json_array_size(inbox->questions); i-- > 0;) {
        const json_t *known = json_array_get(inbox->questions, i);
        if (text_equal(member_text(known, "role"), role_name(role)) &&
            place_of(questions, "id", member_text(known, "id")) == json_array_size(questions))
            has_changed |= json_array_remove(inbox->questions, i) == 0;
    }
    for (size_t i = 0; i < json_array_size(questions) && i < LIMIT_PENDING_APPROVALS; i++) {
        const json_t *question = json_array_get(questions, i);
        if (!member_text(question, "id") || inbox_question(inbox, member_text(question, "id")))
            continue;
        json_t *own = json_deep_copy(question);
        json_object_set_new(own, "role", json_string(role_name(role)));
        has_changed |= json_array_append_new(inbox->questions, own) == 0;
    }
    if (has_changed && inbox->on_change)
        inbox->on_change(inbox->context);
}

void inbox_drop_question(struct inbox *inbox, const char *id)
{
    if (json_array_remove(inbox->questions, place_of(inbox->questions, "id", id)) == 0 && inbox->on_change)
        inbox->on_change(inbox->context);
}

static void fetch_questions(struct fetch *fetch);

static void on_fetched(const struct call_result *result, void *context)
{
    struct fetch *fetch = context;
    fetch->call = NULL;
    if (!result->message)
        inbox_replace_questions(fetch->inbox, fetch->role, json_object_get(result->body, "approvals"));
    if (fetch->is_stale)
        fetch_questions(fetch);
}

static void fetch_questions(struct fetch *fetch)
{
    struct session *session = fetch->inbox->session;
    struct error error;
    fetch->is_stale = fetch->call != NULL;
    if (fetch->call)
        return;
    const struct control *control = session_control(session, &error);
    if (control)
        fetch->call =
            call_start(session->loop, &control->peers[fetch->role], "GET", "/v0/approvals", NULL, 0, on_fetched, fetch);
    else
        session_stop(session, EXIT_UNENFORCEABLE, "%s", error.text);
}

void inbox_read_line(struct inbox *inbox, enum role_id source, const json_t *line)
{
    const char *event = member_text(line, "event");
    if (text_equal(event, "questions") && source >= ROLE_KMS)
        fetch_questions(&inbox->fetches[source]);
    AUTO(json_t) *message = summary_counts_refusal(line) ? summary_message(line) : NULL;
    if (json_is_string(message))
        inbox_add(inbox, SHELF_REFUSALS, json_string_value(message), json_object_get(line, "offer"));
}
