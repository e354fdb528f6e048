/* Where commands run: what all profiles have in common, from the session or, for a role on its own, from the flags. */
#pragma once

#include "bash/server/service.h"
#include "confine/guest.h"

struct site {
    struct guest guest;     /* all but a profile's own policy, grants, home and /tmp */
    const char *folder;     /* optional: holds each profile's /tmp */
    const char *shared_tmp; /* optional: the default profile's /tmp instead */
    const char *identity;   /* optional: a folder to hide */
    struct cgroup group;    /* beneath which each command gets its own; zeroed if there is none */
    bool without_namespaces;
    struct list extras, owned;
};

/* `site` starts zeroed, and is to be closed after a failure too. */
MUST_CHECK bool site_open(struct service *service, struct site *site, struct error *error);
/* Takes over a string, which then lives as long as the site. */
const char *site_keep(struct site *site, char *text);
void site_close(struct site *site);
