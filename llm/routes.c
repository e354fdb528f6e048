#include "llm/gateway.h"

static void route_request(struct role *role, struct request *request)
{
    struct target target;
    struct refusal refusal;
    const char *method = request->message.method;
    if (!target_read(&target, &role->manifest->llm, method, request->target, &refusal)) {
        const struct llm_rules *rules = &role->manifest->llm;
        refusal.status = provider_refusal_status(llm_provider(rules, target_provider(&target, rules, NULL)));
        role_refuse(request, "route", json_pack("{s:s, s:o}", "method", method, "path", json_text(request->path)),
                    refusal);
    } else if (target.purpose == FOR_NOTHING) {
        /* Agents ask at every start and do without, so it is not worth a refusal in the person's summary. */
        reply_error(request, 404, "routes", "sharness.llm does not forward this path");
    } else if (target.purpose == FOR_WEBSOCKET) {
        /* At this status, a client turns to HTTP at once. */
        reply_error(request, 426, "routes", "sharness.llm does not forward WebSocket: POST to this path");
    } else {
        admit_start(role, request, &target);
    }
}

const struct route llm_routes[] = {
    {"POST", ROUTE_LEAVING, .handle = role_dismiss_bridge},
    {NULL, NULL, .handle = route_request},
    {0},
};
