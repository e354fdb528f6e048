/* Between role.c, which every daemon runs, and reach.c, which kms does without. */
#pragma once

#include "role/keeper.h"

struct role_arguments {
    const char *hash, *listen, *health, *workspace, *session;
    struct list peers;
    bool outer_sandbox, best_effort;
};

/* The steps that give a role its peers and files. */
struct role_reach {
    bool (*load)(struct role *role, const struct role_arguments *arguments, struct error *error);
    void (*plan)(struct sandbox *sandbox, const struct policy *policy);
    bool (*before_prepare)(struct role *role, const struct role_arguments *arguments, struct error *error);
    bool (*after_prepare)(struct role *role, struct error *error);
    void (*release)(struct role *role);
};

/* With a NULL `reach` the role's sandbox is bare. */
int role_start(int argc, char **argv, const struct role_definition *definition, void *context,
               const struct role_reach *reach);
/* The bridge speaks for the app and needs none of the app's files, so its policy grants nothing. */
const struct policy *role_policy(const struct role *role);
