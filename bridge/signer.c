/* An ssh-agent for commands. It passes one request on to the person's: to sign for git, with git's key. */
#include "base/file.h"
#include "base/options.h"
#include "bridge/bridge.h"
#include "confine/sandbox.h"
#include "io/socket.h"
#include "session/ssh_agent.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* It serves one client at a time, so a silent one is dropped. */
enum { PATIENCE_SECONDS = 5 };

struct signer {
    int listener, agent, lifeline;
    struct list keys;
    struct sandbox sandbox;
};

static bool answer(const struct signer *signer, int client)
{
    AUTO_BUFFER request = {0};
    AUTO_BUFFER reply = {0};
    if (!ssh_agent_receive(client, PATIENCE_SECONDS, &request))
        return false;
    if (request.length == 1 && request.data[0] == SSH_AGENT_LIST)
        ssh_agent_list(&signer->keys, &reply);
    /* The launcher logs it. The agent may wait for the person to touch a key. */
    else if (!ssh_agent_signs_for_git(request.data, request.length, &signer->keys) ||
             send(signer->lifeline, "", 1, MSG_NOSIGNAL) != 1 || !ssh_agent_send(signer->agent, &request) ||
             !ssh_agent_receive(signer->agent, -1, &reply))
        buffer_append(&reply, &(char){SSH_AGENT_FAILURE}, 1);
    return ssh_agent_send(client, &reply);
}

static _Noreturn void serve(struct signer *signer, int ready)
{
    struct error error;
    setsid();
    prctl(PR_SET_PDEATHSIG, 0);
    prctl(PR_SET_DUMPABLE, 0);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (!sandbox_lock(&signer->sandbox, &error))
        _exit(report(&error, EXIT_UNENFORCEABLE));
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    struct pollfd waits[] = {{signer->lifeline, POLLIN}, {signer->listener, POLLIN}};
    bool is_ready = write(ready, "", 1) == 1;
    while (is_ready && poll(waits, COUNT(waits), -1) > 0 && !waits[0].revents) {
        AUTO_CLOSE int client = socket_accept(signer->listener);
        while (client >= 0 && answer(signer, client))
            continue;
    }
    _exit(0);
}

int signer_main(int argc, char **argv)
{
    static struct signer signer;
    const char *listener = NULL, *agent = NULL, *lifeline = NULL;
    sandbox_plan(&signer.sandbox, &(struct policy){.max_memory_mb = NO_CAP, .max_pids = NO_CAP});
    signer.sandbox.daemon = true;
    const struct flag flags[] = {
        {"listen", .value = &listener, .required = true},        {"agent", .value = &agent, .required = true},
        {"lifeline", .value = &lifeline, .required = true},      {"key", .values = &signer.keys},
        {"best-effort", .present = &signer.sandbox.best_effort}, {0}};
    struct error error;
    int ready[2];
    if (!options_parse(argc, argv, flags, NULL, false, &error) || (signer.listener = file_open(listener, &error)) < 0 ||
        (signer.agent = file_open(agent, &error)) < 0 || (signer.lifeline = file_open(lifeline, &error)) < 0 ||
        (pipe2(ready, O_CLOEXEC) < 0 && !fail_errno(&error, "cannot make a pipe")))
        return report(&error, EXIT_UNENFORCEABLE);
    pid_t child = sandbox_fork(&signer.sandbox, &error);
    if (child == 0)
        serve(&signer, ready[1]);
    close(ready[1]);
    char byte;
    return child < 0 ? report(&error, EXIT_UNENFORCEABLE) : read(ready[0], &byte, 1) == 1 ? 0 : EXIT_UNENFORCEABLE;
}
