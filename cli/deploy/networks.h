/* The addresses that a deployment's files name. */
#pragma once

#include "json/document.h"

MUST_CHECK bool networks_check_subnet(const char *subnet, struct error *error);
/* One for each edge, each way out, and each role that only the operator calls. `subnet` is checked, or NULL. */
json_t *networks_for_compose(const json_t *roles, const char *subnet);
/* This machine's name servers that a unit's IPAddressDeny would cut off. */
json_t *networks_link_local_resolvers(void);
