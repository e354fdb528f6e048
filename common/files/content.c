#include "files/content.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "files/beneath.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define WINDOW_BYTES ((off_t)MIB)
#define MARGIN_BYTES ((off_t)LIMIT_SECRET_BYTES) /* read on each side of a window, so that its edge cuts no secret */
#define LOOK_BACK_BYTES ((off_t)(4 * KIB))       /* before one write; the whole file is judged before it is named */

/* A secret with its placeholder, or a placeholder that stands in the text (then `secret` is NULL). */
struct sighting {
    off_t start, end;
    const char *placeholder, *secret, *kind;
    size_t length; /* in the text that was scanned, which for UTF-16 is half as long */
};

struct scan {
    struct filter *filter; /* NULL to look for placeholders alone */
    bool (*see)(void *context, const struct sighting *sighting);
    void *context;
};

bool content_is_wide(int fd)
{
    char mark[2];
    return pread(fd, mark, sizeof mark, 0) == sizeof mark && memcmp(mark, "\xff\xfe", sizeof mark) == 0;
}

/* Leaves one byte for each unit of UTF-16: its ASCII, or one that no text has. */
static size_t narrow(unsigned char *text, size_t length)
{
    for (size_t at = 0; at < length / 2; at++)
        text[at] = text[2 * at + 1] || !isascii(text[2 * at]) ? UCHAR_MAX : text[2 * at];
    return length / 2;
}

struct window {
    const char *text;
    size_t length;
    off_t base, width; /* where the text lies in the file, and how many bytes each of its own stands for */
    off_t first;       /* it reports what starts in the WINDOW_BYTES from here */
};

static bool show(const struct scan *scan, const struct window *window, size_t start, struct sighting sighting)
{
    sighting.start = window->base + (off_t)start * window->width;
    sighting.end = sighting.start + (off_t)sighting.length * window->width;
    return sighting.start < window->first || sighting.start >= window->first + WINDOW_BYTES ||
           scan->see(scan->context, &sighting);
}

static bool scan_window(const struct scan *scan, const struct window *window)
{
    const char *text = window->text;
    AUTO_FREE struct finding *findings = NULL;
    size_t count = scan->filter ? filter_find(scan->filter, text, window->length, &findings) : 0, size;
    for (const struct finding *found = findings; count--; found++) {
        AUTO_BUFFER placeholder = {0};
        filter_placeholder(scan->filter, text, found, &placeholder);
        const struct sighting sighting = {.placeholder = buffer_text(&placeholder),
                                          .secret = text + found->start,
                                          .kind = found->kind,
                                          .length = found->end - found->start};
        if (!show(scan, window, found->start, sighting))
            return false;
    }
    for (const char *at = text; (at = placeholder_find(at, window->length - (size_t)(at - text), &size)); at += size) {
        AUTO_FREE char *placeholder = text_slice(at, size);
        if (!show(scan, window, (size_t)(at - text), (struct sighting){.placeholder = placeholder, .length = size}))
            return false;
    }
    return true;
}

/* With `end` 0 it goes to the end of the file. False if it could not read, or `see` stopped it. */
static bool scan_file(const struct scan *scan, int fd, off_t start, off_t end)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    off_t width = content_is_wide(fd) ? 2 : 1;
    start -= start % width;
    end = end ? end : status.st_size;
    for (off_t first = start; first < end; first += WINDOW_BYTES) {
        off_t base = first == start ? first : first - MARGIN_BYTES;
        off_t stop = first + WINDOW_BYTES + MARGIN_BYTES < end ? first + WINDOW_BYTES + MARGIN_BYTES : end;
        AUTO_FREE char *text = must(malloc((size_t)(stop - base)));
        ssize_t length = pread(fd, text, (size_t)(stop - base), base);
        /* Plain text after the mark must not get past unread. */
        if (length < 0 || !scan_window(scan, &(struct window){text, (size_t)length, base, 1, first}))
            return false;
        if (width == 2 &&
            !scan_window(scan, &(struct window){text, narrow((unsigned char *)text, (size_t)length), base, 2, first}))
            return false;
    }
    return true;
}

void known_add(struct known *known, int fd)
{
    if (fd < 0)
        return;
    known->unread = array_grow(known->unread, known->unread_count, sizeof *known->unread);
    known->unread[known->unread_count++] = fd;
}

static void close_unread(struct known *known)
{
    while (known->unread_count)
        close(known->unread[--known->unread_count]);
    free(TAKE(known->unread));
}

void known_free(struct known *known)
{
    close_unread(known);
    json_decref(TAKE(known->values));
}

static void remember_secret(json_t *values, const char *placeholder, const struct sighting *sighting)
{
    json_object_set_new_nocheck(values, placeholder, json_stringn_nocheck(sighting->secret, sighting->length));
}

/* An agent drops the CR of each line that it reads, so its model sees another tag for a secret of several lines. */
static void remember_without_returns(const struct content_question *question, const struct sighting *sighting)
{
    AUTO_WIPED lines = {0};
    AUTO_BUFFER placeholder = {0};
    for (size_t at = 0; at < sighting->length; at++)
        if (sighting->secret[at] != '\r')
            buffer_append(&lines, sighting->secret + at, 1);
    filter_placeholder(question->filter, buffer_text(&lines), &(struct finding){0, lines.length, sighting->kind},
                       &placeholder);
    if (!json_is_string(json_object_get(question->known->values, buffer_text(&placeholder))))
        remember_secret(question->known->values, buffer_text(&placeholder), sighting);
}

static bool remember(void *context, const struct sighting *sighting)
{
    const struct content_question *question = context;
    json_t *values = question->known->values;
    if (sighting->secret && memchr(sighting->secret, '\r', sighting->length))
        remember_without_returns(question, sighting);
    if (sighting->secret)
        remember_secret(values, sighting->placeholder, sighting);
    else if (!json_object_get(values, sighting->placeholder))
        json_object_set_new_nocheck(values, sighting->placeholder, json_null());
    return true;
}

json_t *known_values(const struct content_question *question)
{
    struct known *known = question->known;
    known->values = known->values ? known->values : must(json_object());
    for (size_t i = 0; i < known->unread_count; i++)
        scan_file(&(struct scan){question->filter, remember, (void *)question}, known->unread[i], 0, 0);
    close_unread(known);
    return known->values;
}

static bool is_known_secret(const struct content_question *question, const struct sighting *sighting)
{
    size_t length = sighting->length;
    json_t *values = known_values(question), *value = json_object_get(values, sighting->placeholder);
    if (json_string_length(value) == length && memcmp(json_string_value(value), sighting->secret, length) == 0)
        return true;
    const char *placeholder;
    json_object_foreach (values, placeholder, value)
        if (json_is_string(value) &&
            memmem(json_string_value(value), json_string_length(value), sighting->secret, length))
            return true;
    return false;
}

struct trial {
    const struct content_question *question;
    struct content_verdict verdict;
};

static bool judge_sighting(void *context, const struct sighting *sighting)
{
    struct trial *trial = context;
    const struct content_question *question = trial->question;
    /* A write may end in "[filtered:github-token:1f2e3d4c", which reads as a name and a value. */
    bool may_be_tag = sighting->secret && sighting->end == question->end && sighting->length <= strlen("1f2e3d4c");
    if (sighting->end <= question->start || may_be_tag)
        return true;
    const json_t *value = sighting->secret ? NULL : json_object_get(known_values(question), sighting->placeholder);
    if (json_is_string(value))
        trial->verdict.kind = CONTENT_RESTORE;
    if (value || (sighting->secret && is_known_secret(question, sighting)))
        return true;
    trial->verdict.kind = sighting->secret ? CONTENT_SECRET : CONTENT_PLACEHOLDER;
    snprintf(trial->verdict.placeholder, sizeof trial->verdict.placeholder, "%s", sighting->placeholder);
    return false;
}

struct content_verdict content_judge(const struct content_question *question, int fd)
{
    struct trial trial = {question, {.kind = CONTENT_CLEAN}};
    struct scan scan = {question->any_secret ? NULL : question->filter, judge_sighting, &trial};
    off_t start = question->start > LOOK_BACK_BYTES ? question->start - LOOK_BACK_BYTES : 0;
    if (!scan_file(&scan, fd, start, question->end) && trial.verdict.kind >= CONTENT_RESTORE)
        trial.verdict.kind = CONTENT_UNREADABLE;
    return trial.verdict;
}

static bool object(void *context, const struct sighting *sighting)
{
    (void)context, (void)sighting;
    return false;
}

bool content_is_clean(struct filter *filter, int fd)
{
    return scan_file(&(struct scan){filter, object}, fd, 0, 0);
}

bool content_is_harmless(struct filter *filter, int fd, off_t size, const char *data, size_t length)
{
    size_t tail = (size_t)(size < LOOK_BACK_BYTES ? size : LOOK_BACK_BYTES);
    AUTO_FREE char *text = must(malloc(tail + length + 1));
    AUTO_FREE struct finding *findings = NULL;
    memcpy(text + tail, data, length);
    return (size || (length && *data != '\xff')) &&
           (!tail || pread(fd, text, tail, size - (off_t)tail) == (ssize_t)tail) &&
           !filter_find(filter, text, tail + length, &findings) && !placeholder_find(text, tail + length, &(size_t){0});
}

struct restoration {
    const json_t *values;
    int from, to;
    off_t copied;
};

/* As UTF-16. Only ASCII is ever read from such a file, so only that can go back. */
static bool write_wide(int fd, const char *secret, size_t length)
{
    AUTO_WIPED wide = {0};
    for (size_t at = 0; at < length; at++) {
        if (!isascii((unsigned char)secret[at]))
            return errno = EILSEQ, false;
        buffer_append(&wide, (const char[]){secret[at], 0}, 2);
    }
    return fd_write_all(fd, wide.data, wide.length);
}

static bool restore_sighting(void *context, const struct sighting *sighting)
{
    struct restoration *work = context;
    const json_t *secret = json_object_get(work->values, sighting->placeholder);
    if (!json_is_string(secret))
        return true;
    off_t start = work->copied;
    const char *text = json_string_value(secret);
    bool is_wide = sighting->end - sighting->start > (off_t)sighting->length;
    /* A file with placeholders in both widths. */
    if (sighting->start < start)
        return errno = EILSEQ, false;
    work->copied = sighting->end;
    return draft_copy(work->to, work->from, start, sighting->start - start) &&
           (is_wide ? write_wide(work->to, text, json_string_length(secret))
                    : fd_write_all(work->to, text, json_string_length(secret)));
}

bool content_restore(const struct content_question *question, int fd, int restored)
{
    struct restoration work = {known_values(question), fd, restored, 0};
    return scan_file(&(struct scan){NULL, restore_sighting, &work}, fd, 0, 0) &&
           draft_copy(restored, fd, work.copied, -1);
}
