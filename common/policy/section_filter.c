#include "policy/sections.h"

static const struct field filter_fields[] = {
    {"rules",
     LIST_OF(OBJECT_OF({"name", &shape_name, true}, {"keyword", &shape_text}, {"pattern", &shape_text, true}))},
    {"allow", &shape_texts},
    {0},
};
const struct shape shape_filter = {.type = SHAPE_OBJECT, .fields = filter_fields};
