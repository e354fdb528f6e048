/* What the defaults have gained since the first release is in manifests/templates/upgrade.json. */
#pragma once

#include "json/document.h"

bool upgrade_is_due(const json_t *manifest);
