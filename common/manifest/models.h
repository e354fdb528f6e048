/* The pure verdicts of the manifest's llm section. `section` may be NULL, which allows nothing. */
#pragma once

#include "json/document.h"

/* `upstream`, taken apart. */
struct provider_url {
    char origin[320]; /* scheme://host:port */
    char prefix[512]; /* a gateway's base path, without a final '/'; usually empty */
    unsigned port;
};

/* Returns what is wrong with it, or NULL. */
const char *llm_parse_upstream(const char *text, struct provider_url *url);

bool llm_allows_model(const json_t *section, const char *model);
bool llm_allows_server_tool(const json_t *section, const char *type);
/* `key` is "mcp_servers" or "url_sources". */
bool llm_allows_url(const json_t *section, const char *key, const char *url);

enum tool_verdict { TOOL_UNLISTED, TOOL_CHANGED, TOOL_ALLOWED };
/* A row with the tool's own name overrides the globs, so that a pin holds beside "*". */
enum tool_verdict llm_judge_tool(const json_t *section, const char *name, const char *hash);
