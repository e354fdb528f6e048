/*
 * The proxy that the machine sits behind, from https_proxy, http_proxy and no_proxy, in either case.
 *
 * Loopback and pinned addresses are always dialled directly. A request through the proxy loses its Max-Forwards header,
 * which would make the proxy answer a TRACE itself and show its password.
 */
#pragma once

#include "base/error.h"
#include "policy/policy.h"

struct company_proxy {
    char *for_https, *for_http; /* URLs, which may hold a password; or NULL */
    struct list exceptions;
};

/* Adds the proxies' ports to `ports`. An error never quotes a URL. */
MUST_CHECK bool company_proxy_read(struct company_proxy *proxy, struct port_set *ports, struct error *error);
/* The proxy's URL, or NULL to dial the host itself. This machine is never reached through a proxy. */
const char *company_proxy_choose(const struct company_proxy *proxy, bool is_https, const char *host, unsigned port);
void company_proxy_free(struct company_proxy *proxy);
