#include "launcher/panel/panel.h"

#include "base/memory.h"
#include "base/text.h"
#include "launcher/panel/cards.h"
#include "launcher/panel/layout.h"
#include "launcher/panel/screen.h"
#include "launcher/rules/amend.h"
#include "launcher/session/session.h"
#include "manifest/ruleset.h"

#include <signal.h>

/* Longer than a key that bounces or was typed ahead, and shorter than reading takes. */
enum { SETTLE_MS = 350 };

struct panel {
    struct session *session;
    struct screen *screen;
    struct layout layout; /* it has a card while the panel is open */
    bool is_armed;
    struct event *settled;
    size_t known_questions;
    char *newest_question;

    /* An answer that is under way. */
    struct call *call;
    struct change *change;
    char *answered;
    json_t *settled_offer; /* the answer is for each question with this offer too */
};

static const char *shown_id(const struct panel *panel)
{
    return member_text(json_object_get(panel->layout.card, "question"), "id");
}

static void draw(const struct panel *panel)
{
    const struct inbox *inbox = panel->session->inbox;
    size_t others = json_array_size(inbox_questions(inbox)) - (inbox_question(inbox, shown_id(panel)) != NULL);
    AUTO_BUFFER output = {0};
    layout_draw(&panel->layout, (struct layout_frame){screen_key_name(panel->screen), others, panel->is_armed},
                &output);
    screen_draw(panel->screen, buffer_text(&output));
}

static void disarm(void *context)
{
    struct panel *panel = context;
    bool was_armed = panel->is_armed;
    panel->is_armed = false;
    event_add(panel->settled, &(struct timeval){.tv_usec = SETTLE_MS * 1000L});
    if (was_armed)
        draw(panel);
}

static void on_settled(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct panel *panel = context;
    if (screen_is_behind(panel->screen))
        return disarm(panel);
    panel->is_armed = true;
    draw(panel);
}

/* Takes over the card. */
static void show(struct panel *panel, json_t *card)
{
    layout_set(&panel->layout, card);
    panel->is_armed = false;
    disarm(panel);
    draw(panel);
}

/* The one after the question on the screen, or else the oldest. False if none waits. */
static bool show_question(struct panel *panel)
{
    const json_t *questions = inbox_questions(panel->session->inbox);
    size_t count = json_array_size(questions), next = 0;
    for (size_t i = 0; i < count; i++)
        if (text_equal(member_text(json_array_get(questions, i), "id"), shown_id(panel)))
            next = (i + 1) % count;
    if (count)
        show(panel, card_of_question(panel->session, json_array_get(questions, next)));
    return count > 0;
}

static void on_resized(void *context)
{
    struct panel *panel = context;
    struct winsize size = screen_size(panel->screen);
    layout_resize(&panel->layout, size.ws_col, size.ws_row);
    draw(panel);
}

static void on_opened(void *context)
{
    struct panel *panel = context;
    struct winsize size = screen_size(panel->screen);
    layout_resize(&panel->layout, size.ws_col, size.ws_row);
    if (!show_question(panel))
        show(panel, card_of_overview(panel->session));
}

static void on_closed(void *context)
{
    struct panel *panel = context;
    layout_free(&panel->layout);
    event_del(panel->settled);
}

/* With a `title`, there is something to tell first. */
static void after_answer(struct panel *panel, const char *title, const char *text)
{
    AUTO_FREE char *answered = TAKE(panel->answered);
    if (title && !panel->layout.card)
        say("%s: %s", title, text);
    if (!panel->layout.card)
        return;
    if (title)
        show(panel, card_of_notice(title, text));
    else if (!answered)
        show(panel, card_of_overview(panel->session));
    else if (!show_question(panel))
        screen_close(panel->screen);
}

static void drop_answered(struct panel *panel)
{
    struct inbox *inbox = panel->session->inbox;
    AUTO(json_t) *questions = json_copy((json_t *)inbox_questions(inbox));
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (json_equal(json_object_get(json_array_get(questions, i), "offer"), panel->settled_offer))
            inbox_drop_question(inbox, member_text(json_array_get(questions, i), "id"));
    inbox_drop_question(inbox, panel->answered);
}

static void on_changed(const struct change_outcome *outcome, void *context)
{
    struct panel *panel = context;
    struct inbox *inbox = panel->session->inbox;
    panel->change = NULL;
    if (outcome->failure)
        return after_answer(panel, "The rules did not change", outcome->failure);
    if (panel->answered)
        drop_answered(panel);
    if (*outcome->news)
        inbox_add(inbox, SHELF_MESSAGES, outcome->news, NULL);
    after_answer(panel, *outcome->news ? "Done" : NULL, outcome->news);
}

static void on_replied(const struct call_result *result, void *context)
{
    struct panel *panel = context;
    panel->call = NULL;
    drop_answered(panel);
    after_answer(panel, result->message ? "Your answer was not taken" : NULL, result->message);
}

static void reply(struct panel *panel, enum role_id role, bool allows)
{
    struct error error;
    if (role == ROLE_LAUNCHER)
        return on_replied(&(struct call_result){0}, panel);
    const struct control *control = session_control(panel->session, &error);
    if (!control)
        return on_replied(&(struct call_result){.message = error.text}, panel);
    AUTO(json_t) *body = json_pack("{s:s, s:b}", "id", panel->answered, "allow", allows);
    panel->call = call_start(panel->session->loop, &control->peers[role], "POST", "/v0/approvals", body,
                             LIMIT_CALL_SECONDS, on_replied, panel);
}

static void choose(struct panel *panel, unsigned key)
{
    AUTO(json_t) *card = json_incref(panel->layout.card);
    const json_t *question = json_object_get(card, "question");
    if (member_flag(card, "ends") && key == 'y')
        return session_stop(panel->session, 128 + SIGKILL, "you ended the session");
    if (member_flag(card, "ends"))
        return show(panel, card_of_overview(panel->session));
    panel->answered = question ? text_copy(member_text(question, "id")) : NULL;
    json_decref(panel->settled_offer);
    panel->settled_offer = key == 'o' ? NULL : json_incref(json_object_get(question, "offer"));
    show(panel, card_of_notice("One moment", ""));
    if (key != 's' && key != 'a')
        return reply(panel, role_from_name(member_text(question, "role")), key != 'n');
    struct change_request request = {json_object_get(card, "rules"),
                                     member_flag(card, "removes") ? RULES_REMOVE | RULES_EXACT : 0, key == 'a'};
    panel->change = change_start(panel->session->amender, request, on_changed, panel);
}

static void press_enter(struct panel *panel)
{
    const json_t *card = panel->layout.card;
    bool is_notice = !member_flag(card, "is_overview") && !json_array_size(json_object_get(card, "choices"));
    if (layout_selection(&panel->layout))
        show(panel, json_incref(layout_selection(&panel->layout)));
    else if (is_notice && !show_question(panel))
        screen_close(panel->screen);
}

static void navigate(struct panel *panel, unsigned key)
{
    bool is_down = key == KEY_DOWN || key == 'j' || key == KEY_PAGE_DOWN || key == ' ';
    if (is_down || key == KEY_UP || key == 'k' || key == KEY_PAGE_UP) {
        layout_move(&panel->layout, is_down, key == KEY_PAGE_DOWN || key == KEY_PAGE_UP || key == ' ');
        draw(panel);
    } else if (key == '\t') {
        show_question(panel);
    } else if (key == 'l') {
        show(panel, card_of_overview(panel->session));
    } else if (key == '\r') {
        press_enter(panel);
    }
}

static void on_pressed(void *context, unsigned key, bool is_alone)
{
    struct panel *panel = context;
    if (key == KEY_ESCAPE || key == 'q')
        return screen_close(panel->screen);
    if (key == 'Q')
        return show(panel, card_of_ending());
    if ((panel->call || panel->change) && !member_flag(panel->layout.card, "ends"))
        return;
    if (card_has_choice(panel->layout.card, key) && panel->is_armed && is_alone && layout_was_read(&panel->layout))
        return choose(panel, key);
    /* Someone who types on, unaware of the panel, answers nothing. */
    if (key > ' ' && key < KEY_UP && key != 'j' && key != 'k')
        disarm(panel);
    navigate(panel, key);
}

static void on_questions(void *context)
{
    struct panel *panel = context;
    const json_t *questions = inbox_questions(panel->session->inbox);
    size_t count = json_array_size(questions);
    const char *newest = count ? member_text(json_array_get(questions, count - 1), "id") : NULL;
    screen_signal(panel->screen, count, count >= panel->known_questions && !text_equal(newest, panel->newest_question));
    free(panel->newest_question);
    panel->newest_question = newest ? text_copy(newest) : NULL;
    panel->known_questions = count;
    if (shown_id(panel) && !inbox_question(panel->session->inbox, shown_id(panel)))
        show(panel, card_of_notice("That question is gone", "It was withdrawn, answered elsewhere, or waited too long. "
                                                            "Press Enter to go on."));
    else if (panel->layout.card)
        draw(panel);
}

struct panel *panel_new(struct session *session, unsigned hotkey)
{
    static const struct screen_events events = {on_opened, on_pressed, disarm, on_resized, on_closed};
    struct panel *panel = allocate(sizeof *panel);
    *panel = (struct panel){.session = session, .screen = screen_new(session->loop, hotkey, &events, panel)};
    panel->settled = must(evtimer_new(session->loop, on_settled, panel));
    inbox_watch(session->inbox, on_questions, panel);
    return panel;
}

void panel_attach(void *context, struct terminal *terminal)
{
    screen_attach(((struct panel *)context)->screen, terminal);
}

void panel_free(struct panel *panel)
{
    if (!panel)
        return;
    inbox_watch(panel->session->inbox, NULL, NULL);
    call_cancel(panel->call);
    change_forget(panel->change);
    layout_free(&panel->layout);
    screen_free(panel->screen);
    event_free(panel->settled);
    free(panel->answered);
    json_decref(panel->settled_offer);
    free(panel->newest_question);
    free(panel);
}
