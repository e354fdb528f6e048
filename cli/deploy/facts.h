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
    const char *subnet;         /* optional: what compose's networks are cut from */
    uint64_t memory, processes; /* MiB and a count, for each container that runs the agent's work; 0 for the default */
    uint64_t drain, wait;       /* the roles' flags */
    json_t *files[ROLE_COUNT];  /* each present identity's files, from name to text */
};

/* The parts of which the roles' facts and a Job's are both made. */
json_t *facts_base64(const char *data, size_t length);
/* NULL on failure. The names, the images and the manifest. */
json_t *facts_common(const struct deployment *deployment, struct error *error);
/* The row of packaging/deploy/containers.json for one container or unit. */
json_t *facts_container(const struct deployment *deployment, const char *name);
void facts_add_ports(const struct manifest *manifest, enum role_id role, struct port_set *ports);
/* The "path" and "base64" of the role's ca_file, or JSON's false without one. NULL on failure. */
json_t *facts_ca_file(const struct manifest *manifest, enum role_id role, struct error *error);

/* NULL on failure. Its "gaps" lists the manifest's rules that a deployment does not hold. */
json_t *facts_gather(const struct deployment *deployment, struct error *error);
