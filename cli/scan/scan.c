/* sharness-ai scan: the secret filter as a pipe. */
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "filter/filter.h"
#include "launcher/session/state.h"

#include <poll.h>
#include <sodium.h>
#include <string.h>

#define READ_BYTES (256 * KIB)
enum { PAUSE_MS = 200 };

struct scan {
    struct filter *filter;
    json_t *findings; /* with --json */
    size_t count;
};

static bool read_key(const char *path, unsigned char *key, struct error *error)
{
    AUTO_FREE char *state = state_open(path, error);
    return state && state_filter_key(state, key, error);
}

/* The workspace's key gives the tags that its sessions use. Elsewhere the person has one key for all scans. */
static bool choose_key(const char *state, const char *workspace, unsigned char *key, struct error *error)
{
    AUTO_FREE char *located = state_locate(state, workspace, error);
    if (state || workspace || (located && path_is_folder(located)))
        return located && read_key(located, key, error);
    AUTO_FREE char *states = path_of_states(), *shared = path_join(states, "scan");
    if (!read_key(shared, key, error))
        randombytes_buf(key, FILTER_KEY_BYTES);
    return true;
}

static bool write_out(struct buffer *filtered, struct error *error)
{
    if (!fd_write_all(STDOUT_FILENO, filtered->data, filtered->length))
        return fail_errno(error, "cannot write to standard output");
    buffer_consume(filtered, filtered->length);
    return true;
}

static bool copy(struct filter_stream *stream, int fd, struct error *error)
{
    AUTO_FREE char *piece = allocate(READ_BYTES);
    AUTO_BUFFER filtered = {0};
    for (;;) {
        struct pollfd input = {fd, POLLIN};
        if (poll(&input, 1, PAUSE_MS) == 0) {
            filter_stream_pause(stream, &filtered);
            if (!write_out(&filtered, error))
                return false;
            poll(&input, 1, -1);
        }
        ssize_t length = read(fd, piece, READ_BYTES);
        if (length < 0 && errno != EINTR && errno != EAGAIN)
            return fail_errno(error, "cannot read");
        if (length == 0)
            break;
        filter_stream_push(stream, piece, length < 0 ? 0 : (size_t)length, &filtered);
        if (!write_out(&filtered, error))
            return false;
    }
    filter_stream_finish(stream, &filtered);
    return write_out(&filtered, error);
}

static bool copy_filtered(struct scan *scan, int fd, struct error *error)
{
    struct filter_stream *stream = filter_stream_new(scan->filter);
    bool copied = copy(stream, fd, error);
    scan->count += filter_stream_count(stream);
    filter_stream_free(stream);
    return copied;
}

static bool list_findings(struct scan *scan, const char *name, int fd, struct error *error)
{
    AUTO_BUFFER text = {0};
    AUTO_FREE struct finding *found = NULL;
    if (!fd_read_all(fd, LIMIT_BUFFER_BYTES, &text, error))
        return false;
    size_t count = filter_find(scan->filter, buffer_text(&text), text.length, &found);
    json_int_t line = 1;
    for (size_t i = 0, at = 0; i < count; i++) {
        for (; at < found[i].start; at++)
            line += text.data[at] == '\n';
        AUTO_BUFFER placeholder = {0};
        filter_placeholder(scan->filter, text.data, &found[i], &placeholder);
        json_array_append_new(scan->findings,
                              json_pack("{so sI sI sI ss ss}", "file", json_text(name), "line", line, "start",
                                        (json_int_t)found[i].start, "end", (json_int_t)found[i].end, "kind",
                                        found[i].kind, "placeholder", placeholder.data));
    }
    scan->count += count;
    return true;
}

static bool scan_file(struct scan *scan, const char *name, struct error *error)
{
    AUTO_CLOSE int fd = text_equal(name, "-") ? dup(STDIN_FILENO) : file_open(name, error);
    if (fd < 0)
        return text_equal(name, "-") ? fail_errno(error, "cannot read standard input") : false;
    return (scan->findings ? list_findings(scan, name, fd, error) : copy_filtered(scan, fd, error)) ||
           fail_within(error, "%s", name);
}

static int run(int argc, char **argv)
{
    const char *manifest_path = NULL, *state = NULL, *workspace = NULL;
    bool as_json = false, failed = false;
    const struct flag flags[] = {
        {"manifest", &manifest_path}, {"state", &state}, {"workspace", &workspace}, {"json", .present = &as_json}, {0},
    };
    AUTO_LIST files = {0};
    AUTO_MANIFEST *manifest = NULL;
    struct error error;
    unsigned char key[FILTER_KEY_BYTES];
    if (!options_parse(argc, argv, flags, &files, false, &error) ||
        (manifest_path && !(manifest = manifest_load(manifest_path, NULL, &error))) ||
        !choose_key(state, workspace, key, &error))
        return report(&error, EXIT_USAGE);
    AUTO(json_t) *findings = as_json ? json_array() : NULL;
    struct scan scan = {filter_new(manifest, key, &error), findings};
    sodium_memzero(key, sizeof key);
    if (!scan.filter)
        return report(&error, EXIT_USAGE);
    if (files.count == 0)
        list_add(&files, "-");
    for (size_t i = 0; i < files.count; i++)
        if (!scan_file(&scan, files.items[i], &error))
            failed = report(&error, EXIT_USAGE);
    filter_free(scan.filter);
    if (as_json) {
        AUTO(json_t) *result = json_pack("{sO}", "findings", findings);
        json_print(result);
    }
    if (failed)
        return EXIT_USAGE;
    return scan.count ? EXIT_CHECK_FAILED : 0;
}

const struct command command_scan = {
    "scan",
    "[--manifest FILE] [--state DIR] [--workspace DIR] [--json] [FILE]...",
    "Copy text with its secrets replaced; exit 1 if there were any",
    run,
};
