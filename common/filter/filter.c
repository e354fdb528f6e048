#include "base/memory.h"
#include "base/text.h"
#include "filter/scanner.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#define PLACEHOLDER_START "[filtered:"
#define EDGE_BYTES (LIMIT_MATCH_BYTES * 3 / 2) /* covers the longest match, in base64 too */
enum { KEY_BYTES = 32, TAG_BYTES = 4, LONGEST_KIND = 64, SHORTEST_EXACT = 8, LIMIT_RESCANS = 8 };

static bool add_own_rule(struct filter *filter, const struct pattern_rule *rule, struct error *error)
{
    const char *name = rule->name, *keyword = rule->keyword;
    int problem;
    size_t offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)rule->pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_USE_OFFSET_LIMIT | PCRE2_MULTILINE | PCRE2_NEVER_UTF, &problem, &offset, NULL);
    if (!code)
        return fail(error, "the pattern of the filter rule %s is not a regular expression", name);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    filter->own_rules = array_grow(filter->own_rules, filter->own_rule_count, sizeof *filter->own_rules);
    filter->own_rules[filter->own_rule_count++] =
        (struct own_rule){text_copy(name), keyword ? text_copy(keyword) : NULL, code};
    return true;
}

static bool tools_make(struct tools *tools, const hs_database_t *database)
{
    tools->match = must(pcre2_match_data_create(1, NULL));
    tools->limits = must(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(tools->limits, LIMIT_MATCH_STEPS);
    return hs_alloc_scratch(database, &tools->scratch) == HS_SUCCESS;
}

static void tools_free(struct tools *tools)
{
    for (size_t i = 0; i < builtin_rule_count; i++)
        pcre2_code_free(tools->codes[i]);
    pcre2_match_data_free(tools->match);
    pcre2_match_context_free(tools->limits);
    hs_free_scratch(tools->scratch);
}

static bool load_rules(struct filter *filter, const struct filter_rules *own, struct error *error)
{
    hs_error_t status =
        hs_deserialize_database((const char *)builtin_database, builtin_database_size, &filter->database);
    if (status == HS_ARCH_ERROR)
        return fail(error, "this processor lacks the vector instructions that the secret scanner needs");
    if (status != HS_SUCCESS || !tools_make(&filter->tools, filter->database))
        return fail(error, "the secret rules do not suit the installed Hyperscan (%s); rebuild SHarness", hs_version());
    list_extend(&filter->allowed, &own->allow);
    for (size_t i = 0; i < own->rules.count; i++)
        if (!add_own_rule(filter, &own->rules.items[i], error))
            return false;
    return true;
}

struct filter *filter_new(const struct manifest *manifest, const unsigned char *key, struct error *error)
{
    struct filter *filter = allocate(sizeof *filter);
    filter->key = secret_copy(key, KEY_BYTES);
    if (load_rules(filter, manifest ? &manifest->filter : &(struct filter_rules){0}, error))
        return filter;
    filter_free(filter);
    return NULL;
}

struct filter *filter_twin(struct filter *filter)
{
    if (!filter->twin) {
        filter->twin = allocate(sizeof *filter->twin);
        if (!tools_make(&filter->twin->tools, filter->database))
            abort();
    }
    struct tools own = filter->twin->tools;
    *filter->twin = *filter;
    filter->twin->tools = own;
    return filter->twin;
}

/* A finding may outlive its value. */
static const char *keep_kind(struct filter *filter, const char *kind)
{
    list_add_once(&filter->exact_kinds, kind);
    char **kept = filter->exact_kinds.items;
    while (!text_equal(*kept, kind))
        kept++;
    return *kept;
}

bool filter_add_exact(struct filter *filter, const char *kind, const struct secret *value)
{
    size_t length = secret_length(value);
    /* A stand-in such as "x" or "ollama" for a local model is no secret, and would shred ordinary text. */
    if (length < SHORTEST_EXACT)
        return false;
    struct exact_value *values = filter->exact_values;
    size_t at = 0;
    while (at < filter->exact_value_count && !secret_equal(values[at].value, value))
        at++;
    bool is_new = at == filter->exact_value_count;
    if (is_new) {
        at = MIN(at, LIMIT_EXACT_VALUES - 1);
        filter->exact_value_count = at + 1;
        secret_free(values[at].value);
        values[at] = (struct exact_value){keep_kind(filter, kind), secret_copy(secret_bytes(value), length)};
    }
    struct exact_value latest = values[at];
    memmove(values + 1, values, at * sizeof *values);
    values[0] = latest;
    return is_new;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    tools_free(&filter->tools);
    if (filter->twin)
        tools_free(&filter->twin->tools);
    free(filter->twin);
    for (size_t i = 0; i < filter->own_rule_count; i++) {
        free(filter->own_rules[i].kind);
        free(filter->own_rules[i].keyword);
        pcre2_code_free(filter->own_rules[i].code);
    }
    for (size_t i = 0; i < filter->exact_value_count; i++)
        secret_free(filter->exact_values[i].value);
    free(filter->own_rules);
    list_free(&filter->exact_kinds);
    list_free(&filter->allowed);
    hs_free_database(filter->database);
    secret_free(filter->key);
    free(filter);
}

struct search {
    struct filter *filter;
    const char *text;
    struct finding *findings;
    size_t count;
    size_t length;
    const char *open_block;
    bool is_tentative, has_placeholder; /* as in a pass */
};

static void run_between(struct search *search, size_t start, size_t end, struct pass *pass)
{
    *pass = (struct pass){.filter = search->filter, .text = search->text + start, .length = end - start};
    pass->is_tentative = search->is_tentative;
    pass_run(pass);
    search->has_placeholder |= pass->has_placeholder;
    if (end == search->length && pass->open_block && (!search->open_block || pass->open_block < search->open_block))
        search->open_block = pass->open_block;
}

/* A long text that held no secret can gain one only near its new ends. */
static bool stays_clean(struct search *search, size_t start, size_t end)
{
    if (end - start < 3 * EDGE_BYTES)
        return false;
    struct pass head, tail;
    run_between(search, start, start + EDGE_BYTES, &head);
    run_between(search, end - EDGE_BYTES, end, &tail);
    free(head.found.items);
    free(tail.found.items);
    return head.found.count + tail.found.count == 0;
}

/*
 * A placeholder ends the text on either side of it. So that filtering twice changes nothing, the text between two
 * secrets is searched again as the second time would see it.
 */
static void find_between(struct search *search, size_t start, size_t end, int rescans) /* NOLINT(misc-no-recursion) */
{
    if (start == end || (rescans < LIMIT_RESCANS && stays_clean(search, start, end)))
        return;
    struct pass pass;
    run_between(search, start, end, &pass);
    size_t done = start;
    for (size_t i = 0; i < pass.found.count; i++) {
        const struct finding *found = &pass.found.items[i].finding;
        if (rescans > 0)
            find_between(search, done, start + found->start, rescans - 1);
        done = start + found->end;
        search->findings = array_grow(search->findings, search->count, sizeof *search->findings);
        search->findings[search->count++] = (struct finding){start + found->start, done, found->kind, found->is_known};
    }
    if (pass.found.count > 0 && rescans > 0)
        find_between(search, done, end, rescans - 1);
    free(pass.found.items);
}

size_t filter_search(struct filter *filter, const char *text, size_t length, struct finding **findings,
                     const char **open_block)
{
    struct search search = {filter, text, .length = length, .is_tentative = true};
    find_between(&search, 0, length, LIMIT_RESCANS);
    search.is_tentative = false;
    for (size_t at = 0; search.has_placeholder && at < length;) {
        size_t skipped = 0;
        const char *placeholder = placeholder_find(text + at, length - at, &skipped);
        size_t end = placeholder ? (size_t)(placeholder - text) : length;
        find_between(&search, at, end, LIMIT_RESCANS);
        at = end + skipped;
    }
    *findings = search.findings;
    *open_block = search.open_block;
    return search.count;
}

bool filter_kind_is_by_context(const char *kind)
{
    /* By address, since a manifest's rule may have the same name. */
    for (const struct rule *rule = builtin_rules; rule < builtin_rules + builtin_rule_count; rule++)
        if (rule->kind == kind)
            return rule->group == GROUP_CONTEXT || (rule->check != CHECK_FORMAT && strstr(rule->pattern, "\\K"));
    return name_gives_kind(kind);
}

size_t filter_find(struct filter *filter, const char *text, size_t length, struct finding **findings)
{
    const char *open_block;
    return filter_search(filter, text, length, findings, &open_block);
}

size_t filter_find_member(struct filter *filter, const char *name, size_t name_length, const char *value, size_t length,
                          struct finding **findings)
{
    size_t count = filter_find(filter, value, length, findings);
    if (count > 0 || length > LIMIT_VALUE_BYTES || !name_read(name, name_length).kind)
        return count;
    /* Spelt as in a file, it gets the placeholder that it would get there. */
    char quote = memchr(value, '"', length) ? '\'' : '"';
    AUTO_BUFFER member = {0};
    buffer_printf(&member, "\"%.*s\": %c", (int)name_length, name, quote);
    size_t start = member.length;
    buffer_append(&member, value, length);
    buffer_append(&member, &quote, 1);
    size_t total = filter_find(filter, member.data, member.length, findings);
    for (size_t i = 0; i < total; i++) {
        struct finding found = (*findings)[i];
        if (found.start >= start && found.start < start + length)
            (*findings)[count++] = (struct finding){found.start - start, MIN(found.end - start, length), found.kind};
    }
    return count;
}

size_t filter_replace(struct filter *filter, const char *text, size_t length, struct buffer *filtered)
{
    AUTO_FREE struct finding *findings = NULL;
    size_t count = filter_find(filter, text, length, &findings), done = 0;
    for (size_t i = 0; i < count; i++) {
        buffer_append(filtered, text + done, findings[i].start - done);
        filter_placeholder(filter, text, &findings[i], filtered);
        done = findings[i].end;
    }
    buffer_append(filtered, text + done, length - done);
    return count;
}

void filter_placeholder(const struct filter *filter, const char *text, const struct finding *finding,
                        struct buffer *placeholder)
{
    unsigned char digest[crypto_generichash_BYTES];
    crypto_generichash_state state;
    crypto_generichash_init(&state, secret_bytes(filter->key), KEY_BYTES, sizeof digest);
    /* A word has one tag whether it is coloured or not, and a key has one in its file and in a numbered listing. */
    const char *secret = text + finding->start;
    size_t length = finding->end - finding->start;
    AUTO_WIPED visible = {0};
    /* The rule for private keys takes in the escape that ends a coloured line, and its tags are fixed. */
    bool has_reset = length > strlen("\033[m") && memcmp(secret + length - strlen("\033[m"), "\033[m", 3) == 0;
    bool is_word = !memchr(secret, '\n', length) && !(has_reset && text_equal(finding->kind, "private-key"));
    if (is_word && escapes_remove(secret, length, &visible)) {
        secret = buffer_text(&visible);
        length = visible.length;
    }
    for (size_t at = 0; at < length;) {
        const char *newline = memchr(secret + at, '\n', length - at);
        size_t end = newline ? (size_t)(newline - secret) + 1 : length;
        crypto_generichash_update(&state, (const unsigned char *)secret + at, end - at);
        at = end + line_number_length(secret + end, length - end);
    }
    crypto_generichash_final(&state, digest, sizeof digest);
    char tag[2 * TAG_BYTES + 1];
    sodium_bin2hex(tag, sizeof tag, digest, TAG_BYTES);
    buffer_printf(placeholder, PLACEHOLDER_START "%s:%s]", finding->kind, tag);
}

/* The length of the placeholder that starts the text, or 0. */
static size_t placeholder_length_at(const char *text, size_t length)
{
    size_t kind = strlen(PLACEHOLDER_START), at = kind;
    if (length < kind || memcmp(text, PLACEHOLDER_START, kind) != 0)
        return 0;
    while (at < length && at - kind < LONGEST_KIND &&
           (isalnum((unsigned char)text[at]) || text[at] == '.' || text[at] == '_' || text[at] == '-'))
        at++;
    size_t close = at + 1 + (size_t)2 * TAG_BYTES;
    if (at == kind || close >= length || text[at] != ':' || text[close] != ']')
        return 0;
    while (++at < close)
        if (!isxdigit((unsigned char)text[at]) || isupper((unsigned char)text[at]))
            return 0;
    return close + 1;
}

const char *placeholder_find(const char *text, size_t length, size_t *placeholder_length)
{
    const char *end = text + length;
    for (const char *at = text; at < end && (at = memchr(at, '[', (size_t)(end - at))); at++) {
        size_t found = placeholder_length_at(at, (size_t)(end - at));
        if (found) {
            *placeholder_length = found;
            return at;
        }
    }
    return NULL;
}
