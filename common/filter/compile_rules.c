/* A build tool: `compile_rules rules.txt` prints the C that rules.h declares, so that no role compiles a database. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/list.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/rules.h"

#include <ctype.h>
#include <hs.h>
#include <stdio.h>
#include <string.h>

enum { LIMIT_KEYWORDS = 1024 };

struct compilation {
    struct list macros; /* <name>=text */
    struct list literals;
    unsigned flags[LIMIT_KEYWORDS], ids[LIMIT_KEYWORDS];
    size_t lengths[LIMIT_KEYWORDS];
    int owners[LIMIT_KEYWORDS];
    int rule_count;
};

static char *next_word(char **line)
{
    char *word = strsep(line, " ");
    if (*line)
        *line += strspn(*line, " ");
    return word;
}

static char *expand(const struct list *macros, const char *text)
{
    AUTO_BUFFER expanded = {0};
    while (*text) {
        AUTO_FREE char *name = text_slice(text, strcspn(text, ">") + (strchr(text, '>') != NULL));
        const char *value = *text == '<' && !strchr(name, '=') ? environment_get(macros, name) : NULL;
        buffer_append(&expanded, value ? value : text, value ? strlen(value) : 1);
        text += value ? strlen(name) : 1;
    }
    return buffer_take(&expanded);
}

static void add_literal(struct compilation *all, const char *literal, unsigned flags, int owner)
{
    size_t index = all->literals.count;
    if (index == LIMIT_KEYWORDS)
        abort();
    list_add(&all->literals, literal);
    all->flags[index] = flags;
    all->ids[index] = (unsigned)index;
    all->lengths[index] = strlen(literal);
    all->owners[index] = owner;
}

static void add_keyword(struct compilation *all, char *keyword)
{
    bool any_case = *keyword == '~';
    keyword += strspn(keyword, "~<");
    for (char *space = strstr(keyword, "\\s"); space; space = strstr(space, "\\s")) {
        *space = ' ';
        memmove(space + 1, space + 2, strlen(space + 2) + 1);
    }
    add_literal(all, keyword, any_case ? HS_FLAG_CASELESS : 0, all->rule_count);
}

static void print_rule(const char *kind, char *check, const char *pattern, bool starts_earlier)
{
    printf("    {\"%s\", \"", kind);
    for (; *pattern; pattern++)
        printf(strchr("\\\"?", *pattern) ? "\\%c" : "%c", *pattern);
    for (char *letter = check; *letter; letter++)
        *letter = (char)toupper(*letter);
    printf("\", CHECK_%s, %d},\n", check, starts_earlier);
}

static bool read_line(struct compilation *all, char *line, struct error *error)
{
    char *kind = next_word(&line), *second = next_word(&line);
    if (line && text_equal(kind, "let")) {
        AUTO_FREE char *name = text_format("<%s>", second), *text = expand(&all->macros, line);
        environment_set(&all->macros, name, text);
        return true;
    }
    char *keywords = next_word(&line);
    if (!line || all->rule_count == LIMIT_BUILTIN_RULES)
        return fail(error, "the rule %s lacks a column, or is one too many", kind);
    AUTO_FREE char *pattern = expand(&all->macros, line);
    print_rule(kind, second, pattern, *keywords == '<');
    while (keywords)
        add_keyword(all, strsep(&keywords, ","));
    all->rule_count++;
    return true;
}

static bool print_database(const struct compilation *all, struct error *error)
{
    /* No optional CPU feature: a package must run on machines older than the one that built it. */
    const hs_platform_info_t platform = {.tune = HS_TUNE_FAMILY_GENERIC};
    hs_database_t *database = NULL;
    hs_compile_error_t *problem = NULL;
    if (hs_compile_lit_multi((const char *const *)all->literals.items, all->flags, all->ids, all->lengths,
                             (unsigned)all->literals.count, HS_MODE_BLOCK, &platform, &database, &problem))
        return fail(error, "%s", problem->message);
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    hs_error_t status = hs_serialize_database(database, &bytes, &size);
    hs_free_database(database);
    if (status != HS_SUCCESS)
        return fail(error, "cannot serialise the database");
    printf("const size_t builtin_database_size = %zu;\nconst unsigned char builtin_database[] = {", size);
    for (size_t at = 0; at < size; at++)
        printf("%u,%s", (unsigned char)bytes[at], at % 32 ? "" : "\n");
    puts("};");
    return true;
}

static bool compile(struct compilation *all, const char *path, struct error *error)
{
    AUTO_BUFFER text = {0};
    AUTO_LIST lines = {0};
    if (!file_read(path, MIB, &text, error))
        return false;
    list_split(&lines, buffer_text(&text), '\n');
    puts("#include \"filter/rules.h\"\nconst struct rule builtin_rules[] = {");
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i][0] != '#' && !read_line(all, lines.items[i], error))
            return false;
    printf("};\nconst size_t builtin_rule_count = %d;\nconst struct keyword builtin_keywords[] = {\n", all->rule_count);
    for (size_t i = 0; i < all->literals.count; i++)
        printf("    {%d, %zu},\n", all->owners[i], all->lengths[i]);
    puts("};");
    return print_database(all, error);
}

int main(int argc, char **argv)
{
    static struct compilation all;
    struct error error = {"usage: compile_rules RULES"};
    return argc == 2 && compile(&all, argv[1], &error) ? 0 : report(&error, EXIT_CHECK_FAILED);
}
