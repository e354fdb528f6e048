#include "cli/laptop/consent.h"

#include "base/text.h"
#include "cli/manifest/changes.h"
#include "cli/manifest/describe.h"
#include "cli/page/page.h"
#include "launcher/trust/trust.h"

#include <string.h>
#include <strings.h>

static void show(const struct manifest *manifest, const char *path, const char *workspace)
{
    AUTO(json_t) *previous = trust_previous(path);
    if (previous) {
        AUTO(json_t) *changes = changes_between(previous, manifest->json);
        fputs("The manifest has changed since you trusted it:\n\n", stderr);
        changes_print(changes, stderr);
        fprintf(stderr, "\nHash: %s\n", manifest->hash);
    } else {
        describe_print(manifest, true, stderr);
    }
    print_line(stderr, "File: %s", path);
    print_line(stderr, "Workspace: %s", workspace);
    if (!previous)
        fputs("`sharness-ai manifest allow --preset npm` or `--host NAME` opens the network; "
              "`manifest show --all` lists every path.\n",
              stderr);
}

/* Byte by byte, so that what is typed after the answer is left for the agent. */
static bool answers_yes(void)
{
    AUTO_BUFFER answer = {.limit = 64};
    char byte = 0;
    fputs("\nStart with these rules, and trust them from now on? [y/N] ", stderr);
    while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n' && byte != '\r')
        if (byte != ' ')
            buffer_append(&answer, &byte, 1);
    bool entered = byte == '\n' || byte == '\r';
    return entered && (strcasecmp(buffer_text(&answer), "y") == 0 || strcasecmp(buffer_text(&answer), "yes") == 0);
}

bool consent_obtain(const struct manifest *manifest, const char *path, const char *workspace, struct error *error)
{
    if (trust_check(manifest, path, error))
        return true;
    show(manifest, path, workspace);
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return fail(error, "there is no terminal to ask on: if these rules are right, give --expect-hash %s",
                    manifest->hash);
    if (!answers_yes())
        return fail(error, "nothing was started. Edit the file, or use `sharness-ai manifest allow`, and try again");
    return trust_record(manifest, path, error);
}
