#include "llm/gateway.h"

static void post_message(struct role *role, struct request *request)
{
    admit_start(role, request, FOR_MESSAGE);
}

static void post_token_count(struct role *role, struct request *request)
{
    admit_start(role, request, FOR_TOKEN_COUNT);
}

static void get_models(struct role *role, struct request *request)
{
    admit_start(role, request, FOR_MODEL_LIST);
}

/* Claude Code warms its connection with this at every start. It is not worth a refusal in the person's summary. */
static void ignore_greeting(struct role *role, struct request *request)
{
    (void)role;
    reply_error(request, 404, "routes", "sharness.llm does not forward this path");
}

static void refuse_other(struct role *role, struct request *request)
{
    (void)role;
    role_refuse(request, "route",
                json_pack("{s:s, s:o}", "method", request->message.method, "path", json_text(request->path)),
                refusal_of(403, "routes",
                           "SHarness refused %s %.200s: sharness.llm forwards only POST /v1/messages, POST "
                           "/v1/messages/count_tokens and GET /v1/models",
                           request->message.method, request->path));
}

const struct route llm_routes[] = {
    {"POST", "/v1/messages", .handle = post_message},
    {"POST", "/v1/messages/count_tokens", .handle = post_token_count},
    {"GET", "/v1/models", .handle = get_models},
    {"HEAD", "/api/hello", .handle = ignore_greeting},
    {NULL, NULL, .handle = refuse_other},
    {0},
};
