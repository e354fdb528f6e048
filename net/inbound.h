/*
 * A reply on its way in. An echo of the credential is masked, and what waits for that goes on when the host pauses.
 * A compressed body is passed as it came and read on the side.
 *
 * The end of an unfinished line waits until the host has been silent for 20 to 40 ms. net asks for no compression, but
 * if the reply has some:
 *   gzip, deflate, br or zstd, or a gzip file    with an echo, it is decompressed and masked if it is labelled and
 *                                                the echo comes in the first 256 KiB and 20 ms; else it is cut
 *   gRPC or Connect messages, so compressed      it is cut before an echo
 *   a label such as aws-chunked or identity      it passes as it came
 *   another coding, or not what its label says   a 502, or a cut
 */
#pragma once

#include "http/headers.h"
#include "net/scrub.h"

#include <event2/event.h>
#include <stdint.h>

struct inbound;

struct inbound_events {
    void (*head)(void *context, int status, const struct headers *headers, int64_t length);
    /* Returning false says that the reader is full, until inbound_resume. */
    bool (*data)(void *context, const char *data, size_t length);
    /* `problem` completes "the reply ...". Nothing is called after it. */
    void (*broken)(void *context, const char *problem);
    void *context;
};

/* `scrub` is optional and borrowed. With `decodes`, the body is passed on decompressed. */
struct inbound *inbound_new(struct event_base *loop, struct scrub *scrub, bool decodes, struct inbound_events events);
/* Changes a request's headers, so that its reply can be read. */
void inbound_prepare(const struct inbound *inbound, struct headers *headers);
void inbound_head(struct inbound *inbound, int status, const struct headers *headers, int64_t length);
/* In its place, for a reply with no body: the head waits for inbound_finish. */
void inbound_hold_head(struct inbound *inbound, int status, const struct headers *headers, int64_t length);
/* False if the reader is full. */
bool inbound_data(struct inbound *inbound, const char *data, size_t length);
/* Passes on all that waits. False if the reply has failed. */
bool inbound_finish(struct inbound *inbound);
/* These two accept NULL. */
void inbound_resume(struct inbound *inbound);
void inbound_free(struct inbound *inbound);
