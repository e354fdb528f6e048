/* What a process needs in order to start programs, or to become one. */
#include "base/list.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <time.h>

char *process_find(const char *name, const char *search_path)
{
    if (strchr(name, '/'))
        return access(name, F_OK) == 0 ? text_copy(name) : NULL;
    AUTO_LIST folders = {0};
    list_split(&folders, search_path ? search_path : "/usr/local/bin:/usr/bin:/bin", ':');
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *candidate = path_join(folders.items[i], name);
        if (access(candidate, X_OK) == 0 && !path_is_folder(candidate))
            return TAKE(candidate);
    }
    return NULL;
}

void process_fill_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            abort();
}

void process_reset_signals(void)
{
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void process_ignore_ending_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT(numbers); i++)
        signal(numbers[i], SIG_IGN);
}

void process_close_others(const int *keep, size_t count)
{
    for (unsigned first = STDERR_FILENO + 1;;) {
        unsigned next = ~0U;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= (int)first && (unsigned)keep[i] < next)
                next = (unsigned)keep[i];
        /* A descriptor that stays open could be a way out of a sandbox. */
        if (next > first && close_range(first, next - 1, 0) < 0)
            abort();
        if (next == ~0U)
            return;
        first = next + 1;
    }
}
