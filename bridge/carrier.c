#include "base/file.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/process.h"
#include "base/text.h"
#include "bridge/bridge.h"
#include "confine/sandbox.h"
#include "http/relay.h"
#include "session/carriers.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

struct passage {
    int listener;
    struct endpoint target;
};

struct carrier {
    struct passage *passages;
    size_t count;
    int lifeline;
    struct sandbox sandbox;
};

/* "fd:N=PORT" */
static bool add_passage(struct carrier *carrier, const char *argument, struct error *error)
{
    size_t length = strcspn(argument, "=");
    AUTO_FREE char *source = text_slice(argument, length);
    AUTO_FREE char *target = text_format("tcp:127.0.0.1:%s", argument + length + (argument[length] != '\0'));
    carrier->passages = array_grow(carrier->passages, carrier->count, sizeof *carrier->passages);
    struct passage *passage = &carrier->passages[carrier->count++];
    if (!endpoint_parse(target, &passage->target, error) || (passage->listener = file_open(source, error)) < 0)
        return false;
    port_set_add(&carrier->sandbox.ports, passage->target.port);
    return true;
}

static bool enter_network(const char *anchor, struct error *error)
{
    AUTO_CLOSE int socket = file_open(anchor, error);
    return socket >= 0 && network_enter(socket, error);
}

static void on_lifeline(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    _exit(0);
}

/* It holds no terminal or log, so a byte on the lifeline asks its starter to say so. */
static void on_full(void *carrier, const struct refusal *refusal)
{
    (void)refusal;
    send(((struct carrier *)carrier)->lifeline, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Writes a byte to `ready` once it is confined and no longer ends with its parent. */
static _Noreturn void carry(struct carrier *carrier, int ready)
{
    struct error error;
    setsid();
    prctl(PR_SET_PDEATHSIG, 0);
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGPIPE, SIG_IGN);
    process_raise_descriptor_limit();
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (!sandbox_lock(&carrier->sandbox, &error))
        _exit(report(&error, EXIT_UNENFORCEABLE));
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            _exit(EXIT_UNENFORCEABLE);
    struct event_base *loop = must(event_base_new());
    for (size_t i = 0; i < carrier->count; i++)
        relay_on_full(relay_new_plain(loop, carrier->passages[i].listener, &carrier->passages[i].target), on_full,
                      carrier);
    if (event_base_once(loop, carrier->lifeline, EV_READ, on_lifeline, NULL, NULL) == 0 && write(ready, "", 1) == 1)
        event_base_dispatch(loop);
    _exit(EXIT_UNENFORCEABLE);
}

static bool start(struct carrier *carrier, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot start a carrier");
    pid_t child = sandbox_fork(&carrier->sandbox, error);
    if (child == 0)
        carry(carrier, ends[1]);
    close(ends[1]);
    char byte;
    return child > 0 && (read(ends[0], &byte, 1) == 1 || fail(error, "a carrier ended while it was starting"));
}

int carrier_main(int argc, char **argv)
{
    static struct carrier carrier;
    AUTO_LIST ports = {0};
    const char *inside = NULL, *lifeline = NULL;
    sandbox_plan(&carrier.sandbox, &(struct policy){.network = true, .max_memory_mb = NO_CAP, .max_pids = NO_CAP});
    carrier.sandbox.daemon = true;
    const struct flag flags[] = {{"port", .values = &ports},
                                 {"inside", .value = &inside},
                                 {"lifeline", .value = &lifeline, .required = true},
                                 {"best-effort", .present = &carrier.sandbox.best_effort},
                                 {0}};
    struct error error;
    bool started =
        options_parse(argc, argv, flags, NULL, false, &error) && (carrier.lifeline = file_open(lifeline, &error)) >= 0;
    for (size_t i = 0; started && i < ports.count; i++)
        started = add_passage(&carrier, ports.items[i], &error);
    started = started && (!inside || enter_network(inside, &error)) && start(&carrier, &error);
    return started ? 0 : report(&error, EXIT_UNENFORCEABLE);
}
