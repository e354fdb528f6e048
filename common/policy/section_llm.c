#include "policy/sections.h"

static const struct field llm_fields[] = {
    DAEMON_FIELDS,
    {"upstream", &shape_text},
    {"ca_file", &shape_path},
    {"secret", &shape_name},
    {"auth", ONE_OF("x-api-key", "bearer")},
    {"models", &shape_texts},
    {"tools", MAP_OF(&shape_text, &shape_text)},
    {"server_tools", &shape_texts},
    {"max_tokens", &shape_count},
    {"token_budget", &shape_count},
    {0},
};
const struct shape shape_llm = {.type = SHAPE_OBJECT, .fields = llm_fields};
