#define PCRE2_CODE_UNIT_WIDTH 8

#include "manifest/sections.h"

#include <pcre2.h>

enum { LIMIT_OWN_RULES = 256 };

static void check_pattern(struct inspection *inspection, const json_t *value)
{
    int problem;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)json_string_value(value), PCRE2_ZERO_TERMINATED, PCRE2_NEVER_UTF,
                                     &problem, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR reason[200];
        pcre2_get_error_message(problem, reason, sizeof reason);
        inspection_problem(inspection, "is not a regular expression: %s at offset %zu", (char *)reason, offset);
    }
    pcre2_code_free(code);
}

static void check_rule_count(struct inspection *inspection, const json_t *value)
{
    if (json_array_size(value) > LIMIT_OWN_RULES)
        inspection_problem(inspection, "has more than %d rules", LIMIT_OWN_RULES);
}

static const struct field rule_fields[] = {
    {"name", &shape_name, true, INTO(struct pattern_rule, name)},
    {"keyword", &shape_text, INTO(struct pattern_rule, keyword)},
    {"pattern", SHAPE(.type = SHAPE_TEXT, .check = check_pattern), true, INTO(struct pattern_rule, pattern)},
    {0},
};

static const struct field filter_fields[] = {
    {"rules",
     SHAPE(.type = SHAPE_LIST, .element = SHAPE(.type = SHAPE_OBJECT, .fields = rule_fields),
           .check = check_rule_count),
     INTO_ROWS(struct filter_rules, rules)},
    {"allow", &shape_texts, INTO(struct filter_rules, allow)},
    {0},
};
const struct shape shape_filter = {.type = SHAPE_OBJECT, .fields = filter_fields};
