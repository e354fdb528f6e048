#include "llm/select.h"

#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { WORD_SIZE = 96 };

/* False unless it is a string that fits, with no U+0000. */
static bool read_word(const struct outline *outline, const struct node *node, char word[WORD_SIZE])
{
    size_t length = 0;
    if (node->type != NODE_STRING)
        return false;
    for (size_t at = node->start; at < node->end;) {
        if (length + 4 >= WORD_SIZE)
            return false;
        length += string_step(outline->text, &at, word + length);
    }
    word[length] = '\0';
    return strlen(word) == length;
}

void select_camel_case(char *key)
{
    char *end = key;
    for (const char *at = key; *at; at++) {
        bool joins = at > key && at[0] == '_' && islower((unsigned char)at[1]);
        at += joins;
        *end++ = (char)(joins ? toupper((unsigned char)*at) : *at);
    }
    *end = '\0';
}

/* The next letter as the most lenient reader sees it. Go's folds the long s and the Kelvin sign too. */
static int folded_letter(const char **text)
{
    static const struct {
        const char *spelling;
        char letter;
    } others[] = {{"\xc5\xbf", 's'}, {"\xe2\x84\xaa", 'k'}};
    for (size_t i = 0; i < COUNT(others); i++) {
        if (text_starts(*text, others[i].spelling)) {
            *text += strlen(others[i].spelling);
            return others[i].letter;
        }
    }
    return **text ? tolower((unsigned char)*(*text)++) : 0;
}

enum spelling { SPELLED_OTHERWISE, SPELLED_NEARLY, SPELLED_EXACTLY };

static enum spelling compare_key(const struct selector *selector, const struct node *key, const char *name)
{
    const char *text = selector->outline->text + key->start;
    /* Nearly every key is the name itself, or first differs from it in a plain letter. */
    size_t same = 0, length = key->end - key->start;
    while (same < length && text[same] == name[same] && name[same] != '_')
        same++;
    if (same == length)
        return name[same] ? SPELLED_OTHERWISE : SPELLED_EXACTLY;
    if (isascii(text[same]) && text[same] != '\\' && text[same] != '_' && (text[same] | ' ') != (name[same] | ' '))
        return SPELLED_OTHERWISE;
    if (!key->has_escapes && length > 3 * strlen(name))
        return SPELLED_OTHERWISE;
    char word[WORD_SIZE] = "";
    if (!read_word(selector->outline, key, word))
        return SPELLED_OTHERWISE;
    if (selector->grammar->has_snake_case)
        select_camel_case(word);
    if (text_equal(word, name))
        return SPELLED_EXACTLY;
    const char *rest = word;
    for (int letter = 1; letter;) {
        letter = folded_letter(&rest);
        if (letter != folded_letter(&name))
            return SPELLED_OTHERWISE;
    }
    return SPELLED_NEARLY;
}

const struct node *select_member(const struct selector *selector, const struct node *object, const char *name)
{
    const struct node *value = NULL;
    if (!node_is(object, NODE_OBJECT))
        return NULL;
    EACH_KEY (key, object) {
        enum spelling spelling = compare_key(selector, key, name);
        if (spelling == SPELLED_NEARLY || (spelling == SPELLED_EXACTLY && value))
            selector->outline->repeated_key = name;
        if (spelling == SPELLED_EXACTLY)
            value = key + 1;
    }
    return node_is(value, NODE_NULL) ? NULL : value;
}

/* A second key of that name is noted only where one of the two would make a difference. */
static bool has_value(const struct selector *selector, const struct node *object, const char *name, const char *glob)
{
    char word[WORD_SIZE];
    if (object->type != NODE_OBJECT)
        return false;
    EACH_KEY (key, object)
        if (compare_key(selector, key, name) && read_word(selector->outline, key + 1, word) && glob_name(glob, word))
            return select_member(selector, object, name);
    return false;
}

static bool is_data_key(const struct selector *selector, const struct node *key)
{
    for (const char *const *name = selector->grammar->data_keys; *name; name++)
        if (compare_key(selector, key, *name) == SPELLED_EXACTLY)
            return true;
    return false;
}

struct walk {
    const struct selector *selector;
    const struct place *place;
    place_visit *visit; /* optional */
    void *context;
    const struct node *found;
};

static void follow(struct walk *walk, const struct node *node, const char *const *path);

/* It does not look inside a member that it has found: a tool, or a list of them, is one whatever it holds. */
/* NOLINTNEXTLINE(misc-no-recursion): the outline's depth is bounded */
static void follow_anywhere(struct walk *walk, const struct node *node, const char *const *path)
{
    if (node->type == NODE_ARRAY) {
        EACH_CHILD (child, node)
            follow_anywhere(walk, child, path);
    }
    if (node->type != NODE_OBJECT)
        return;
    follow(walk, node, path);
    enum meaning meaning = walk->place->meaning;
    const struct node *found = meaning == IS_TOOLS || meaning == IS_ADDED_TOOL ? walk->found : NULL;
    EACH_KEY (key, node)
        if (key[1].size > 1 && key + 1 != found && !is_data_key(walk->selector, key))
            follow_anywhere(walk, key + 1, path);
}

/* NOLINTNEXTLINE(misc-no-recursion): the outline's depth is bounded */
static void follow(struct walk *walk, const struct node *node, const char *const *path)
{
    if (!node)
        return;
    if (!*path) {
        walk->found = node;
        if (walk->visit)
            walk->visit(walk->context, walk->place, node);
    } else if (**path == '=') {
        follow(walk, has_value(walk->selector, node, path[1], path[2]) ? node : NULL, path + 3);
    } else if (**path == '~') {
        follow(walk, has_value(walk->selector, node, path[1], path[2]) ? NULL : node, path + 3);
    } else if (**path == '!') {
        follow(walk, select_member(walk->selector, node, path[1]) ? NULL : node, path + 2);
    } else if (**path != '*') {
        follow(walk, select_member(walk->selector, node, *path), path + 1);
    } else if (text_equal(*path, ANYWHERE)) {
        follow_anywhere(walk, node, path + 1);
    } else if (node->type == NODE_ARRAY) {
        EACH_CHILD (child, node)
            follow(walk, child, path + 1);
    }
}

void select_places(const struct selector *selector, const struct place *places, enum meaning first, enum meaning last,
                   place_visit *visit, void *context)
{
    for (const struct place *place = places; place->meaning; place++)
        if (place->meaning >= first && place->meaning <= last)
            follow(&(struct walk){selector, place, visit, context}, selector->outline->nodes, place->path);
}

const struct node *select_one(const struct selector *selector, const struct node *node, const char *const *path)
{
    struct walk walk = {selector, &(struct place){0}};
    follow(&walk, node, path);
    return walk.found;
}
