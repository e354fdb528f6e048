/* A role with no job of its own, for testing what all roles share. STAND_IN_ROLE names the identity that it takes. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "base/text.h"
#include "role/approvals.h"
#include "role/role.h"

#include <string.h>

static void post_echo(struct role *role, struct request *request, const json_t *body)
{
    (void)role;
    reply_json(request, 200, json_pack("{s:O, s:s}", "body", body, "caller", role_name(request->caller)));
}

static void on_sunk(struct request *request, void *context)
{
    size_t *total = context;
    *total += evbuffer_get_length(request->message.body);
    evbuffer_drain(request->message.body, SIZE_MAX);
    if (request->message.is_complete)
        reply_json(request, 200, json_pack("{s:I}", "bytes", (json_int_t)*total));
}

/* Counts a body of any size. */
static void post_sink(struct role *role, struct request *request)
{
    (void)role;
    request_attach(request, on_sunk, free, allocate(sizeof(size_t)));
}

/* Never reads its body and never answers. */
static void post_stall(struct role *role, struct request *request)
{
    (void)role;
    request_attach(request, NULL, NULL, NULL);
}

static void on_room(struct request *request, void *context)
{
    static const char block[64 * KIB];
    json_int_t *left = context;
    for (; *left && !reply_is_full(request); --*left) {
        reply_write(request, block, sizeof block);
        metric_record(COUNTER("blocks", "Blocks sent."), "", 1);
    }
    if (!*left)
        reply_end(request);
}

/* Sends blocks of 64 KiB as fast as the caller takes them. */
static void post_source(struct role *role, struct request *request, const json_t *body)
{
    (void)role;
    json_int_t *left = allocate(sizeof *left);
    *left = member_integer(body, "blocks", 0);
    reply_start(request, 200, LENGTH_UNKNOWN);
    request_attach(request, on_room, free, left);
}

struct waiting {
    struct request *request;
    struct approval *approval;
    struct call *call;
};

static void release_waiting(void *context)
{
    struct waiting *waiting = context;
    approval_cancel(waiting->approval);
    call_cancel(waiting->call);
    free(waiting);
}

static struct waiting *wait_in(struct request *request)
{
    struct waiting *waiting = allocate(sizeof *waiting);
    waiting->request = request;
    request_attach(request, NULL, release_waiting, waiting);
    return waiting;
}

static void on_answer(const char *refusal, void *context)
{
    struct waiting *waiting = context;
    waiting->approval = NULL;
    reply_json(waiting->request, refusal ? 403 : 200, json_pack("{s:s?}", "refusal", refusal));
}

static void post_ask(struct role *role, struct request *request, const json_t *body)
{
    struct waiting *waiting = wait_in(request);
    waiting->approval = approval_ask(role->approvals, "test", json_object(), (int)member_integer(body, "seconds", 60),
                                     on_answer, waiting);
    if (!waiting->approval)
        reply_error(request, 429, "approvals", "too many are waiting");
}

static void on_called(const struct call_result *result, void *context)
{
    struct waiting *waiting = context;
    waiting->call = NULL;
    reply_json(
        waiting->request, 200,
        json_pack("{s:i, s:O?, s:s?}", "status", result->status, "body", result->body, "message", result->message));
}

static void post_call(struct role *role, struct request *request, const json_t *body)
{
    struct waiting *waiting = wait_in(request);
    waiting->call = call_start(role->loop, &role->peers[role_from_name(member_text(body, "role"))], "GET", "/v0/hello",
                               NULL, LIMIT_CALL_SECONDS, on_called, waiting);
}

/* Reports what the sandbox lets this process do. */
static void post_try(struct role *role, struct request *request, const json_t *body)
{
    (void)role;
    struct error error = {""};
    struct endpoint endpoint;
    AUTO_BUFFER content = {0};
    AUTO_CLOSE int fd = -1;
    const char *path = member_text(body, "read");
    bool worked = path ? file_read(path, MIB, &content, &error)
                       : endpoint_parse(member_text(body, "connect"), &endpoint, &error) &&
                             (fd = socket_connect(&endpoint, &error)) >= 0;
    reply_json(request, 200, json_pack("{s:b, s:s}", "worked", worked, "error", error.text));
}

static void post_note(struct role *role, struct request *request, const json_t *body)
{
    (void)role;
    audit_allow("note", json_deep_copy(body));
    reply_json(request, 200, json_object());
}

static const struct shape anything = {.type = SHAPE_ANY};

static const struct route routes[] = {
    {"POST", "/echo", .handle_json = post_echo, .shape = OBJECT_OF({"text", &shape_free_text})},
    {"POST", "/sink", .handle = post_sink},
    {"POST", "/stall", .handle = post_stall},
    {"POST", "/source", .handle_json = post_source, .shape = &anything},
    {"POST", "/ask", .handle_json = post_ask, .shape = &anything},
    {"POST", "/call", .handle_json = post_call, .shape = &anything},
    {"POST", "/try", .handle_json = post_try, .shape = &anything},
    {"POST", "/note", .handle_json = post_note, .shape = &anything},
    {"POST", "/operator", true, .handle_json = post_echo, .shape = &anything},
    {0},
};

int main(int argc, char **argv)
{
    const struct role_definition definition = {
        .id = role_from_name(getenv("STAND_IN_ROLE")), .manifest_shape = &shape_manifest, .routes = routes};
    return role_main(argc, argv, &definition, NULL);
}
