/* The forms that `deploy` can write: for each, its options and its files. */
#pragma once

#include "cli/stencil/stencil.h"

struct output {
    const char *name, *template; /* the name is a template too */
    bool for_each_role, is_secret;
    bool is_chart_template;
    const char *marked; /* for a file that cannot hold a comment: the one whose mark counts for it */
};

struct form {
    const char *name;
    const char *options; /* those that it takes beside the common ones, with spaces between */
    stencil_escape *escape;
    bool uses_images, mounts_folders, is_job;
    const char *next_steps;
    struct output outputs[8];
};

/* NULL if there is none. */
const struct form *form_named(const char *name);
/* Writes no file unless it may write all. Then it prints the steps that remain. */
MUST_CHECK bool form_write(const struct form *form, const json_t *facts, struct error *error);
