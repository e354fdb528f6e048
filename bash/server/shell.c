/* GET /v0/shell: the streaming form, one command after another on a connection. */
#include "base/memory.h"
#include "base/text.h"
#include "bash/bounds.h"
#include "bash/server/job.h"
#include "shell/queue.h"

#include <signal.h>

struct shell {
    struct service *service;
    struct shell *next;
    struct stream *stream;
    struct frame_reader reader;
    bool was_nudged; /* by `leave`, since its last command */
    enum role_id caller;
    struct job *job; /* NULL between commands */
};

static void close_shell(struct shell *shell)
{
    struct shell **place = &shell->service->shells;
    while (*place != shell)
        place = &(*place)->next;
    *place = shell->next;
    job_cancel(shell->job);
    stream_free(shell->stream);
    evbuffer_free(shell->reader.payload);
    if (shell->service->role->server)
        server_return(shell->service->role->server, shell->caller);
    free(shell);
}

void shells_close(struct service *service, bool all)
{
    for (struct shell *at = service->shells, *next; at; at = next) {
        next = at->next;
        if (all)
            close_shell(at);
        else
            stream_wake(at->stream);
    }
}

static bool on_output(void *context, int stream, const char *data, size_t length)
{
    struct shell *shell = context;
    frame_add_output(stream_output(shell->stream), stream == STDERR_FILENO ? FRAME_STDERR : FRAME_STDOUT, data, length);
    return !stream_is_full(shell->stream);
}

static void on_consumed(void *shell, size_t length)
{
    frame_add_number(stream_output(((struct shell *)shell)->stream), FRAME_CONSUMED, (uint32_t)length);
}

static void on_stopped(void *context)
{
    struct shell *shell = context;
    if (!stream_is_full(shell->stream))
        frame_add(stream_output(shell->stream), FRAME_STOPPED, NULL, 0);
}

static void on_ended(void *context, const struct outcome *outcome)
{
    struct shell *shell = context;
    struct evbuffer *output = stream_output(shell->stream);
    shell->job = NULL;
    if (outcome->refusal) {
        AUTO_FREE char *message = text_format("%s (rule %s)", outcome->refusal->error.text, outcome->refusal->rule);
        frame_add_notice(output, message);
    } else if (outcome->notice) {
        frame_add_notice(output, outcome->notice);
    }
    frame_add_number(output, FRAME_EXIT, (uint32_t)(outcome->signal << 8 | outcome->exit));
}

static void start(struct shell *shell, const char *payload, size_t length)
{
    static const struct job_events events = {{on_output, on_consumed, on_stopped}, on_ended};
    AUTO_INVOCATION invocation = {0};
    struct refusal refusal = {400, "protocol"};
    bool is_whole = evbuffer_get_length(shell->reader.payload) == length;
    if (!is_whole)
        refusal = (struct refusal){429, "limit.requests", {"too many large commands are arriving at once: try again"}};
    if (!is_whole || !invocation_decode(payload, length, &invocation, &refusal.error))
        audit_refuse("command", &refusal, NULL);
    else
        shell->job = job_start(shell->service, &invocation, &events, shell, &refusal);
    if (shell->job && job_awaits_approval(shell->job)) {
        frame_add(stream_output(shell->stream), FRAME_NO_INPUT, NULL, 0);
        frame_add_notice(stream_output(shell->stream),
                         shell->service->role->has_panel
                             ? "waiting for the person to answer in the SHarness panel"
                             : "waiting for the person to answer `sharness-ai approve` in another terminal");
    }
    if (!shell->job)
        on_ended(shell, &(struct outcome){.exit = EXIT_UNENFORCEABLE, .refusal = &refusal});
}

/* False if the frame breaks the protocol. */
static bool obey(struct shell *shell, const struct frame *frame, const char *payload)
{
    if (frame->type == FRAME_START) {
        if (shell->job)
            return false;
        start(shell, payload, frame->length);
        return true;
    }
    /* The client sent it before it saw its command end. */
    if (!shell->job)
        return true;
    struct running *running = job_running(shell->job);
    if (frame->type == FRAME_INPUT)
        return running_input(running, payload, frame->length);
    uint32_t number = frame->length ? frame_get_number(payload) : 0;
    if (frame->type == FRAME_INPUT_END)
        running_end_input(running);
    else if (frame->type == FRAME_RESIZE)
        running_order(running, (struct order){ORDER_RESIZE, number});
    else if (frame->type == FRAME_CLOSE)
        running_close_output(running, (int)number);
    else if (number > 0 && number < NSIG)
        job_signal(shell->job, (int)number);
    return true;
}

/* Past the limit a large invocation loses what has arrived of it, and is refused once its end comes. */
static void limit_arriving(struct shell *shell)
{
    if (!shell->reader.missing || shell->reader.frame.length <= LIMIT_FRAME_BYTES)
        return;
    size_t held = 0;
    for (const struct shell *at = shell->service->shells; at; at = at->next)
        held += evbuffer_get_length(at->reader.payload);
    if (held > LIMIT_ARRIVING)
        evbuffer_drain(shell->reader.payload, SIZE_MAX);
}

/* Closing could lose a command that is on its way. A bridge closes an idle connection on which anything arrives. */
static void leave(struct shell *shell, bool is_idle)
{
    if (shell->job) {
        shell->was_nudged = false;
        stream_deadline(shell->stream, 0);
    } else if (is_idle && !shell->was_nudged) {
        shell->was_nudged = true;
        on_consumed(shell, 0);
        stream_deadline(shell->stream, LEAVING_SECONDS);
    }
}

static void advance(void *context)
{
    struct shell *shell = context;
    struct frame_reader *reader = &shell->reader;
    /* A caller that does not read its answers can start nothing more. */
    while (shell->job || !stream_is_full(shell->stream)) {
        enum frame_progress progress = frame_read(reader, stream_input(shell->stream), true);
        if (progress == FRAME_INCOMPLETE)
            break;
        if (progress == FRAME_MALFORMED ||
            !obey(shell, &reader->frame, (const char *)evbuffer_pullup(reader->payload, -1))) {
            audit_refuse("command", &(struct refusal){400, "protocol", {"a shell connection sent a malformed frame"}},
                         NULL);
            return close_shell(shell);
        }
        evbuffer_drain(reader->payload, SIZE_MAX);
    }
    bool is_idle = !shell->job && !stream_unsent(shell->stream);
    if (stream_has_ended(shell->stream))
        return close_shell(shell);
    if (shell->service->role->draining)
        leave(shell, is_idle);
    limit_arriving(shell);
    if (shell->job && !stream_is_full(shell->stream))
        running_resume(job_running(shell->job));
}

void shell_handle(struct role *role, struct request *request)
{
    if (!text_equal(headers_get(&request->message.headers, "upgrade"), SHELL_PROTOCOL))
        return reply_error(request, 400, "protocol", "this route needs the header Upgrade: " SHELL_PROTOCOL);
    struct service *service = role->context;
    struct shell *shell = allocate(sizeof *shell);
    *shell = (struct shell){.service = service, .next = service->shells, .caller = request->caller};
    service->shells = shell;
    shell->reader.payload = must(evbuffer_new());
    shell->stream = request_upgrade(request, SHELL_PROTOCOL);
    stream_watch(shell->stream, advance, shell);
}
