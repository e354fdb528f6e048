#include "net/net.h"

const struct route net_routes[] = {
    {"POST", ROUTE_LEAVING, .handle = role_dismiss_bridge},
    {"POST", "/v0/fetch", .handle_json = fetch_post, .shape = &shape_fetch},
    {"CONNECT", NULL, .handle = tunnel_open},
    {NULL, NULL, .handle = proxy_request},
    {0},
};
