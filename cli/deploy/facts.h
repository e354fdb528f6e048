/* What the deployment templates are filled from: a manifest's roles, edges and files, as one JSON object. */
#pragma once

#include "manifest/manifest.h"

/* Where every unit and container finds manifest.json, identity/, secrets/ and trust/. */
#define DEPLOY_CONFIG "/etc/sharness-ai"

/* All borrowed. */
struct deployment {
    const struct manifest *manifest;
    const char *name, *image, *app_image;
    const char *out, *programs; /* absolute folders on this machine */
    const char *workspace;      /* optional: an absolute folder of this machine, in place of a new volume */
    const struct list *command; /* the app's; may be empty */
    const struct list *sealed;  /* secrets that arrive by `kms import`, and not as files */
    json_t *files[ROLE_COUNT];  /* each present identity's files, from name to text */
};

/* NULL on failure. Its "gaps" lists the manifest's rules that a deployment does not hold. */
json_t *facts_gather(const struct deployment *deployment, struct error *error);
