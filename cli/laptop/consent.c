#include "cli/laptop/consent.h"

#include "base/text.h"
#include "cli/laptop/overview.h"
#include "cli/manifest/changes.h"
#include "cli/manifest/describe.h"
#include "cli/page/page.h"
#include "launcher/trust/trust.h"

#include <ctype.h>

static void show(const struct manifest *manifest, const char *path, const char *workspace,
                 const struct recipes *recipes)
{
    AUTO(json_t) *previous = trust_previous(path);
    if (previous) {
        AUTO(json_t) *changes = changes_between(previous, manifest->json);
        fputs("The manifest has changed since you trusted it:\n", stderr);
        changes_print(changes, stderr);
    } else {
        print_line(stderr, "In %s, the agent:", workspace);
        overview_print(manifest, stderr);
    }
    recipes_print_team(recipes, stderr);
    fprintf(stderr, "Hash: %s\n", manifest->hash);
}

/* Byte by byte, so that what is typed after the answer is left for the agent. Anything unclear is no. */
static char read_answer(void)
{
    AUTO_BUFFER answer = {.limit = 64};
    char byte = 0;
    fputs("\nStart, and trust these rules from now on? d shows every detail. [y/N] ", stderr);
    while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n' && byte != '\r')
        if (byte != ' ')
            buffer_append(&answer, &(char){(char)tolower((unsigned char)byte)}, 1);
    const char *word = buffer_text(&answer);
    bool is_clear = (byte == '\n' || byte == '\r') && (answer.length == 1 || text_equal(word, "yes"));
    return is_clear ? *word : 'n';
}

bool consent_can_be_asked(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

bool consent_obtain(const struct manifest *manifest, const char *path, const char *workspace,
                    const struct recipes *recipes, struct error *error)
{
    if (trust_check(manifest, path, error))
        return true;
    show(manifest, path, workspace, recipes);
    AUTO_FREE char *word = text_shell_word(path);
    if (!consent_can_be_asked())
        return fail(error,
                    "there is no terminal to ask on. `sharness-ai manifest show %s` has every detail; if these rules "
                    "are right, give --expect-hash %s",
                    word, manifest->hash);
    char answer;
    while ((answer = read_answer()) == 'd') {
        describe_print(manifest, true, stderr);
        print_line(stderr, "File: %s", path);
    }
    if (answer != 'y')
        return fail(error, "nothing was started. Change the rules with `sharness-ai manifest allow`, and try again");
    return trust_record(manifest, path, error);
}
