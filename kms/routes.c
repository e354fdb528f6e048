/* No route returns a secret in clear. */
#include "keys/unwrap.h"
#include "kms.h"

const struct route kms_routes[] = {
    {"POST", "/v0/unwrap", .handle_json = release_unwrap, .shape = &shape_unwrap},
    {0},
};
