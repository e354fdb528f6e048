#include "policy/sections.h"

static const struct field inject_fields[] = {
    {"secret", &shape_name},
    {"vault", &shape_text},
    {"op", ONE_OF("read", "write")},
    {"header", &shape_text},
    {"prefix", &shape_text},
    {"env", &shape_variable},
    {0},
};

static const struct field host_fields[] = {
    {"host", &shape_text, true},
    {"notes", &shape_free_text},
    {"port", &shape_port},
    {"scheme", ONE_OF("https", "http")},
    {"methods", &shape_texts},
    {"paths", &shape_texts},
    {"callers", LIST_OF(ONE_OF("app", "bash"))},
    {"profiles", LIST_OF(&shape_name)},
    {"private", &shape_boolean},
    {"address", &shape_text},
    {"pass_secrets", &shape_boolean},
    {"inject", SHAPE(.type = SHAPE_OBJECT, .fields = inject_fields)},
    {0},
};

static const struct field net_fields[] = {
    DAEMON_FIELDS,
    {"ca_file", &shape_path},
    {"hosts", LIST_OF(SHAPE(.type = SHAPE_OBJECT, .fields = host_fields))},
    {0},
};
const struct shape shape_net = {.type = SHAPE_OBJECT, .fields = net_fields};
