#include "launcher/rules/control_socket.h"

#include "base/memory.h"
#include "base/text.h"
#include "http/server.h"
#include "launcher/rules/amend.h"
#include "launcher/session/session.h"
#include "manifest/ruleset.h"

struct control_socket {
    struct session *session;
    int listener;
    struct event *first_call;
    struct server *server;
};

struct pending {
    struct session *session;
    struct request *request;
    struct change *change;
};

static void pending_free(void *context)
{
    struct pending *pending = context;
    change_forget(pending->change);
    free(pending);
}

static json_t *hello(const struct session *session)
{
    AUTO_LIST ports = {0};
    ports_describe(&session->ports, &ports);
    return json_pack("{s:s, s:s, s:s*, s:o, s:o}", "role", "launcher", "manifest", session->manifest->hash, "amendment",
                     amender_latest(session->amender), "manifest_path", json_text(session->info.manifest_path), "ports",
                     json_list(&ports));
}

static void on_changed(const struct change_outcome *outcome, void *context)
{
    struct pending *pending = context;
    pending->change = NULL;
    if (outcome->failure)
        return reply_error(pending->request, 403, "ask", "%s", outcome->failure);
    reply_json(pending->request, 200,
               json_pack("{s:b, s:s*, s:o}", "changed", outcome->has_changed, "amendment",
                         amender_latest(pending->session->amender), "news", json_text(outcome->news)));
}

static const struct shape *const shape_change =
    OBJECT_OF({"add", &shape_ruleset}, {"remove", &shape_ruleset}, {"keep", &shape_boolean});
static const struct shape *const shape_answer = OBJECT_OF({"id", &shape_text, true}, {"allow", &shape_boolean, true});

static void post_amendment(struct request *request, void *context)
{
    struct pending *pending = context;
    AUTO(json_t) *body = request_json(request, shape_change);
    json_t *added = json_object_get(body, "add"), *removed = json_object_get(body, "remove");
    if (body && !added == !removed)
        reply_error(request, 400, "body", "give either `add` or `remove`");
    else if (body)
        pending->change = change_start(
            pending->session->amender,
            (struct change_request){added ? added : removed, added ? 0 : RULES_REMOVE, member_flag(body, "keep")},
            on_changed, pending);
}

static void post_approval(struct request *request, void *context)
{
    const struct pending *pending = context;
    AUTO(json_t) *body = request_json(request, shape_answer);
    if (!body)
        return;
    if (member_flag(body, "allow"))
        return reply_error(request, 400, "approvals", "a port is published for the session or always, not once");
    inbox_drop_question(pending->session->inbox, member_text(body, "id"));
    reply_json(request, 200, json_object());
}

static void route(struct request *request, void *context)
{
    struct session *session = context;
    bool gets = text_equal(request->message.method, "GET"), posts = text_equal(request->message.method, "POST");
    bool is_approval = text_equal(request->path, "/v0/approvals");
    if (gets && text_equal(request->path, "/v0/hello"))
        return reply_json(request, 200, hello(session));
    if (gets && is_approval)
        return reply_json(request, 200,
                          json_pack("{s:o}", "approvals", inbox_questions_of(session->inbox, ROLE_LAUNCHER)));
    if (!posts || !(is_approval || text_equal(request->path, "/v0/amendments")))
        return reply_error(request, 404, "routes", "the launcher has no route for this method and path");
    struct pending *pending = allocate(sizeof *pending);
    *pending = (struct pending){session, request};
    request_collect(request, LIMIT_CONTROL_BYTES, is_approval ? post_approval : post_amendment, pending_free, pending);
}

/* Most sessions are never called, and do not pay for TLS. */
static void on_first_call(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct control_socket *socket = context;
    struct session *session = socket->session;
    struct error error;
    const struct control *control = session_control(session, &error);
    if (control)
        socket->server = server_new(
            &(struct server_options){session->loop, fd_take(&socket->listener), control->mutual, route, NULL, session});
    else
        say("%s", error.text);
    fd_close(&socket->listener);
}

struct control_socket *control_socket_open(struct session *session, struct error *error)
{
    int listener = role_listen(session, ROLE_LAUNCHER, error);
    if (listener < 0)
        return NULL;
    struct control_socket *socket = allocate(sizeof *socket);
    *socket = (struct control_socket){session, listener};
    socket->first_call = must(event_new(session->loop, listener, EV_READ, on_first_call, socket));
    event_add(socket->first_call, NULL);
    return socket;
}

void control_socket_close(struct control_socket *socket)
{
    if (!socket)
        return;
    event_free(socket->first_call);
    server_free(socket->server);
    fd_close(&socket->listener);
    free(socket);
}
