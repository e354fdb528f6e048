#include "launcher/panel/screen.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "base/process.h"
#include "launcher/panel/modes.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define PUSH_TITLE "\x1b[22;2t"
#define POP_TITLE "\x1b[23;2t"
#define LONGEST_HELD_INPUT (4 * KIB)

/* How long the rest of a sequence, or of a paste, is waited for. */
enum { APP_PATIENCE_MS = 25, PANEL_PATIENCE_MS = 100, PASTE_PATIENCE_MS = 500, RING_EVERY_MS = 3000 };

struct screen {
    struct terminal *terminal; /* NULL before and after the app */
    const struct screen_events *events;
    void *context;
    unsigned hotkey;
    char key_name[sizeof "Ctrl-]"];
    struct modes modes;
    bool is_open;

    struct buffer input;   /* a sequence whose end has not come */
    struct buffer opener;  /* the hotkey as the terminal sent it, until another key is pressed */
    unsigned last_pressed; /* in the panel; its release is not the app's either */
    bool is_pasting;
    struct event *patience;

    size_t waiting, marked; /* the count of questions, and the one in the title */
    bool must_ring;
    int64_t quiet_until;
};

static void send_buffer(const struct screen *screen, const struct buffer *output)
{
    terminal_show(screen->terminal, output->data, output->length);
}

/* The texts are fixed, since a title or a notification is no place for what an agent chose. */
static void send_signals(struct screen *screen)
{
    if (!screen->terminal || !(screen->is_open || modes_are_at_rest(&screen->modes)))
        return;
    AUTO_BUFFER output = {0};
    if (screen->waiting && !screen->marked)
        buffer_append_text(&output, PUSH_TITLE);
    if (screen->waiting && (screen->waiting != screen->marked || screen->modes.has_new_title))
        buffer_printf(&output, "\x1b]2;[%zu] SHarness asks: %s\x1b\\", screen->waiting, screen->key_name);
    if (!screen->waiting && screen->marked) {
        buffer_append_text(&output, POP_TITLE);
        sequence_replay(&screen->modes.title, &output);
    }
    if (screen->waiting && screen->must_ring && !screen->is_open && clock_ms() >= screen->quiet_until) {
        buffer_printf(&output, "\x1b]9;SHarness has a question: press %s\x1b\\\a", screen->key_name);
        screen->quiet_until = clock_ms() + RING_EVERY_MS;
    }
    screen->marked = screen->waiting;
    screen->must_ring = screen->modes.has_new_title = false;
    send_buffer(screen, &output);
}

void screen_signal(struct screen *screen, size_t waiting, bool rings)
{
    screen->waiting = waiting;
    screen->must_ring |= rings;
    send_signals(screen);
}

static void open_panel(struct screen *screen)
{
    if (!modes_are_at_rest(&screen->modes))
        terminal_take_rest(screen->terminal);
    AUTO_BUFFER output = {0};
    terminal_hold(screen->terminal, true);
    modes_leave_app(&screen->modes, &output);
    send_buffer(screen, &output);
    screen->is_open = true;
    screen->events->opened(screen->context);
}

void screen_close(struct screen *screen)
{
    if (!screen->is_open)
        return;
    AUTO_BUFFER output = {0};
    screen->is_open = false;
    /* They have seen the questions so far, so the next one rings at once. */
    screen->quiet_until = 0;
    modes_return_to_app(&screen->modes, &output);
    send_buffer(screen, &output);
    bool is_wiped = modes_use_second_screen(&screen->modes);
    terminal_hold(screen->terminal, false);
    if (is_wiped)
        terminal_ask_for_redraw(screen->terminal);
    screen->events->closed(screen->context);
}

static void take_hotkey(struct screen *screen, const char *input, size_t length)
{
    AUTO_BUFFER opener = screen->opener;
    screen->opener = (struct buffer){0};
    screen->last_pressed = screen->hotkey;
    if (!screen->is_open) {
        buffer_append(&screen->opener, input, length);
        return open_panel(screen);
    }
    screen_close(screen);
    terminal_type(screen->terminal, opener.data, opener.length);
}

static void take(struct screen *screen, const struct key *key, const char *input, size_t length, bool is_alone)
{
    bool is_key = !screen->is_pasting && (key->kind == INPUT_PRESS || key->kind == INPUT_REPEAT);
    bool is_hotkey = is_key && key->has_control && key->code == screen->hotkey;
    bool ends_panel_key = (key->kind == INPUT_RELEASE || key->kind == INPUT_REPEAT) && screen->last_pressed &&
                          key->code == screen->last_pressed;
    if (key->kind == INPUT_PASTE_START || key->kind == INPUT_PASTE_END)
        screen->is_pasting = key->kind == INPUT_PASTE_START;
    if (is_hotkey && key->kind == INPUT_PRESS)
        return take_hotkey(screen, input, length);
    if (!screen->is_open && key->kind == INPUT_PRESS)
        screen->last_pressed = 0;
    if (screen->is_open ? key->kind == INPUT_REPLY && !screen->is_pasting : !ends_panel_key)
        terminal_type(screen->terminal, input, length);
    if (!screen->is_open || is_hotkey || key->kind == INPUT_RELEASE)
        return;
    if (!is_key || !key->code) {
        /* A mouse that moves is no reason to make the person wait. */
        if (key->kind == INPUT_REPLY || screen->is_pasting)
            screen->events->disturbed(screen->context);
        return;
    }
    buffer_free(&screen->opener);
    screen->last_pressed = key->code;
    unsigned code = key->has_control ? KEY_ESCAPE * (key->code == 'c') : key->code;
    screen->events->pressed(screen->context, code, is_alone && key->kind == INPUT_PRESS);
}

/* What was held is no whole sequence: the Escape key, or Alt with a character that would begin one. */
static void take_held(struct screen *screen)
{
    AUTO_BUFFER held = screen->input;
    screen->input = (struct buffer){0};
    struct key key = {held.length == 1 ? INPUT_PRESS : INPUT_OTHER, held.length == 1 ? KEY_ESCAPE : 0};
    if (held.length > 1 && screen->is_open)
        screen->events->disturbed(screen->context);
    if (held.length)
        take(screen, &key, held.data, held.length, false);
}

static void on_patience(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct screen *screen = context;
    take_held(screen);
    screen->is_pasting = false;
}

static void on_typed(void *context, const char *typed, size_t typed_length)
{
    struct screen *screen = context;
    struct buffer *input = &screen->input;
    bool was_open = screen->is_open;
    buffer_append(input, typed, typed_length);
    size_t used = 0;
    struct key key;
    for (size_t length; (length = key_read(input->data + used, input->length - used, &key)); used += length) {
        /* The person typed it all at the panel, though one of the keys closed that. */
        if (was_open && !screen->is_open && key.kind != INPUT_REPLY)
            continue;
        take(screen, &key, input->data + used, length, length == typed_length && length == input->length);
    }
    buffer_consume(input, used);
    bool is_apps_escape = !screen->is_open && !screen->is_pasting && typed_length == 1 && input->length == 1;
    if (is_apps_escape || input->length > LONGEST_HELD_INPUT)
        take_held(screen);
    int patience_ms = screen->is_open ? PANEL_PATIENCE_MS : APP_PATIENCE_MS;
    if (input->length || screen->is_pasting)
        event_add(screen->patience,
                  &(struct timeval){.tv_usec = (screen->is_pasting ? PASTE_PATIENCE_MS : patience_ms) * 1000L});
}

static void on_output(void *context, const char *output, size_t length)
{
    struct screen *screen = context;
    modes_follow(&screen->modes, output, length);
    send_signals(screen);
}

static void on_resized(void *context)
{
    struct screen *screen = context;
    if (screen->is_open)
        screen->events->resized(screen->context);
}

static void on_yield(void *context)
{
    screen_close(context);
}

static void on_end(void *context)
{
    struct screen *screen = context;
    AUTO_BUFFER output = {0};
    modes_reset(&screen->modes, &output);
    if (screen->marked)
        buffer_append_text(&output, POP_TITLE);
    send_buffer(screen, &output);
    event_del(screen->patience);
    screen->terminal = NULL;
}

struct screen *screen_new(struct event_base *loop, unsigned hotkey, const struct screen_events *events, void *context)
{
    struct screen *screen = allocate(sizeof *screen);
    *screen = (struct screen){.events = events, .context = context, .hotkey = hotkey};
    snprintf(screen->key_name, sizeof screen->key_name, "Ctrl-%c", toupper((int)hotkey));
    screen->patience = must(evtimer_new(loop, on_patience, screen));
    return screen;
}

void screen_attach(struct screen *screen, struct terminal *terminal)
{
    static const struct terminal_hooks hooks = {on_typed, on_output, on_resized, on_yield, on_end};
    screen->terminal = terminal;
    terminal_hook(terminal, &hooks, screen);
}

void screen_free(struct screen *screen)
{
    if (!screen)
        return;
    event_free(screen->patience);
    buffer_free(&screen->input);
    buffer_free(&screen->opener);
    free(screen);
}

void screen_draw(struct screen *screen, const char *text)
{
    terminal_show(screen->terminal, text, strlen(text));
}

struct winsize screen_size(const struct screen *screen)
{
    return terminal_size(screen->terminal);
}

bool screen_is_behind(const struct screen *screen)
{
    return terminal_is_behind(screen->terminal);
}

const char *screen_key_name(const struct screen *screen)
{
    return screen->key_name;
}
