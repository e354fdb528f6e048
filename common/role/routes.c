/* The default-deny route table, and the routes that every role has. */
#include "base/bounds.h"
#include "base/memory.h"
#include "base/text.h"
#include "manifest/amendment.h"
#include "role/approvals.h"
#include "role/health.h"

#include <string.h>

void role_refuse(struct request *request, const char *event, json_t *details, struct refusal refusal)
{
    details = details ? details : json_object();
    json_object_set_new(details, "caller", json_string(role_name(request->caller)));
    audit_refuse(event, &refusal, details);
    reply_error(request, refusal.status, refusal.rule, "%s", refusal.error.text);
}

static void get_hello(struct role *role, struct request *request)
{
    reply_json(request, 200,
               json_pack("{s:s, s:s, s:s*}", "role", role_name(role->definition->id), "manifest", role->manifest->hash,
                         "amendment", *role->amendment ? role->amendment : NULL));
}

static void get_policy(struct role *role, struct request *request)
{
    reply_json(request, 200,
               json_pack("{s:O, s:s}", "policy", role->rules->policy.written, "hash", role->rules->policy.hash));
}

static void get_log(struct role *role, struct request *request)
{
    (void)role;
    reply_json(request, 200, json_pack("{s:o}", "lines", audit_recent()));
}

static void get_approvals(struct role *role, struct request *request)
{
    reply_json(request, 200, json_pack("{s:o}", "approvals", approvals_list(role->approvals)));
}

static void post_approval(struct role *role, struct request *request, const json_t *body)
{
    if (approvals_answer(role->approvals, member_text(body, "id"), member_flag(body, "allow")))
        reply_json(request, 200, json_object());
    else
        reply_error(request, 404, "approvals", "nothing with that id is waiting: it was answered, or it timed out");
}

static void post_amendment(struct role *role, struct request *request, const json_t *body)
{
    struct error error;
    char hash[HASH_SIZE];
    const char *latest = *role->amendment ? role->amendment : role->manifest->hash;
    if (!amendment_follows(role->manifest, latest, body, hash, &error) ||
        (role->definition->amend && !role->definition->amend(role, body, &error)))
        return role_refuse(request, "amended", NULL, refusal_of(403, "ask", "%s", error.text));
    memcpy(role->amendment, hash, sizeof hash);
    /* A launcher has logged the amendment itself. */
    audit_allow("amended",
                json_pack("{s:s, s:O*}", "hash", hash, "amendment", role->session.has_launcher ? NULL : body));
    get_hello(role, request);
}

static const struct route for_everyone[] = {
    {"GET", "/v0/hello", .handle = get_hello},
    {"GET", "/v0/policy", .handle = get_policy},
    {0},
};

static const struct route for_operator[] = {
    {"GET", "/v0/log", true, get_log},
    {"GET", "/v0/metrics", true, health_reply_metrics},
    {"GET", "/v0/approvals", true, get_approvals},
    {"POST", "/v0/approvals", true, .handle_json = post_approval,
     .shape = OBJECT_OF({"id", &shape_text, true}, {"allow", &shape_boolean, true})},
    {"POST", "/v0/amendments", true, .handle_json = post_amendment, .shape = &shape_amendment},
    {0},
};

static bool path_matches(const char *pattern, const struct request *request)
{
    if (!pattern)
        return true;
    return !request->tunnel &&
           (text_ends(pattern, "/") ? text_starts(request->path, pattern) : text_equal(request->path, pattern));
}

static const struct route *find(const struct route *route, const struct request *request)
{
    for (; route->handle || route->handle_json; route++)
        if ((!route->method || text_equal(route->method, request->message.method)) &&
            path_matches(route->path, request))
            return route;
    return NULL;
}

struct pending {
    struct role *role;
    const struct route *route;
};

static void on_body(struct request *request, void *context)
{
    AUTO_FREE struct pending *pending = context;
    request_attach(request, NULL, NULL, NULL);
    AUTO(json_t) *body = request_json(request, pending->route->shape);
    if (body)
        pending->route->handle_json(pending->role, request, body);
}

void role_route(struct request *request, void *context)
{
    struct role *role = context;
    const char *name = role_name(role->definition->id);
    const struct route *route = find(for_everyone, request);
    if (route)
        return route->handle(role, request);
    route = find(for_operator, request);
    route = route ? route : find(role->definition->routes, request);
    if (!route)
        return role_refuse(request, "route",
                           json_pack("{s:s, s:o}", "method", request->message.method, "path", json_text(request->path)),
                           refusal_of(404, "routes", "sharness.%s has no route for this method and path", name));
    if (route->for_operator != (request->caller == ROLE_LAUNCHER))
        return role_refuse(request, "route", json_pack("{s:o}", "path", json_text(request->path)),
                           refusal_of(403, "operator",
                                      route->for_operator
                                          ? "this route of sharness.%s is for the person, outside the session"
                                          : "the launcher may use only the operator routes of sharness.%s",
                                      name));
    if (route->handle)
        return route->handle(role, request);
    struct pending *pending = allocate(sizeof *pending);
    *pending = (struct pending){role, route};
    request_collect(request, LIMIT_CONTROL_BYTES, on_body, free, pending);
}
