/* kms's part in sealed handover: whom it accepts, what it has accepted, and its own identity. */
#pragma once

#include "http/server.h"
#include "kms/pages.h"
#include "kms/worker.h"
#include "sealed/letter.h"

struct handover {
    struct event_base *loop;
    struct keyset *senders;
    size_t sender_count;
    json_t *imported;      /* the hashes of the ciphertexts that were imported, as a set */
    struct pages identity; /* the private form; empty until it is first needed */
    bool is_generating;
    LIST_HEAD(, identity_wait) waiting;
    struct workers workers;
};

MUST_CHECK bool handover_open(struct handover *handover, struct event_base *loop, const struct list *senders,
                              struct error *error);
void handover_close(struct handover *handover);

/* The identity's keys, for the length of one use. It must exist. */
MUST_CHECK bool handover_identity(const struct handover *handover, struct keyset *own, struct error *error);

typedef void identity_use(struct request *request, const json_t *body, const struct keyset *own, void *context);
/* Calls `use`, at once or when the identity has been made, unless the caller has gone. `body` is optional. */
void handover_with_identity(struct handover *handover, struct request *request, const json_t *body, identity_use *use,
                            void *context);
