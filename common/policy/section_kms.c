#include "policy/sections.h"

static const struct shape operations = {.type = SHAPE_LIST, .element = ONE_OF("read", "write")};

static const struct field kms_fields[] = {
    DAEMON_FIELDS,
    {"secrets", MAP_OF(&shape_name, OBJECT_OF({"for", LIST_OF(ONE_OF("llm", "net"))}, {"max_uses", &shape_count}))},
    {"senders", &shape_texts},
    {"vaults", MAP_OF(&shape_name, OBJECT_OF({"ops", &operations}, {"approve", &operations}))},
    {0},
};
const struct shape shape_kms = {.type = SHAPE_OBJECT, .fields = kms_fields};
