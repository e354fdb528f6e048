#include "base/path.h"
#include "base/text.h"
#include "bash/server/admission.h"

#include <string.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_LETTERS CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789_"
#define WORD_END " \t\r\n\"'`:;,|&()<>[]=\xe2"

enum { MOST_WORDS = 12, LONGEST_BYTES = 256, SEARCHED_BYTES = 4096 };

static void add(struct list *words, const char *sign, const char *text, size_t length)
{
    AUTO_FREE char *word = text_format("%s%.*s", sign, (int)length, text);
    if (length && length <= LONGEST_BYTES && words->count < MOST_WORDS)
        list_add_once(words, word);
}

static bool may_be_outside(const char *word, const char *workspace)
{
    static const char *const everywhere[] = {"/usr", "/bin", "/lib", "/dev", "/proc", "/.sharness"};
    for (size_t i = 0; i < COUNT(everywhere); i++)
        if (path_within(word, everywhere[i]))
            return false;
    return text_starts(word, "~/") ||
           (*word == '/' && word[1] && word[1] != '/' && !(workspace && path_within(word, workspace)));
}

void command_missed(const char *text, bool is_output, const char *workspace, struct list *words)
{
    AUTO_FREE char *start = text_slice(text, strnlen(text, SEARCHED_BYTES));
    bool is_readonly = is_output && strcasestr(start, "read-only file system");
    size_t length;
    for (const char *at = start; *at; at += length + !length) {
        /* What is left of a curly quote. */
        at += text_starts(at, "\x80\x98") ? 2 : 0;
        AUTO_FREE char *word = text_slice(at, length = strcspn(at, WORD_END));
        const char *rest = at + length, *variable = strchr(word, '$');
        if (may_be_outside(word, workspace))
            add(words, is_readonly ? ">" : "", word, length - text_ends(word, "."));
        else if (is_output && (text_starts(rest, ": command not found") || text_starts(rest, ": not found")))
            add(words, "", word, length);
        else if (variable && (variable += 1 + (variable[1] == '{')))
            add(words, "$", variable, strspn(variable, NAME_LETTERS));
        else if (is_output && strchr(word, '_') && strspn(word, CAPITALS "0123456789_.") == length)
            add(words, "$", word, strcspn(word, "."));
    }
}
