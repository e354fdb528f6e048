#include "workspace/git/run.h"

#include "base/bounds.h"
#include "base/child.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/disk.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#define SCRATCH "/.sharness/tmp"

char *git_scratch(const char *name)
{
    return path_join(SCRATCH, name);
}

static char *make_repository(const struct git_format *format)
{
    AUTO_FREE char *folder = text_format(SCRATCH "/git-%d%d", format->is_sha256, format->is_partial);
    if (path_is_folder(folder))
        return TAKE(folder);
    AUTO_FREE char *config = text_format("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = %s\n%s",
                                         format->is_sha256 ? "sha256" : "sha1",
                                         format->is_partial ? "[remote \"none\"]\npromisor = true\n" : "");
    const char *const files[][2] = {
        {"HEAD", "ref: refs/heads/none\n"}, {"config", config}, {"refs/.keep", ""}, {"objects/.keep", ""}};
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *path = path_join(folder, files[i][0]);
        if (!disk_write(path, files[i][1], strlen(files[i][1]), 0644))
            return NULL;
    }
    return TAKE(folder);
}

static void describe(const struct git_call *call, const char *repository, struct list *environment)
{
    const char *const variables[][2] = {{"PATH", GIT_SYSTEM_PATH},
                                        {"GIT_CONFIG_NOSYSTEM", "1"},
                                        {"GIT_ALLOW_PROTOCOL", "none"},
                                        {"GIT_DIR", repository},
                                        {"GIT_OBJECT_DIRECTORY", call->format.objects},
                                        {"GIT_ALTERNATE_OBJECT_DIRECTORIES", call->format.alternates},
                                        {"GIT_SHALLOW_FILE", call->format.shallow},
                                        {"GIT_INDEX_FILE", call->index},
                                        {"GIT_WORK_TREE", call->work_tree}};
    for (size_t i = 0; i < COUNT(variables); i++)
        environment_set(environment, variables[i][0], variables[i][1]);
}

/* A session can put a pipe where git expects a file. Nothing but git runs beside the enclosure's pid 1. */
static void end_git(int number)
{
    (void)number;
    if (getpid() == 1)
        kill(-1, SIGKILL);
}

static int open_input(const struct git_call *call, struct error *error)
{
    if (call->input)
        return fd_from_memory(buffer_text(call->input), call->input->length, error);
    if (!call->input_fd)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    lseek(call->input_fd, 0, SEEK_SET);
    return fcntl(call->input_fd, F_DUPFD_CLOEXEC, 0);
}

static bool explain(int messages, const char *verb, int code, struct error *error)
{
    char text[KIB] = "";
    off_t end = lseek(messages, 0, SEEK_END);
    ssize_t length =
        pread(messages, text, sizeof text - 1, end < (off_t)sizeof text ? 0 : end - (off_t)sizeof text + 1);
    if (length <= 0)
        return fail(error, "git %s ended with status %d", verb, code);
    text[length - 1] = '\0';
    const char *last = strrchr(text, '\n');
    return fail(error, "git %s: %s", verb, last ? last + 1 : text);
}

static pid_t spawn(const struct git_call *call, const char *const *arguments, struct git_job *job)
{
    struct error *error = &job->error;
    AUTO_FREE char *program = git_program(error);
    if (!program)
        return -1;
    AUTO_FREE char *repository = make_repository(&call->format);
    AUTO_CLOSE int input = open_input(call, error);
    job->messages = open(SCRATCH, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    int ends[2] = {-1, -1};
    if (!repository || input < 0 || job->messages < 0 || (call->output && pipe2(ends, O_CLOEXEC) < 0))
        return error_set_errno(error, "cannot prepare for git"), -1;
    job->pipe = ends[0];
    AUTO_CLOSE int pipe = ends[1];
    AUTO_LIST command = {0};
    AUTO_LIST environment = {0};
    list_add(&command, program);
    for (const char *const *argument = arguments; *argument; argument++)
        list_add(&command, *argument);
    describe(call, repository, &environment);
    int output = call->output ? pipe : call->output_fd;
    const struct child git = {command.items, environment.items,
                              .streams = {input, output ? output : STREAM_NULL, job->messages}};
    return child_start(&git, error);
}

void git_start(const struct git_call *call, const char *const *arguments, struct git_job *job)
{
    *job = (struct git_job){.pipe = -1, .messages = -1, .verb = arguments[0], .output = call->output};
    job->pid = spawn(call, arguments, job);
}

/* Returns git's exit status, or -1. */
static int await(struct git_job *job, struct error *error)
{
    AUTO_CLOSE int pipe = fd_take(&job->pipe);
    AUTO_CLOSE int messages = fd_take(&job->messages);
    if (job->pid < 0) {
        *error = job->error;
        return -1;
    }
    signal(SIGALRM, end_git);
    alarm(LIMIT_GIT_SECONDS);
    bool is_whole = !job->output || fd_read_all(pipe, LIMIT_BUFFER_BYTES, job->output, error);
    fd_close(&pipe);
    int code = process_wait(job->pid);
    alarm(0);
    if (is_whole && code > 0)
        explain(messages, job->verb, code, error);
    return is_whole ? code : -1;
}

static unsigned mishap_count;

unsigned git_mishaps(void)
{
    return mishap_count;
}

bool git_finish(struct git_job *job, struct error *error)
{
    enum { GIT_DIED = 128 };
    static const char *const shortages[] = {"space", "quota", "memory", "Too many open files"};
    int code = await(job, error);
    bool is_mishap = code < 0 || code == EXIT_NO_COMMAND || code > GIT_DIED + 1;
    for (size_t i = 0; code && i < COUNT(shortages); i++)
        is_mishap |= strstr(error->text, shortages[i]) != NULL;
    mishap_count += is_mishap;
    return code == 0;
}

bool git_run(const struct git_call *call, const char *const *arguments, struct error *error)
{
    struct git_job job;
    git_start(call, arguments, &job);
    return git_finish(&job, error);
}
