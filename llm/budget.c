/*
 * With --state, the saved count is what has been spent plus the most that each open request may still cost. So a
 * SIGKILL leaves it too high, and never too low.
 */
#include "llm/gateway.h"
#include "role/state.h"

#include <sys/param.h>

enum { UNSTATED_OUTPUT_TOKENS = 128000 };

bool budget_open(struct gateway *gateway, struct error *error)
{
    if (!gateway->state)
        return true;
    gateway->saved_tokens = count_open(gateway->state, "tokens", &gateway->tokens_spent, error);
    return gateway->saved_tokens >= 0;
}

static bool save(const struct gateway *gateway, struct error *error)
{
    uint64_t count = gateway->tokens_spent;
    for (const struct model_call *call = LIST_FIRST(&gateway->calls); call; call = LIST_NEXT(call, link))
        count += call->reserved - MIN(call->reserved, call->charged);
    return count_save(gateway->saved_tokens, MIN(count, INT64_MAX), error);
}

/* No token is shorter than a byte. */
bool budget_reserve(struct model_call *call, struct error *error)
{
    const struct verdict *verdict = &call->verdict;
    if (call->gateway->saved_tokens < 0 || call->target.purpose != FOR_MESSAGE)
        return true;
    uint64_t output = verdict->output_limit ? verdict->output_limit : UNSTATED_OUTPUT_TOKENS;
    call->reserved = call->charged + call->sent_bytes + output * MAX(verdict->copies, 1);
    return save(call->gateway, error);
}

static void save_or_say(const struct gateway *gateway)
{
    struct error error;
    if (!save(gateway, &error))
        say("%s", error.text);
}

/* Usage counts as it is reported, so that only requests already under way can overrun the budget. */
void budget_charge(struct model_call *call)
{
    uint64_t total = usage_total(&call->meter.usage);
    bool is_beyond = call->reserved && total > MAX(call->reserved, call->charged);
    call->gateway->tokens_spent += total - call->charged;
    call->charged = total;
    if (is_beyond)
        save_or_say(call->gateway);
}

void budget_release(struct model_call *call)
{
    if (!call->reserved)
        return;
    /* The provider may go on with a reply that the role has cut, and bill all of it. */
    if (call->transfer && call->gateway->role->is_cutting)
        call->gateway->tokens_spent += call->reserved - MIN(call->reserved, call->charged);
    call->reserved = 0;
    save_or_say(call->gateway);
}
