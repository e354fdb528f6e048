/* Keywords are found with vector instructions; a rule's pattern runs only where one of its keywords is. */
#include "base/memory.h"
#include "filter/scanner.h"
#include "filter/value.h"

#include <string.h>
#include <sys/param.h>

enum group rank_group(int rank)
{
    return rank < 0 ? GROUP_FIRST : rank == RANK_KNOWN ? GROUP_FORMAT : builtin_rules[rank].group;
}

static bool is_allowed(const struct filter *filter, const char *value, size_t length)
{
    for (size_t i = 0; i < filter->allowed.count; i++)
        if (strlen(filter->allowed.items[i]) == length && memcmp(filter->allowed.items[i], value, length) == 0)
            return true;
    return false;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

void pass_add(struct pass *pass, struct finding finding, int rank)
{
    if (finding.start >= finding.end)
        return;
    if (rank != RANK_EXACT && is_allowed(pass->filter, pass->text + finding.start, finding.end - finding.start))
        return;
    /* Half a character would make the text around a placeholder invalid. Visible text is widened by its caller. */
    const int steps = pass->is_visible ? 0 : 3;
    for (int step = 0; step < steps && finding.start > 0 && continues_character(pass->text[finding.start]); step++)
        finding.start--;
    for (int step = 0; step < steps && finding.end < pass->length && continues_character(pass->text[finding.end]);
         step++)
        finding.end++;
    struct candidates *found = &pass->found;
    found->items = array_grow(found->items, found->count, sizeof *found->items);
    found->items[found->count++] = (struct candidate){finding, rank};
}

const pcre2_code *builtin_code(struct filter *filter, size_t index)
{
    if (!filter->tools.codes[index]) {
        const struct rule *rule = &builtin_rules[index];
        int problem;
        size_t offset;
        filter->tools.codes[index] =
            must(pcre2_compile((PCRE2_SPTR)rule->pattern, PCRE2_ZERO_TERMINATED,
                               PCRE2_USE_OFFSET_LIMIT | PCRE2_NO_START_OPTIMIZE, &problem, &offset, NULL));
        pcre2_jit_compile(filter->tools.codes[index], PCRE2_JIT_COMPLETE);
    }
    return filter->tools.codes[index];
}

enum outcome pass_match(const struct pass *pass, const pcre2_code *code, size_t first, size_t last, size_t end,
                        struct finding *finding)
{
    const struct filter *filter = pass->filter;
    pcre2_set_offset_limit(filter->tools.limits, last);
    PCRE2_SPTR text = (PCRE2_SPTR)pass->text;
    int result = pcre2_jit_match(code, text, end, first, PCRE2_NOTEMPTY, filter->tools.match, filter->tools.limits);
    /* Where executable memory is refused, the interpreter gives the same results. */
    if (result == PCRE2_ERROR_JIT_BADOPTION)
        result = pcre2_match(code, text, end, first, PCRE2_NOTEMPTY, filter->tools.match, filter->tools.limits);
    if (result == PCRE2_ERROR_NOMATCH)
        return NO_MATCH;
    const size_t *offsets = pcre2_get_ovector_pointer(filter->tools.match);
    finding->start = result < 0 ? first : offsets[0];
    finding->end = result < 0 ? end : offsets[1];
    return result < 0 ? TOO_COSTLY : MATCH;
}

/* Returns where the match ends, or 0. */
static size_t try_builtin(struct pass *pass, int index, size_t at)
{
    const struct rule *rule = &builtin_rules[index];
    struct finding finding = {.kind = rule->kind};
    size_t first = rule->starts_earlier ? at - MIN(at, LIMIT_BEFORE_KEYWORD) : at;
    enum outcome outcome =
        pass_match(pass, builtin_code(pass->filter, (size_t)index), MAX(first, pass->rule_done[index]), at,
                   MIN(pass->length, at + LIMIT_MATCH_BYTES), &finding);
    if (outcome == NO_MATCH || (rule->group == GROUP_CONTEXT && finding.start >= at + LIMIT_LEAD_IN))
        return 0;
    if (rule->check == CHECK_KUBERNETES || rule->check == CHECK_TERRAFORM) {
        (rule->check == CHECK_KUBERNETES ? block_read_kubernetes : block_read_terraform)(pass, index, at);
        return finding.end;
    }
    if (rule->check == CHECK_PEM) {
        struct key_body body = private_key_body(pass->text, pass->length, finding.end);
        finding = (struct finding){body.start, body.end, rule->kind};
    }
    bool is_secret =
        outcome == TOO_COSTLY || value_is_secret(rule->check, pass->text + finding.start, finding.end - finding.start);
    if (is_secret)
        pass_add(pass, finding, index);
    if (is_secret || rule->check == CHECK_FORMAT || rule->group != GROUP_FIRST)
        pass->rule_done[index] = finding.end;
    return finding.end;
}

static int on_keyword(unsigned id, unsigned long long from, unsigned long long to, unsigned flags, void *context)
{
    (void)from, (void)flags;
    struct pass *pass = context;
    const struct keyword *keyword = &builtin_keywords[id];
    const struct rule *rule = &builtin_rules[keyword->rule];
    size_t at = to - keyword->length;
    if (rule->check == CHECK_ESCAPES) {
        pass->has_escapes = !pass->is_visible;
        return 0;
    }
    if (rule->check == CHECK_PLACEHOLDER) {
        pass->has_placeholder = pass->is_tentative;
        return pass->has_placeholder;
    }
    if (at < pass->rule_done[keyword->rule] || (pass->has_escapes && rule->group == GROUP_CONTEXT))
        return 0;
    if (rule->check == CHECK_ASSIGNMENT) {
        if (name_word_ends(pass->text, to, pass->length))
            pass->rule_done[keyword->rule] = assignment_read(pass, keyword->rule, at);
        return 0;
    }
    size_t end = try_builtin(pass, keyword->rule, at);
    while (rule->repeats && end > 0 && end - at < LIMIT_MATCH_BYTES)
        end = try_builtin(pass, keyword->rule, end);
    return 0;
}

static size_t line_end(const struct pass *pass, size_t at, size_t limit)
{
    limit = MIN(limit, pass->length);
    const char *found = memchr(pass->text + at, '\n', limit - at);
    return found ? (size_t)(found - pass->text) : limit;
}

/* A manifest's pattern is anyone's, so it sees one line, and a bounded part of that, at a time. */
static size_t try_own(struct pass *pass, const struct own_rule *rule, size_t at, size_t last)
{
    while (at <= last && at < pass->length) {
        struct finding finding = {.kind = rule->kind};
        size_t end = line_end(pass, at, last + LIMIT_OWN_MATCH_BYTES);
        if (pass_match(pass, rule->code, at, last, end, &finding) == NO_MATCH) {
            at = MIN(end, last) + 1;
        } else {
            pass_add(pass, finding, RANK_OWN);
            at = MAX(finding.end, at + 1);
        }
    }
    return at;
}

static void find_own(struct pass *pass, const struct own_rule *rule)
{
    size_t done = 0;
    while (!rule->keyword && done < pass->length)
        done = try_own(pass, rule, done, done + LIMIT_OWN_MATCH_BYTES);
    for (size_t at = 0; rule->keyword && at < pass->length; at++) {
        const char *found = memmem(pass->text + at, pass->length - at, rule->keyword, strlen(rule->keyword));
        if (!found)
            break;
        at = (size_t)(found - pass->text);
        const char *newline = memrchr(found - MIN(at, LIMIT_BEFORE_KEYWORD), '\n', MIN(at, LIMIT_BEFORE_KEYWORD));
        size_t first = newline ? (size_t)(newline - pass->text) + 1 : at - MIN(at, LIMIT_BEFORE_KEYWORD);
        done = try_own(pass, rule, MAX(first, done), line_end(pass, at, at + LIMIT_BEFORE_KEYWORD));
    }
}

static void find_exact(struct pass *pass, const struct exact_value *exact)
{
    size_t size = secret_length(exact->value), at = 0;
    const char *found;
    while ((found = memmem(pass->text + at, pass->length - at, secret_bytes(exact->value), size))) {
        at = (size_t)(found - pass->text) + size;
        pass_add(pass, (struct finding){at - size, at, exact->kind}, RANK_EXACT);
    }
}

void pass_run(struct pass *pass)
{
    const struct filter *filter = pass->filter;
    hs_error_t status = HS_INVALID;
    if (pass->length <= UINT32_MAX)
        status =
            hs_scan(filter->database, pass->text, (unsigned)pass->length, 0, filter->tools.scratch, on_keyword, pass);
    if (pass->has_placeholder) {
        pass->found.count = 0;
        pass->open_block = NULL;
        return;
    }
    if (status != HS_SUCCESS)
        pass_add(pass, (struct finding){0, pass->length, "unscanned"}, RANK_EXACT);
    for (size_t i = 0; i < filter->own_rule_count; i++)
        find_own(pass, &filter->own_rules[i]);
    for (size_t i = 0; i < filter->exact_value_count; i++)
        find_exact(pass, &filter->exact_values[i]);
    known_search(pass);
    if (!pass->is_decoded)
        base64_search(pass);
    if (pass->has_escapes)
        escapes_search(pass);
    overlaps_resolve(&pass->found, pass->text);
}
