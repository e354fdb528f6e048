#include "bash/client/client.h"

#include <sys/ioctl.h>
#include <termios.h>

static struct termios saved;
static bool is_raw;

bool terminal_is_foreground(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground < 0 || foreground == getpgrp();
}

bool terminal_is_ours(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal_is_foreground();
}

uint32_t terminal_window(void)
{
    struct winsize size = {0};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    return (uint32_t)size.ws_row << 16 | size.ws_col;
}

void terminal_make_raw(void)
{
    if (is_raw || !terminal_is_foreground() || tcgetattr(STDIN_FILENO, &saved) < 0)
        return;
    struct termios raw = saved;
    cfmakeraw(&raw);
    /* Raw already, as when another client runs beside this one: whoever made it so will restore it. */
    is_raw =
        (raw.c_lflag != saved.c_lflag || raw.c_oflag != saved.c_oflag) && tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void terminal_restore(void)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved);
    is_raw = false;
}
