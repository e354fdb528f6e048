#include "cli/laptop/consent.h"

#include "base/text.h"
#include "cli/laptop/overview.h"
#include "cli/manifest/changes.h"
#include "cli/manifest/describe.h"
#include "cli/page/page.h"
#include "launcher/trust/trust.h"

#include <ctype.h>
#include <string.h>

/* The guest that a change's path lies in, with *rest what follows; or NULL. */
static char *guest_of(const char *path, const char **rest)
{
    static const char profiles[] = "components.bash.profiles.";
    const char *name = text_starts(path, profiles) ? path + strlen(profiles) : path, *dot = strchr(name, '.');
    if (!dot || (name == path && !text_starts(path, "app.")))
        return NULL;
    *rest = dot + 1;
    return text_slice(name, (size_t)(dot - name));
}

/* A change that several guests have is one line, which names them. */
static void print_changes(json_t *changes)
{
    AUTO(json_t) *shown = json_array();
    AUTO(json_t) *guests = json_array();
    for (size_t i = 0; i < json_array_size(changes); i++) {
        json_t *change = json_array_get(changes, i);
        const char *rest;
        AUTO_FREE char *guest = guest_of(member_text(change, "path"), &rest);
        if (guest)
            json_object_set_new(change, "path", json_string(rest));
        size_t place = 0;
        while (place < json_array_size(shown) && !json_equal(json_array_get(shown, place), change))
            place++;
        if (place == json_array_size(shown)) {
            json_array_append(shown, change);
            json_array_append_new(guests, json_object());
        }
        if (guest)
            edit_add(json_array_get(guests, place), "names", json_string(guest));
    }
    for (size_t i = 0; i < json_array_size(shown); i++) {
        AUTO_LIST names = {0};
        member_list(json_array_get(guests, i), "names", &names);
        AUTO_FREE char *joined = list_join(&names, ", ");
        json_t *change = json_array_get(shown, i);
        if (names.count)
            json_object_set_new(change, "path", json_sprintf("%s (%s)", member_text(change, "path"), joined));
    }
    changes_print(shown, stderr);
}

static void show(const struct manifest *manifest, const char *path, const char *workspace,
                 const struct recipes *recipes)
{
    AUTO(json_t) *previous = trust_previous(path);
    if (previous) {
        AUTO(json_t) *changes = changes_between(previous, manifest->json);
        fputs("The manifest has changed since you trusted it:\n", stderr);
        print_changes(changes);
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
    fputs("Start, and trust these rules from now on? d shows every detail. [y/N] ", stderr);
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
