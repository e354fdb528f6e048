/* sharness.bash: runs each command in a sandbox of its own. */
#include "base/memory.h"
#include "base/text.h"
#include "bash/server/service.h"
#include "filter/filter.h"
#include "manifest/amendment.h"
#include "manifest/ruleset.h"

static bool prepare(struct role *role, struct error *error)
{
    struct service *service = role->context;
    service->role = role;
    return profiles_prepare(service, error);
}

/* A bridge keeps its connections open between commands, and the role would wait for them. */
static void drain(struct role *role)
{
    shells_close(role->context, false);
}

static void on_finding(void *context, json_t *finding, bool is_fatal)
{
    (void)context;
    say("%s", member_text(finding, "message"));
    audit_note("workspace", finding);
    if (is_fatal)
        _exit(EXIT_UNENFORCEABLE);
}

static void on_covers_ended(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct service *service = context;
    lines_drain(&service->workspace.findings, 0);
    say("the workspace's covers are no longer kept");
    _exit(EXIT_UNENFORCEABLE);
}

static bool start(struct role *role, struct error *error)
{
    struct service *service = role->context;
    if (!role_start_filter(role, error))
        return false;
    profiles_start(service);
    for (size_t i = 0; i < service->lifelines.count; i++) {
        int lifeline = service->lifelines.fds[i];
        service->covers_ended[i] = must(event_new(role->loop, lifeline, EV_READ, on_covers_ended, service));
        event_add(service->covers_ended[i], NULL);
    }
    workspace_listen(&service->workspace, role->loop, on_finding, NULL);
    return true;
}

static bool amend(struct role *role, const json_t *amendment, struct error *error)
{
    const json_t *rules = amendment_rules(amendment);
    if (!role->session.has_launcher && (ruleset_has_kind(rules, "paths") || ruleset_has_kind(rules, "ports")))
        return fail(error, "paths and ports change only in a session that a launcher runs");
    if (!role_amend(role, amendment, error))
        return false;
    profiles_follow(role->context);
    return true;
}

static void stop(struct role *role)
{
    struct service *service = role->context;
    shells_close(service, true);
    profiles_stop(service);
    for (size_t i = 0; i < service->lifelines.count; i++)
        event_free(service->covers_ended[i]);
    workspace_finish(&service->workspace);
    filter_free(role->filter);
}

int main(int argc, char **argv)
{
    if (argc > 1 && text_equal(argv[1], "--views"))
        return views_main(argc - 1, argv + 1);
    struct service service = {.workspace = WORKSPACE_NONE};
    const struct role_definition definition = {
        .id = ROLE_BASH,
        .manifest_shape = &shape_manifest,
        .usage = "[--state DIR] [--tmp DIR]",
        .flags = (const struct flag[]){{"state", .value = &service.state}, {"tmp", .value = &service.tmp}, {0}},
        .routes = bash_routes,
        .prepare = prepare,
        .start = start,
        .amend = amend,
        .drain = drain,
        .stop = stop,
    };
    return role_main(argc, argv, &definition, &service);
}
