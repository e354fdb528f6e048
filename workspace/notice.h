/* What a file that a default `hide` glob names reads as. */
#pragma once

#include "files/beneath.h"

/* For a reader: comment lines that say so, and name its variables. The caller frees it. */
char *notice_for_hidden(const struct place *file);
