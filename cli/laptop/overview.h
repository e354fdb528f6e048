/* A manifest in a dozen lines: all that the agent and its commands may do between them. */
#pragma once

#include "manifest/manifest.h"

#include <stdio.h>

/* A row that is too long says how many items it leaves out. What runs outside the sandbox is never left out. */
void overview_print(const struct manifest *manifest, FILE *output);
