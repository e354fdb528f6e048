/* The launcher's handles on the sandboxes of the profiles and the app, for what an amendment changes from outside. */
#pragma once

#include "manifest/manifest.h"
#include "session/link.h"

struct guest_handles {
    int link;                  /* to a profile's spawner; -1 for the app */
    int handles[LINK_HANDLES]; /* each -1 until guests_greet; the app has only an anchor */
};

/* One for each profile in the manifest's order, and then the app's. A zeroed one is empty. */
struct guests {
    struct guest_handles *items;
    size_t count;
};

void guests_new(struct guests *guests, const struct manifest *manifest);
/* Makes a profile's link, and returns the spawner's end or -1. */
int guests_link(struct guests *guests, size_t index, struct error *error);
/* Once sharness.bash is ready: takes each spawner's greeting. */
MUST_CHECK bool guests_greet(struct guests *guests, struct error *error);
void guests_free(struct guests *guests);

const struct guest_rules *guests_rules(const struct manifest *manifest, size_t index);
/* NULL for the app. */
const char *guests_profile(const struct manifest *manifest, size_t index);
