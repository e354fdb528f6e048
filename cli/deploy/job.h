/* A session as a Kubernetes Job: its options, and what its templates are filled from. */
#pragma once

#include "cli/deploy/facts.h"

struct job {
    const char *name, *repository, *branch, *task, *task_file; /* as given; borrowed */
    unsigned repository_port;
    struct buffer task_text; /* the caller frees it */
};

/* Checks the options, and fills in the rest of `job`. */
MUST_CHECK bool job_read(struct job *job, const struct list *command, struct error *error);
/* NULL on failure. The first call for an output folder makes the key that signs its Jobs' logs. */
json_t *job_facts(const struct deployment *deployment, const struct job *job, struct error *error);
