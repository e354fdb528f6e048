#include "base/text.h"
#include "bash/server/admission.h"
#include "session/guest.h"

#include <string.h>

#define EVAL "eval "
#define NO_INPUT " < /dev/null"
#define RECORD_FOLDER " && pwd -P >| "
#define PLAIN_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/._-"

/* The script of `bash -c SCRIPT`, with or without -l, if nothing else bears on what runs. */
static const char *plain_script(const struct invocation *invocation)
{
    const struct list *arguments = &invocation->arguments;
    bool has_script = false;
    if (invocation->program || arguments->count < 3)
        return NULL;
    for (size_t i = 1; i + 1 < arguments->count; i++) {
        const char *option = arguments->items[i];
        if (option[0] != '-' || !option[1] || option[1 + strspn(option + 1, "cl")])
            return NULL;
        has_script |= strchr(option, 'c') != NULL;
    }
    return has_script ? arguments->items[arguments->count - 1] : NULL;
}

bool command_names_git(const char *text)
{
    for (const char *at = text; (at = strstr(at, "git")); at++)
        if ((at == text || strchr(" \t\n;&|(`'\"/", at[-1])) && strchr(" \t\n", at[strlen("git")]))
            return true;
    return false;
}

char *command_whole_text(const struct invocation *invocation)
{
    if (plain_script(invocation) && invocation->arguments.count == 3 &&
        text_equal(invocation->arguments.items[1], "-c"))
        return text_copy(plain_script(invocation));
    AUTO_LIST words = {0};
    list_add(&words, invocation->program ? invocation->program : "bash");
    for (size_t i = 1; i < invocation->arguments.count; i++)
        list_adopt(&words, text_shell_word(invocation->arguments.items[i]));
    return list_join(&words, " ");
}

/* Appends the value of one shell word that needs no expansion, and returns what follows it; or NULL. */
static const char *read_word(const char *at, struct buffer *word)
{
    while (*at && *at != ' ') {
        size_t length = 1;
        const char *part = at;
        if (*at == '\'' || *at == '"') {
            length = strcspn(++part, *at == '"' ? "\"$`\\" : "'");
            if (part[length] != *at)
                return NULL;
            at += length + 2;
        } else if (*at == '\\' && at[1] && at[1] != '\n') {
            part++;
            at += 2;
        } else if (!strchr(PLAIN_LETTERS, *at++)) {
            return NULL;
        }
        buffer_append(word, part, length);
    }
    return at;
}

static bool is_ending(const char *rest)
{
    rest += text_starts(rest, NO_INPUT) ? strlen(NO_INPUT) : 0;
    if (!text_starts(rest, RECORD_FOLDER "/") || !text_ends(rest, "-cwd"))
        return false;
    rest += strlen(RECORD_FOLDER);
    return !rest[strspn(rest, PLAIN_LETTERS)];
}

char *command_unwrap(const char *text, size_t *preamble_length)
{
    const char *found = strstr(text, " && " EVAL);
    AUTO_BUFFER command = {0};
    const char *rest = found ? read_word(found + strlen(" && " EVAL), &command) : NULL;
    if (!rest || !is_ending(rest))
        return NULL;
    *preamble_length = (size_t)(found - text);
    return buffer_take(&command);
}

char *command_text(const struct invocation *invocation)
{
    const char *script = plain_script(invocation);
    const char *prefix = script ? strstr(script, GUEST_RUN " ") : NULL;
    AUTO_BUFFER line = {0};
    if (prefix && (prefix == script || prefix[-1] == ' ') &&
        text_equal(read_word(prefix + strlen(GUEST_RUN " "), &line), ""))
        return text_format("%.*s%s", (int)(prefix - script), script, buffer_text(&line));
    return script ? text_copy(script) : command_whole_text(invocation);
}
