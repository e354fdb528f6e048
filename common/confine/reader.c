#include "confine/reader.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "confine/account.h"
#include "confine/landlock.h"
#include "confine/syscalls.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static bool is_reader;

bool memory_bound(int resource, size_t bytes, struct error *error)
{
    AUTO_BUFFER sizes = {0};
    if (!file_read("/proc/self/statm", KIB, &sizes, error))
        return false;
    struct rlimit limit;
    rlim_t wanted = strtoull(sizes.data, NULL, 10) * (rlim_t)getpagesize() + bytes;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur < wanted)
        wanted = limit.rlim_cur;
    return setrlimit(resource, &(struct rlimit){wanted, wanted}) == 0 || fail_errno(error, "cannot bound its memory");
}

static bool shed_descriptors(struct reader_means means, struct error *error)
{
    process_close_others(means.fds, means.fd_count);
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return fail_errno(error, "cannot open /dev/null");
    return true;
}

bool reader_become(struct reader_means means, struct error *error)
{
    prctl(PR_SET_DUMPABLE, 0);
    process_reset_signals();
    /* A walk holds a descriptor for each level. */
    process_raise_descriptor_limit();
    if (!shed_descriptors(means, error) || !memory_bound(RLIMIT_AS, LIMIT_READER_BYTES, error))
        return false;
    if (!account_drop_capabilities(means.opens_files ? 1U << CAP_DAC_READ_SEARCH : 0, error))
        return false;
    if (!landlock_forbid_changes(error))
        return false;
    enum syscall_filter filter = means.opens_files ? SYSCALLS_OPENING_READER : SYSCALLS_READER;
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &syscall_filters[filter]) < 0)
        return fail_errno(error, "cannot load a seccomp filter");
    is_reader = true;
    return true;
}

void reader_require(void)
{
    if (!is_reader)
        abort();
}

/* What a reader writes first. The answer, or its error, follows. */
struct head {
    size_t length;
    size_t has_answer;
};

static _Noreturn void answer_once(reader_job *job, const void *context, struct reader_means means, int pipe)
{
    int *kept = allocate((means.fd_count + 1) * sizeof *kept);
    for (size_t i = 0; i < means.fd_count; i++)
        kept[i] = means.fds[i];
    kept[means.fd_count++] = pipe;
    means.fds = kept;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(LIMIT_READER_SECONDS);
    struct error error;
    struct buffer answer = {.limit = LIMIT_ANSWER_BYTES};
    bool is_confined = reader_become(means, &error);
    if (is_confined)
        job(context, &answer);
    else
        buffer_append_text(&answer, error.text);
    struct head head = {answer.length, is_confined};
    _exit(answer.overflowed || !fd_write_all(pipe, &head, sizeof head) ||
          !fd_write_all(pipe, answer.data, answer.length));
}

static bool take_answer(int pipe, struct buffer *answer, struct error *error)
{
    struct head head;
    char *room = NULL;
    if (fd_read_exact(pipe, &head, sizeof head) && head.length <= LIMIT_ANSWER_BYTES)
        room = buffer_reserve(answer, head.length);
    if (!room || !fd_read_exact(pipe, room, head.length))
        return fail(error, "its reader gave no answer within %zu MiB and %d seconds", LIMIT_READER_BYTES / MIB,
                    LIMIT_READER_SECONDS);
    buffer_commit(answer, head.length);
    return head.has_answer || fail(error, "its reader cannot be confined: %s", room);
}

bool reader_call(reader_job *job, const void *context, struct reader_means means, struct buffer *answer,
                 struct error *error)
{
    if (is_reader) {
        job(context, answer);
        return !answer->overflowed || fail(error, "its reader's answer is too large");
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot start its reader");
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    pid_t child = fork();
    if (child == 0)
        answer_once(job, context, means, writing);
    if (child < 0)
        return fail_errno(error, "cannot start its reader");
    fd_close(&writing);
    bool answered = take_answer(reading, answer, error);
    fd_close(&reading);
    process_wait(child);
    return answered;
}
