/* What a reader cannot do. Each attempt is first made in this process, where it works. */
#include "confine/reader.h"
#include "base/bounds.h"
#include "base/secret.h"
#include "base/text.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cmocka.h>

static char marker[] = "/tmp/reader-XXXXXX";
static int marker_fd;
static struct secret *key;

static bool opens_to_read(void)
{
    AUTO_CLOSE int file = open(marker, O_RDONLY);
    return file >= 0;
}

static bool opens_to_write(void)
{
    AUTO_CLOSE int file = open(marker, O_WRONLY);
    return file >= 0;
}

static bool truncates(void)
{
    AUTO_CLOSE int file = open(marker, O_RDONLY | O_TRUNC);
    return file >= 0;
}

static bool uses_an_inherited_file(void)
{
    return write(marker_fd, "x", 1) == 1;
}

static bool makes_a_socket(void)
{
    AUTO_CLOSE int made = socket(AF_UNIX, SOCK_STREAM, 0);
    return made >= 0;
}

static bool signals_this_test(void)
{
    static pid_t test;
    test = test ? test : getpid();
    return kill(test, 0) == 0;
}

static bool forks(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child > 0 && waitpid(child, NULL, 0) == child;
}

static bool takes_much_memory(void)
{
    size_t size = LIMIT_READER_BYTES + 64 * MIB;
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory != MAP_FAILED && munmap(memory, size) == 0;
}

static bool sees_a_key(void)
{
    return secret_bytes(key)[0] == 'k';
}

struct attempt {
    bool (*works)(void);
    bool works_if_it_opens_files;
};

static void answer_attempt(const void *attempt, struct buffer *answer)
{
    buffer_append_text(answer, ((const struct attempt *)attempt)->works() ? "yes" : "no");
}

static void test_what_a_reader_can_do(void **state)
{
    (void)state;
    static const struct attempt attempts[] = {
        {opens_to_read, true}, {opens_to_write}, {truncates},  {uses_an_inherited_file}, {makes_a_socket},
        {signals_this_test},   {forks},          {sees_a_key}, {takes_much_memory},
    };
    marker_fd = mkstemp(marker);
    key = secret_copy("key", 3);
    for (size_t i = 0; i < 2 * COUNT(attempts); i++) {
        const struct attempt *attempt = &attempts[i / 2];
        const struct reader_means means = {.opens_files = i % 2};
        AUTO_BUFFER answer = {0};
        struct error error;
        assert_true(attempt->works());
        assert_true(reader_call(answer_attempt, attempt, means, &answer, &error));
        if (text_equal(buffer_text(&answer), "yes") != (means.opens_files && attempt->works_if_it_opens_files))
            fail_msg("attempt %zu: %s", i / 2, buffer_text(&answer));
    }
    secret_free(key);
    unlink(marker);
}

static void die(const void *context, struct buffer *answer)
{
    buffer_append_text(answer, context);
    _exit(1);
}

static void test_a_reader_that_dies_gives_no_answer(void **state)
{
    (void)state;
    AUTO_BUFFER answer = {0};
    struct error error;
    assert_false(reader_call(die, "half", (struct reader_means){0}, &answer, &error));
    assert_true(text_starts(error.text, "its reader gave no answer"));
    assert_int_equal(answer.length, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_what_a_reader_can_do),
                                       cmocka_unit_test(test_a_reader_that_dies_gives_no_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
