/*
 * sharness.llm: admit.c reads and judges a request, forward.c filters and sends it, and reply.c returns the reply.
 *
 * Of a request's head, the headers of every `auth`, Cookie, X-HTTP-Method-Override and X-Goog-FieldMask are dropped,
 * and outside Messages a ?key=. Host, Accept-Encoding and hop-by-hop headers are set afresh. SigV4 signs after the
 * filter. A subscription's token goes out as a bearer token, with the beta oauth-2025-04-20. A list of models comes
 * from the first provider that has the route.
 *
 * A reply is decoded and relayed with back-pressure, a redirect too. When the app leaves, the request is cancelled.
 *
 * A refusal has the Messages API's error shape, which clients of every dialect show. Each 403 here is 400 in the other
 * dialects, and for a provider with a `region`.
 *   403            llm.KEY           that key of the manifest does not allow it
 *   403            llm.token_budget  429 if the manifest has no `api`
 *   403, 502, 503  llm.secret        kms refused the key, or could not be reached
 *   502            llm.upstream      the provider could not be reached
 *   403            routes            another method, path or query parameter
 *   403            body.duplicate    see select.h
 *   400, 415       body              not a JSON object, or a bad name; compressed, or not UTF-8
 *   400, 413       limit.body        too deep, over 4,000,000 values, or beyond verdict.h's limits; too large
 *   503            limit.memory      see LIMIT_HELD_BYTES; a declared length counts at once
 * A WebSocket gets 426, at which clients turn to HTTP. Bedrock's count-tokens gets 404, since its request is in base64.
 */
#pragma once

#include "filter/filter.h"
#include "keys/keys.h"
#include "llm/body.h"
#include "llm/meter.h"
#include "llm/verdict.h"
#include "manifest/models.h"
#include "role/questions.h"
#include "upstream/upstream.h"

#include <sys/queue.h>

#define LIMIT_HELD_BYTES (512 * MIB)

struct gateway {
    struct role *role;
    struct upstream *upstream;
    struct keys *keys;
    struct questions *questions;
    LIST_HEAD(, model_call) calls;
    struct recent recent;
    size_t known_count; /* of the filter, when `recent` was last cleared */
    json_t *stale;      /* see thinking.h */
    uint64_t tokens_spent;
    const char *state; /* --state, or NULL */
    int saved_tokens;  /* the count's file there, or -1 */
    json_int_t started_count;
    bool knows_all_keys;
    size_t held_bytes; /* of the bodies that the provider has not yet answered */
};

/* One request, from its head to the end of its reply. The request owns it. */
struct model_call {
    LIST_ENTRY(model_call) link;
    struct gateway *gateway;
    struct request *request;
    struct target target;

    struct body *body; /* until it is queued; with thinking blocks, until the provider has accepted them */
    struct outline outline;
    struct event *linger; /* optional: see filter_awaits_originals */
    unsigned linger_count;
    struct verdict verdict;
    struct waiter *waiter;
    bool has_offer, is_allowed_once;
    struct key_wait *key_wait;
    size_t learning;    /* the provider whose key it waits for, so that the filter knows it */
    struct secret *key; /* the one that was sent */

    struct evbuffer *queue; /* the filtered body, drained as it is sent */
    struct transfer *transfer;
    size_t held_bytes, sent_bytes, filtered, left_out;
    bool was_sent;
    json_int_t id; /* joins a message's two audit lines; 0 for any other call */

    int status;       /* the provider's; 0 until it answers */
    bool is_in_doubt; /* the reply is held in the next two, since it may call for a second try */
    struct headers doubted_headers;
    struct buffer doubted_text;
    struct meter meter;
    uint64_t charged;                 /* what gateway->tokens_spent already holds of this reply */
    uint64_t reserved;                /* the most that it may cost, which the saved count includes */
    struct filter_stream *error_text; /* an error may quote the key */
    char *failure;
};

extern const struct route llm_routes[];

/* admit.c */
void admit_start(struct role *role, struct request *request, const struct target *target);
/* Judges a whole body, and sends it, refuses it or asks the person. */
void admit_judge(struct model_call *call);
/* The body no longer counts against LIMIT_HELD_BYTES. */
void admit_let_go(struct model_call *call);
/* Answers, and writes the audit line. */
void admit_refuse(struct model_call *call, struct refusal refusal);

/* ask.c: puts a refused request to the person if new rules would allow it, and else refuses it. */
void ask_or_refuse(struct model_call *call);
/* After an amendment: ends each call that the rules no longer allow, and judges those that wait. */
void calls_reconsider(struct gateway *gateway);

/* budget.c: the tokens that are spent, and their count in --state. */
MUST_CHECK bool budget_open(struct gateway *gateway, struct error *error);
/* Before the request is sent, which it must not be if this fails. */
MUST_CHECK bool budget_reserve(struct model_call *call, struct error *error);
/* Brings tokens_spent up to the call's meter. */
void budget_charge(struct model_call *call);
void budget_release(struct model_call *call);

/* forward.c: gets the key, then sends the request. */
void forward_start(struct model_call *call);
/* Sends it once more, without its thinking blocks. */
void forward_again(struct model_call *call);

/* reply.c */
extern const struct transfer_events reply_events;
/* False, with the request refused, once the budget is spent. */
bool reply_check_budget(struct model_call *call);
/* Charges what the reply left uncounted, and writes the audit line. */
void reply_settle(struct model_call *call);
