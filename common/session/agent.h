/* What SHarness knows of an agent: its file in manifests/agents/. */
#pragma once

#include "manifest/manifest.h"

/* NULL for a generic app. It lives as long as the process. */
const json_t *agent_data(const struct manifest *manifest);
