/*
 * A socket, with or without TLS, as two buffers. Adding to the output sends; leaving LIMIT_QUEUED_BYTES in the input
 * stops reading. Unlike a bufferevent it can half-close TLS and nest one TLS connection in another.
 */
#pragma once

#include "io/loop.h"
#include "tls/certificate.h"

#include <event2/buffer.h>
#include <event2/event.h>

struct stream;

/* Called from the event loop, never from a stream_* call, whenever anything may have changed. It may free the stream.
 */
typedef void stream_notify(void *context);

/* Takes over the non-blocking socket and `tls` (optional), whose handshake it runs. */
struct stream *stream_new(struct event_base *loop, int fd, SSL *tls);
void stream_watch(struct stream *stream, stream_notify *notify, void *context);
/* Asks for a call of `notify` from the event loop. */
void stream_wake(struct stream *stream);
/* Closes at once; unsent output is dropped. Accepts NULL. */
void stream_free(struct stream *stream);

struct evbuffer *stream_input(const struct stream *stream);
struct evbuffer *stream_output(const struct stream *stream);
/* Bytes that the kernel has not yet taken, which may be more than the output holds. */
size_t stream_unsent(const struct stream *stream);
/* Whether a writer should wait for the next notification. */
bool stream_is_full(const struct stream *stream);
/* No handshake is under way. */
bool stream_is_ready(const struct stream *stream);
/* Nothing more will be added to the input: the peer has finished, or the stream has failed. */
bool stream_has_ended(const struct stream *stream);
/* stream_finish has taken effect, or the stream has failed. */
bool stream_has_finished(const struct stream *stream);
/* Why the stream is unusable, or NULL. What had arrived stays in the input. */
const char *stream_failure(const struct stream *stream);
/* The innermost TLS connection, or NULL. */
SSL *stream_tls(const struct stream *stream);

/* Once the output is sent, tells the peer that no more will come. Reading goes on. */
void stream_finish(struct stream *stream);
/* Once the output is sent, runs `tls` (taken over) inside the present connection. */
void stream_start_tls(struct stream *stream, SSL *tls);
/* Fails the stream in `seconds`, unless it is called again. 0 removes the deadline. */
void stream_deadline(struct stream *stream, int seconds);

/* Over TCP, fails the stream once the other host has been silent for LIMIT_SILENCE_SECONDS. */
void stream_mind_host(struct stream *stream);
