/* What a role can reach: its session, its peers and its files. */
#include "role/role.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "role/audit.h"
#include "role/start.h"

#include <stdio.h>
#include <string.h>

/* The socket's folder is shown, not the socket, so that a callee that restarts is found again. */
static bool show_socket(struct sandbox *sandbox, struct peer *peer, struct error *error)
{
    AUTO_FREE char *parent = path_parent(peer->endpoint.name);
    AUTO_FREE char *folder = realpath(parent, NULL);
    if (!folder)
        return fail_errno(error, "cannot find the folder of %s", peer->endpoint.name);
    AUTO_FREE char *inside = text_format("/.sharness/peers/%s", role_name(peer->role));
    AUTO_FREE char *socket = path_join(sandbox->without_namespaces ? folder : inside, path_name(peer->endpoint.name));
    view_add(&sandbox->view, VIEW_PRIVATE, inside, folder, RIGHT_CONNECT);
    snprintf(peer->endpoint.name, sizeof peer->endpoint.name, "%s", socket);
    return true;
}

static bool add_peer(struct role *role, const char *argument, struct error *error)
{
    const char *address = strchr(argument, '=');
    AUTO_FREE char *name = text_slice(argument, strcspn(argument, "="));
    struct peer *peer = &role->peers[role_from_name(name)];
    if (!address || !manifest_allows(role->manifest, role->definition->id, peer->role))
        return fail(error, "--peer %s: write ROLE=ADDRESS, for a role that the manifest lets %s call", argument,
                    role_name(role->definition->id));
    if (!endpoint_parse(address + 1, &peer->endpoint, error))
        return false;
    peer->wait_seconds = role->wait_seconds;
    if (peer->endpoint.kind == ENDPOINT_UNIX)
        return show_socket(&role->sandbox, peer, error);
    /* Kubernetes leaves $(NAME) in place if the Service is not there yet. Exiting makes it try again. */
    if (text_starts(peer->endpoint.name, "$"))
        return fail(error, "--peer %s: the variable has no value", argument);
    role->sandbox.host_network = true;
    port_set_add(&role->sandbox.ports, peer->endpoint.port);
    return true;
}

/* After `prepare`, which may have chosen another source for the workspace. */
static bool plan_files(struct role *role, struct error *error)
{
    struct view *view = &role->sandbox.view;
    view_guard(view, &role->session.hidden, role->session.manifest_path);
    AUTO_FREE char *identity = realpath(role->identity_source, NULL);
    if (identity)
        view_add(view, VIEW_HIDDEN, identity, NULL, 0);
    AUTO_LIST except = {0};
    if (!role->workspace)
        list_add(&except, POLICY_WORKSPACE);
    return view_grant_policy(view, role_policy(role), &except, error) &&
           (!role->sandbox.host_network || view_grant_resolver(view, error));
}

static bool load(struct role *role, const struct role_arguments *arguments, struct error *error)
{
    if (arguments->workspace && !(role->workspace = realpath(arguments->workspace, NULL)))
        return fail_errno(error, "cannot use the workspace %s", arguments->workspace);
    if (arguments->session) {
        AUTO_CLOSE int file = file_open(arguments->session, error);
        return file >= 0 && session_info_read(file, &role->session, error);
    }
    role->session.manifest_path = realpath(role->manifest_path, NULL);
    view_list_own_folders(&role->session.hidden);
    return true;
}

static bool plan_peers(struct role *role, const struct role_arguments *arguments, struct error *error)
{
    role->sandbox.view.workspace = role->workspace;
    role->sandbox.view.workspace_source = role->workspace ? role->session.mounts.commands.source : NULL;
    for (enum role_id id = ROLE_NONE; id < ROLE_COUNT; id++)
        role->peers[id].role = id;
    for (size_t i = 0; i < arguments->peers.count; i++)
        if (!add_peer(role, arguments->peers.items[i], error))
            return false;
    return true;
}

static void release(struct role *role)
{
    session_info_free(&role->session);
    free(role->workspace);
}

int role_main(int argc, char **argv, const struct role_definition *definition, void *context)
{
    static const struct role_reach reach = {load, sandbox_plan, plan_peers, plan_files, release};
    return role_start(argc, argv, definition, context, &reach);
}

void audit_refuse_connection(void *route, const struct refusal *refusal)
{
    audit_refuse("connection", refusal, json_pack("{s:s}", "to", (const char *)route));
}

void role_dismiss_bridge(struct role *role, struct request *request)
{
    if (request->caller != ROLE_APP)
        return role_refuse(request, "route", NULL, refusal_of(403, "routes", "this route is for the app's bridge"));
    server_dismiss(role->server, ROLE_APP);
    reply_json(request, 200, json_object());
}

const char *role_why_released(const struct role *role)
{
    return role->is_cutting ? "the role was stopped" : "the caller left";
}
