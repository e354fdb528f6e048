#include "session/agent.h"

#include "base/embed.h"
#include "manifest/edit.h"

EMBEDDED(claude_code_json);

const json_t *agent_data(const struct manifest *manifest)
{
    static json_t *data;
    if (manifest->app.kind == APP_GENERIC)
        return NULL;
    if (!data)
        data = embedded_json(embedded_claude_code_json);
    return data;
}
