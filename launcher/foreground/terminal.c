#include "launcher/foreground/terminal.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "io/outlet.h"

#include <termios.h>

enum { MOST_FINAL_READS = 64 }; /* more than a pty holds, and an end to a writer that never stops */
enum { NARROW_MS = 120, MOST_NARROW_WAITS = 15 };
/* With hooks the keyboard is read this far ahead of the program, which so cannot keep a key from them. */
#define LONGEST_TYPEAHEAD (4 * MIB)

struct terminal {
    int master, real; /* `real` is the standard stream that output goes to */
    struct termios modes;
    bool is_raw, is_held, has_ended;
    struct outlet *screen;
    struct event *keyboard, *room, *output;
    struct buffer typed; /* what the pty had no room for */
    const struct terminal_hooks *hooks;
    void *context;
    struct event *widen;
    int narrow_waits; /* left, while the program has shown no sign of drawing */
};

/* The pty is read only while the real terminal keeps up, so that the program comes to wait for it. */
static void follow_screen(void *context)
{
    struct terminal *terminal = context;
    if (terminal->has_ended || terminal->is_held || outlet_queued(terminal->screen))
        event_del(terminal->output);
    else
        event_add(terminal->output, NULL);
}

static bool copy_output(struct terminal *terminal)
{
    char data[16 * KIB];
    ssize_t length = read(terminal->master, data, sizeof data);
    terminal->has_ended = length == 0 || (length < 0 && errno != EAGAIN);
    if (length > 0) {
        outlet_write(terminal->screen, data, (size_t)length);
        terminal->narrow_waits = 0;
    }
    if (length > 0 && terminal->hooks)
        terminal->hooks->output(terminal->context, data, (size_t)length);
    follow_screen(terminal);
    return length > 0;
}

/* tcgetpgrp fails on a terminal that is not the controlling one, where there is no background to be in. */
bool terminal_is_in_background(void)
{
    pid_t owner = tcgetpgrp(STDIN_FILENO);
    return owner >= 0 && owner != getpgrp();
}

static void on_output(evutil_socket_t fd, short what, void *terminal)
{
    (void)fd, (void)what;
    copy_output(terminal);
}

static void on_room(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct terminal *terminal = context;
    ssize_t written =
        terminal->typed.length ? write(terminal->master, terminal->typed.data, terminal->typed.length) : 0;
    if (written < 0 && errno != EAGAIN)
        return;
    buffer_consume(&terminal->typed, written > 0 ? (size_t)written : 0);
    if (terminal->typed.length)
        event_add(terminal->room, NULL);
    if (terminal->is_raw && terminal->typed.length <= (terminal->hooks ? LONGEST_TYPEAHEAD : 0))
        event_add(terminal->keyboard, NULL);
}

void terminal_type(struct terminal *terminal, const char *data, size_t length)
{
    if (length)
        buffer_append(&terminal->typed, data, length);
    event_add(terminal->room, NULL);
}

static void on_keyboard(evutil_socket_t fd, short what, void *context)
{
    struct terminal *terminal = context;
    char data[4 * KIB];
    ssize_t length = read(fd, data, sizeof data);
    bool goes_on = length > 0 || (length < 0 && errno == EAGAIN);
    if (length > 0 && terminal->hooks)
        terminal->hooks->typed(terminal->context, data, (size_t)length);
    else if (length > 0)
        buffer_append(&terminal->typed, data, (size_t)length);
    if (goes_on)
        on_room(fd, what, terminal);
}

struct winsize terminal_size(const struct terminal *terminal)
{
    struct winsize size = {0};
    ioctl(terminal->real, TIOCGWINSZ, &size);
    return size;
}

static void copy_size(const struct terminal *terminal, unsigned short narrower_by)
{
    struct winsize size = terminal_size(terminal);
    size.ws_col -= size.ws_col > narrower_by ? narrower_by : 0;
    ioctl(terminal->master, TIOCSWINSZ, &size);
}

/* A program that is busy would see both changes at once, and so none. */
static void on_widen(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct terminal *terminal = context;
    if (terminal->narrow_waits-- > 0)
        event_add(terminal->widen, &(struct timeval){.tv_usec = NARROW_MS * 1000L});
    else
        copy_size(terminal, 0);
}

void terminal_ask_for_redraw(struct terminal *terminal)
{
    terminal_take_rest(terminal);
    copy_size(terminal, event_pending(terminal->widen, EV_TIMEOUT, NULL) ? 2 : 1);
    terminal->narrow_waits = MOST_NARROW_WAITS;
    event_add(terminal->widen, &(struct timeval){.tv_usec = NARROW_MS * 1000L});
}

void terminal_hook(struct terminal *terminal, const struct terminal_hooks *hooks, void *context)
{
    terminal->hooks = hooks;
    terminal->context = context;
}

void terminal_show(struct terminal *terminal, const char *data, size_t length)
{
    outlet_write(terminal->screen, data, length);
}

void terminal_hold(struct terminal *terminal, bool is_held)
{
    terminal->is_held = is_held;
    follow_screen(terminal);
}

static void yield(struct terminal *terminal)
{
    if (terminal && terminal->hooks && terminal->is_held)
        terminal->hooks->yield(terminal->context);
}

struct terminal *terminal_new(struct event_base *loop, int master)
{
    struct terminal *terminal = allocate(sizeof *terminal);
    terminal->master = master;
    terminal->real = isatty(STDOUT_FILENO) ? STDOUT_FILENO : isatty(STDERR_FILENO) ? STDERR_FILENO : STDIN_FILENO;
    fd_set_nonblocking(master);
    if (tcgetattr(terminal->real, &terminal->modes) == 0)
        tcsetattr(master, TCSANOW, &terminal->modes);
    terminal->keyboard = must(event_new(loop, STDIN_FILENO, EV_READ, on_keyboard, terminal));
    terminal->room = must(event_new(loop, master, EV_WRITE, on_room, terminal));
    terminal->output = must(event_new(loop, master, EV_READ | EV_PERSIST, on_output, terminal));
    terminal->widen = must(evtimer_new(loop, on_widen, terminal));
    terminal->screen =
        outlet_new(&(struct outlet_options){loop, terminal->real, .on_change = follow_screen, .context = terminal});
    follow_screen(terminal);
    return terminal;
}

void terminal_resume(struct terminal *terminal)
{
    if (!terminal)
        return;
    copy_size(terminal, 0);
    if (terminal->hooks)
        terminal->hooks->resized(terminal->context);
    if (terminal_is_in_background())
        return terminal_suspend(terminal);
    if (terminal->is_raw || tcgetattr(STDIN_FILENO, &terminal->modes) < 0)
        return;
    struct termios raw = terminal->modes;
    cfmakeraw(&raw);
    /* Further down a pipeline another program writes to this terminal, and expects its newlines to work. */
    if (terminal->real != STDOUT_FILENO)
        raw.c_oflag = terminal->modes.c_oflag;
    terminal->is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
    if (terminal->is_raw)
        event_add(terminal->keyboard, NULL);
}

void terminal_take_rest(struct terminal *terminal)
{
    yield(terminal);
    for (int reads = 0; terminal && reads < MOST_FINAL_READS && copy_output(terminal);)
        reads++;
}

bool terminal_is_behind(const struct terminal *terminal)
{
    return terminal && outlet_queued(terminal->screen);
}

void terminal_suspend(struct terminal *terminal)
{
    if (!terminal)
        return;
    yield(terminal);
    event_del(terminal->keyboard);
    if (terminal->is_raw && !terminal_is_in_background())
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->modes);
    terminal->is_raw = false;
}

void terminal_free(struct terminal *terminal)
{
    if (!terminal)
        return;
    terminal_take_rest(terminal);
    if (terminal->hooks)
        terminal->hooks->end(terminal->context);
    outlet_flush(terminal->screen, PATIENCE_BRIEF_MS);
    outlet_free(terminal->screen);
    terminal_suspend(terminal);
    event_free(terminal->keyboard);
    event_free(terminal->room);
    event_free(terminal->output);
    event_free(terminal->widen);
    buffer_free(&terminal->typed);
    close(terminal->master);
    free(terminal);
}
