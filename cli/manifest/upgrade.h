/* What the defaults have gained since the first release is in manifests/templates/upgrade.json. */
#pragma once

#include "json/document.h"

bool upgrade_is_due(const json_t *manifest);
/* Until its upgrade, a manifest gets a preset as it was, so that naming it again leaves the hash alone. */
void upgrade_withhold_rows(const json_t *manifest, json_t *rules);
