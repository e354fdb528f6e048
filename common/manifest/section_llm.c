#include "base/text.h"
#include "manifest/models.h"
#include "manifest/sections.h"

#include <stdio.h>
#include <string.h>

static void check_upstream(struct inspection *inspection, const json_t *value)
{
    struct url url;
    const char *problem = llm_parse_upstream(json_string_value(value), &url);
    if (problem)
        inspection_problem(inspection, "%s", problem);
}

static void check_pin(struct inspection *inspection, const json_t *value)
{
    static const struct shape hashes = {.type = SHAPE_LIST, .element = &shape_hash};
    const char *text = json_string_value(value);
    if (json_is_array(value))
        inspection_visit(inspection, &hashes, value);
    else if (!text || strlen(text) != json_string_length(value) ||
             (!text_equal(text, "*") && !hash_is_wellformed(text)))
        inspection_problem(inspection, "must be \"*\", a sha256: hash, or a list of hashes");
}

static void check_url_glob(struct inspection *inspection, const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text_equal(text, "*") && !text_starts(text, "https://") && !text_starts(text, "http://"))
        inspection_problem(inspection, "must be \"*\" or a URL, which may hold * and **");
}

static void store_tools(void *manifest, const struct field *field, const json_t *map, void *member)
{
    struct llm_rules *rules = member;
    struct tool_rules *row = store_allocate(manifest, json_object_size(map), sizeof *row);
    rules->tools.items = row;
    rules->tools.count = json_object_size(map);
    const char *name;
    json_t *pins;
    json_object_foreach ((json_t *)map, name, pins) {
        row->name = name;
        store_texts(manifest, field, pins, &row->pins);
        row++;
    }
}

static const struct shape shape_url_globs = {.type = SHAPE_LIST,
                                             .element = SHAPE(.type = SHAPE_TEXT, .check = check_url_glob)};

static const struct field llm_fields[] = {
    DAEMON_FIELDS(struct llm_rules),
    {"upstream", SHAPE(.type = SHAPE_TEXT, .check = check_upstream), INTO(struct llm_rules, upstream)},
    {"ca_file", &shape_path, INTO(struct llm_rules, ca_file)},
    {"secret", &shape_name, INTO(struct llm_rules, secret)},
    {"auth", ONE_OF([AUTH_API_KEY] = "x-api-key", [AUTH_BEARER] = "bearer"), INTO(struct llm_rules, auth)},
    {"models", &shape_texts, INTO(struct llm_rules, models)},
    {"tools", MAP_OF(&shape_text, SHAPE(.type = SHAPE_ANY, .check = check_pin)), .store = store_tools},
    {"server_tools", &shape_texts, INTO(struct llm_rules, server_tools)},
    {"mcp_servers", &shape_url_globs, INTO(struct llm_rules, mcp_servers)},
    {"url_sources", &shape_url_globs, INTO(struct llm_rules, url_sources)},
    {"max_tokens", &shape_count, INTO(struct llm_rules, max_tokens)},
    {"token_budget", &shape_count, INTO(struct llm_rules, token_budget)},
    {0},
};
const struct shape shape_llm = {.type = SHAPE_OBJECT, .fields = llm_fields};
