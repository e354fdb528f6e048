/* Where commands run: what all profiles have in common, from the session or, for a role on its own, from the flags. */
#pragma once

#include "bash/server/service.h"
#include "session/guest.h"

struct site {
    const struct session_info *session; /* the launcher's, or `own` */
    struct session_info own;
    char *shared_tmp;    /* optional: the default profile's /tmp, in place of one in the session's folder */
    struct cgroup group; /* beneath which each command gets its own; zeroed if there is none */
    bool without_namespaces;
};

/* `site` starts zeroed, and is to be closed after a failure too. */
MUST_CHECK bool site_open(struct service *service, struct site *site, struct error *error);
void site_close(struct site *site);

/* plan.c */
MUST_CHECK bool site_plan(const struct site *site, const struct manifest *manifest, struct profile *profile,
                          struct sandbox *sandbox, struct error *error);
bool site_has_fresh_home(const struct site *site, const struct profile *profile);
