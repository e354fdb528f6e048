#include "bash/invocation.h"

#include "base/text.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define VERSION "v1"
enum { MOST_FIELDS = 1 << 20 };

static const struct field {
    char letter;
    enum { TEXT, TEXTS, NUMBER } kind;
    size_t offset;
    uint32_t maximum;
} fields[] = {
    {'p', TEXT, offsetof(struct invocation, profile)},
    {'x', TEXT, offsetof(struct invocation, program)},
    {'d', TEXT, offsetof(struct invocation, directory)},
    {'a', TEXTS, offsetof(struct invocation, arguments)},
    {'e', TEXTS, offsetof(struct invocation, environment)},
    {'s', NUMBER, offsetof(struct invocation, streams), STREAMS_ALL},
    {'u', NUMBER, offsetof(struct invocation, umask), 0777},
    {'w', NUMBER, offsetof(struct invocation, window), UINT32_MAX},
    {'n', NUMBER, offsetof(struct invocation, descriptors), UINT32_MAX},
    {'t', NUMBER, offsetof(struct invocation, timeout_ms), UINT32_MAX},
};

static void put(struct buffer *encoded, char letter, const char *text)
{
    buffer_append(encoded, &letter, 1);
    buffer_append(encoded, text, strlen(text) + 1);
}

void invocation_encode(const struct invocation *invocation, struct buffer *encoded)
{
    buffer_append(encoded, VERSION, sizeof VERSION);
    for (const struct field *field = fields; field < fields + COUNT(fields); field++) {
        const void *member = (const char *)invocation + field->offset;
        if (field->kind == NUMBER) {
            char digits[16];
            snprintf(digits, sizeof digits, "%u", *(const uint32_t *)member);
            put(encoded, field->letter, digits);
        } else if (field->kind == TEXTS) {
            const struct list *list = member;
            for (size_t i = 0; i < list->count; i++)
                put(encoded, field->letter, list->items[i]);
        } else if (*(char *const *)member) {
            put(encoded, field->letter, *(char *const *)member);
        }
    }
}

static bool take(struct invocation *invocation, char letter, const char *text)
{
    const struct field *field = fields;
    while (field->letter != letter)
        if (++field == fields + COUNT(fields))
            return false;
    void *member = (char *)invocation + field->offset;
    uint64_t number;
    if (field->kind == TEXTS)
        list_add(member, text);
    else if (field->kind == TEXT && !*(char **)member)
        *(char **)member = text_copy(text);
    else if (field->kind == NUMBER && text_to_number(text, field->maximum, &number))
        *(uint32_t *)member = (uint32_t)number;
    else
        return false;
    return true;
}

bool invocation_decode(const char *data, size_t length, struct invocation *invocation, struct error *error)
{
    if (length < sizeof VERSION || memcmp(data, VERSION, sizeof VERSION) != 0)
        return fail(error, "the shell client and sharness.bash are of different versions");
    if (data[length - 1])
        return fail(error, "the request to run a command is cut short");
    size_t count = 0;
    for (const char *at = data + sizeof VERSION; at < data + length; at += strlen(at) + 1) {
        if (++count > MOST_FIELDS)
            return fail(error, "a command may have at most %d arguments and variables", MOST_FIELDS);
        if (!*at || !take(invocation, *at, at + 1))
            return fail(error, "the request to run a command is malformed at byte %td", at - data);
    }
    return invocation->arguments.count || fail(error, "the request to run a command names none");
}

void invocation_free(struct invocation *invocation)
{
    free(invocation->profile);
    free(invocation->program);
    free(invocation->directory);
    list_free(&invocation->arguments);
    list_free(&invocation->environment);
    *invocation = (struct invocation){0};
}
