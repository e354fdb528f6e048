#include "launcher/session/homes.h"

#include "base/bounds.h"
#include "base/child.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "files/beneath.h"
#include "launcher/session/state.h"

#include <fcntl.h>
#include <sys/file.h>

/* More than a launch writes. */
#define ROOM_BYTES MIB
enum { ROOM_FILES = 32 };

void homes_list(const char *state, struct list *names)
{
    AUTO_CLOSE int folder = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC);
    place_names(&(struct place){folder, "homes"}, names);
}

int64_t homes_kib(const char *state, const char *name)
{
    AUTO_FREE char *du = process_find("du", "/usr/bin:/bin");
    AUTO_FREE char *home = text_format("%s/homes/%s", state, name);
    AUTO_BUFFER output = {0};
    struct error ignored;
    const struct child child = {(char *[]){du, "-skx", "--", home, NULL}, .streams = {STREAM_NULL, 0, STREAM_NULL}};
    bool has_run = du && child_capture(child, false, 64 * KIB, &output, &ignored) >= 0 && output.length;
    return has_run ? strtoll(buffer_text(&output), NULL, 10) : -1;
}

bool homes_remove(const char *state, const char *name, struct error *error)
{
    AUTO_LIST names = {0};
    homes_list(state, &names);
    if (!list_has(&names, name))
        return fail(error, "%s has no home named %s: `sharness-ai homes` lists them", state, name);
    /* A launch waits for this lock. */
    AUTO_FREE char *sessions = path_join(state, "sessions");
    AUTO_CLOSE int lock = open(sessions, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "cannot lock %s", sessions);
    AUTO_LIST running = {0};
    state_sessions(state, &running);
    if (running.count)
        return fail(error, "session %s is using the homes in %s: end it first", running.items[0], state);
    AUTO_FREE char *home = text_format("%s/homes/%s", state, name);
    return tree_remove(AT_FDCWD, home) || fail_errno(error, "cannot remove %s", home);
}

/* By trying, since a quota does not show in the file system's own figures. */
static bool is_full(const char *state)
{
    int files[ROOM_FILES], failure = 0;
    size_t count = 0;
    while (!failure && count < ROOM_FILES) {
        int file = files[count++] = open(state, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
        failure = file < 0 ? errno : posix_fallocate(file, 0, ROOM_BYTES / ROOM_FILES);
    }
    while (count)
        fd_close(&files[--count]);
    return failure == ENOSPC || failure == EDQUOT;
}

void homes_say_if_full(const char *state)
{
    if (!state || !is_full(state))
        return;
    AUTO_LIST names = {0};
    homes_list(state, &names);
    const char *largest = NULL;
    int64_t most = -1;
    for (size_t i = 0; i < names.count; i++) {
        int64_t size = homes_kib(state, names.items[i]);
        largest = size > most ? names.items[i] : largest;
        most = size > most ? size : most;
    }
    if (!largest)
        return say("the disk of the state folder %s is full: free some space, or give another --state", state);
    AUTO_FREE char *name = text_shell_word(largest);
    AUTO_FREE char *folder = text_shell_word(state);
    say("the disk of the state folder is full, and the largest home there takes %lld KiB. To delete all that it holds: "
        "sharness-ai homes remove %s --state %s",
        (long long)most, name, folder);
}
