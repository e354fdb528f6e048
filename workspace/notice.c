#include "workspace/notice.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"
#include "confine/reader.h"

#include <fcntl.h>
#include <string.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define NAME_LETTERS CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789"
enum { LONGEST_NAME = 64, LONGEST_NOTICE = 3500 };

/* The last line of a value in base64 or base32 looks like a name with no value. */
static bool is_name(const char *line, size_t length, const char *value)
{
    bool has_value = !strchr("=\r\n", *value);
    return length && length <= LONGEST_NAME && !strchr("0123456789", *line) &&
           (has_value ||
            (*value != '=' && strspn(line, CAPITALS) == length && (length < 16 || memchr(line, '_', length))));
}

/* A quoted value may go on over many lines. */
static const char *end_of_value(const char *value)
{
    const char *at = value;
    if (*value && strchr("\"'`", *value))
        for (at++; *at && *at != *value; at++)
            at += *at == '\\' && at[1];
    return strchrnul(at, '\n');
}

char *notice_for_hidden(const struct place *file)
{
    reader_require();
    AUTO_BUFFER text = {0};
    AUTO_WIPED content = {0};
    AUTO_CLOSE int fd = place_open(file, O_RDONLY);
    struct error ignored;
    buffer_append_text(
        &text, "# SHarness hides this file in this session: it is read-only here, and its values are left out.\n"
               "# The person can let commands read it with `sharness-ai manifest allow --unhide`.\n");
    const char *at = fd >= 0 && fd_read_all(fd, MIB, &content, &ignored) ? buffer_text(&content) : "";
    at += text_starts(at, "\xef\xbb\xbf") ? 3 : 0;
    for (; *(at += strspn(at, " \t\r\n")); at = strchrnul(at, '\n')) {
        at += text_starts(at, "export ") ? strlen("export ") : 0;
        size_t length = strspn(at, NAME_LETTERS);
        const char *sign = at + length + strspn(at + length, " \t"),
                   *value = *sign ? sign + 1 + strspn(sign + 1, " \t") : sign;
        if (*sign != '=')
            continue;
        if (text.length > LONGEST_NOTICE) {
            buffer_append_text(&text, "# and more\n");
            break;
        }
        if (is_name(at, length, value))
            buffer_printf(&text, "# %.*s\n", (int)length, at);
        at = end_of_value(value);
    }
    return buffer_take(&text);
}
