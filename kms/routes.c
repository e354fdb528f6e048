/* No route returns a secret in clear. */
#include "keys/unwrap.h"
#include "kms/kms.h"

const struct route kms_routes[] = {
    {"POST", "/v0/unwrap", .handle_json = release_unwrap, .shape = &shape_unwrap},
    {"GET", "/v0/generation", .handle = release_generation},
    {"GET", "/v0/identity", true, operator_identity},
    {"GET", "/v0/secrets", true, operator_secrets},
    {"POST", "/v0/import", true, .handle_json = import_message,
     .shape = OBJECT_OF({"code", &shape_free_text, true}, {"name", &shape_name})},
    {"POST", "/v0/seal_to", true, .handle_json = operator_seal_to,
     .shape = OBJECT_OF({"name", &shape_name, true}, {"to", &shape_text, true},
                        {"expires_s", SHAPE(.type = SHAPE_INTEGER, .maximum = LETTER_MOST_SECONDS)})},
    {"POST", "/v0/destroy", true, .handle_json = operator_destroy,
     .shape = OBJECT_OF({"name", &shape_name}, {"all", &shape_boolean})},
    {0},
};
