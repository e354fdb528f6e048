/* A new manifest, from manifests/templates/ and from what this machine has. */
#pragma once

#include "manifest/manifest.h"

/* Each is optional. */
struct template_choices {
    const char *app, *id, *workspace, *auth, *upstream, *mount;
    struct list *toolchains; /* the grants of an earlier fill, which become this one's */
    json_t *variables;       /* that one's, which stay; its PATH comes last */
};

/* A valid manifest, or NULL. If it has to choose `bind`, it says what that gives up. */
json_t *template_fill(const struct template_choices *choices, struct error *error);
/* Whether PATH now leads to a toolchain that those grants lack. */
bool template_finds_more(const char *workspace, const struct list *toolchains);
/* A new object of what every new manifest gets: the lists "system_read", "system_exec", "hide" and "protect". */
json_t *template_defaults(void);
