#include "launcher/audit/tail.h"

#include "base/file.h"
#include "base/memory.h"

#include <string.h>
#include <sys/stat.h>

#define LINE_START "{\"time\":\""
/* A whole line, a torn one, and the torn starts of the launches that failed after it. */
#define LIMIT_TAIL_BYTES (4 * LIMIT_CHAINED_LINE_BYTES)

void gap_add_line(struct gap *gap, const char *line, size_t length)
{
    if (!gap->bytes)
        crypto_hash_sha256_init(&gap->hash);
    crypto_hash_sha256_update(&gap->hash, (const unsigned char *)line, length);
    crypto_hash_sha256_update(&gap->hash, (const unsigned char *)"\n", 1);
    gap->bytes += length + 1;
}

json_t *gap_describe(const struct gap *gap)
{
    crypto_hash_sha256_state hash = gap->hash;
    unsigned char digest[crypto_hash_sha256_BYTES];
    char digits[CHAIN_HEX_SIZE];
    crypto_hash_sha256_final(&hash, digest);
    return json_pack("{s:I, s:s}", "bytes", (json_int_t)gap->bytes, "sha256",
                     sodium_bin2hex(digits, sizeof digits, digest, sizeof digest));
}

bool gap_may_hold(const char *line, size_t length)
{
    return length && memcmp(line, LINE_START, length < strlen(LINE_START) ? length : strlen(LINE_START)) == 0;
}

/* `text` has no final newline. `is_all`: it is the whole file. */
static bool find_last_line(const char *text, size_t length, bool is_all, struct tail *tail)
{
    for (size_t end = length;;) {
        const char *newline = memrchr(text, '\n', end), *line = newline ? newline + 1 : text;
        size_t line_length = (size_t)(text + end - line);
        AUTO(json_t) *json = json_loadb(line, line_length, JSON_ALLOW_NUL, NULL);
        bool is_whole = member_text(json, "prev");
        if ((!newline && !is_all) || (!is_whole && (json || !gap_may_hold(line, line_length))))
            return false;
        if (is_whole)
            crypto_hash_sha256(tail->last_line, (const unsigned char *)line, line_length);
        if (is_whole && end < length)
            gap_add_line(&tail->gap, text + end + 1, length - end - 1);
        if (!is_whole && !newline)
            gap_add_line(&tail->gap, text, length);
        if (is_whole || !newline)
            return true;
        end = (size_t)(newline - text);
    }
}

bool tail_read(const char *path, struct tail *tail, struct error *error)
{
    *tail = (struct tail){0};
    AUTO_CLOSE int file = file_open(path, error);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno(error, "cannot read the end of the audit log %s", path);
    uint64_t size = (uint64_t)status.st_size;
    size_t length = size < LIMIT_TAIL_BYTES ? (size_t)size : LIMIT_TAIL_BYTES;
    if (!size)
        return true;
    AUTO_FREE char *text = allocate(length);
    if (pread(file, text, length, (off_t)(size - length)) != (ssize_t)length)
        return fail_errno(error, "cannot read the end of the audit log %s", path);
    tail->lacks_newline = text[length - 1] != '\n';
    return find_last_line(text, length - !tail->lacks_newline, length == size, tail) ||
           fail(error, "%s exists, and does not end with a whole audit line: choose another file", path);
}
