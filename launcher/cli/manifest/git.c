#include "cli/manifest/git.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>

static pid_t start_git(const char *git, const char *workspace, const char *key, int output)
{
    const char *const argv[] = {"git", "-C", workspace, "config", "--get", key, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    int failed = posix_spawn(&pid, git, &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failed ? -1 : pid;
}

char *git_setting(const char *search_path, const char *workspace, const char *key)
{
    AUTO_FREE char *git = process_find("git", search_path);
    int ends[2];
    if (!git || pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    pid_t pid = start_git(git, workspace, key, ends[1]);
    close(ends[1]);
    AUTO_BUFFER value = {0};
    struct error ignored;
    bool whole = fd_read_all(ends[0], KIB, &value, &ignored);
    close(ends[0]);
    if (pid < 0 || process_wait(pid) != 0 || !whole || value.length < 2)
        return NULL;
    return text_slice(value.data, strcspn(value.data, "\n"));
}
