/* A file of its own, so that `doctor` does not make sharness-ai load OpenSSL. */
#include "base/process.h"
#include "workspace/git/run.h"

char *git_program(struct error *error)
{
    char *program = process_find("git", GIT_SYSTEM_PATH);
    if (!program)
        error_set(error, "git is not installed in " GIT_SYSTEM_PATH);
    return program;
}
