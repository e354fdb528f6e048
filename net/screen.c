#include "net/screen.h"

#include "base/memory.h"
#include "base/text.h"
#include "session/guest.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

/* Headers that common servers and frameworks let overrule the request line, with the part of it that they replace. */
enum part { PART_HOST, PART_METHOD, PART_PATH };
static const struct {
    const char *name;
    enum part part;
} steering[] = {
    {"x-http-method-override", PART_METHOD}, {"x-http-method", PART_METHOD}, {"x-method-override", PART_METHOD},
    {"x-original-url", PART_PATH},           {"x-rewrite-url", PART_PATH},   {"x-forwarded-host", PART_HOST},
    {"x-http-host-override", PART_HOST},     {"x-host", PART_HOST},          {"forwarded", PART_HOST},
};

bool screen_names_agree(const char *authority, const struct url *url)
{
    struct url named = {.port = url->port};
    return !url_parse_authority(authority, strlen(authority), &named) && text_equal(named.host, url->host) &&
           named.port == url->port;
}

/* CGI and its heirs read '_' and '-' alike. */
static bool is_same_name(const char *name, const char *lower)
{
    for (; *name && (*name == '_' ? '-' : *name | (*name >= 'A' && *name <= 'Z' ? ' ' : 0)) == *lower; name++)
        lower++;
    return !*name && !*lower;
}

const char *screen_steering(const struct headers *headers, const struct host_row *row, bool is_exact)
{
    const bool is_narrowed[] = {[PART_HOST] = true,
                                [PART_METHOD] = is_exact || row->methods.is_given,
                                [PART_PATH] = is_exact || row->paths.is_given};
    for (size_t i = 0; i < headers->count; i++)
        for (size_t j = 0; j < COUNT(steering); j++)
            if (is_same_name(headers->items[i].name, steering[j].name) && is_narrowed[steering[j].part])
                return steering[j].name;
    return NULL;
}

static const char *find_secret(struct filter *filter, const char *text, size_t length)
{
    AUTO_FREE struct finding *findings = NULL;
    size_t count = filter_find(filter, text, length, &findings);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *found = text_slice(text + findings[i].start, findings[i].end - findings[i].start);
        if (!text_equal(found, GUEST_DUMMY_CREDENTIAL))
            return findings[i].kind;
    }
    return NULL;
}

const char *screen_text(struct filter *filter, const char *text)
{
    const char *kind = find_secret(filter, text, strlen(text));
    if (kind || !strchr(text, '%'))
        return kind;
    AUTO_FREE char *decoded = text_copy(text);
    return find_secret(filter, decoded, url_decode(decoded, strlen(decoded)));
}

char *basic_decode(const char *value)
{
    if (!value || strncasecmp(value, "Basic ", strlen("Basic ")) != 0)
        return NULL;
    value += strlen("Basic ");
    size_t room = strlen(value), length;
    AUTO_FREE char *decoded = allocate(room + 1);
    if (sodium_base642bin((unsigned char *)decoded, room, value, room, " \t=", &length, NULL,
                          sodium_base64_VARIANT_ORIGINAL_NO_PADDING) != 0)
        return NULL;
    for (size_t i = 0; i < length; i++)
        if (!decoded[i]) /* it would hide the rest from a scan */
            decoded[i] = '\n';
    return TAKE(decoded);
}

/* The dummy as a Basic credential is no secret, though it has the look of one. */
static bool holds_only_dummy(const char *basic)
{
    return text_ends(basic, ":" GUEST_DUMMY_CREDENTIAL) || text_starts(basic, GUEST_DUMMY_CREDENTIAL ":");
}

const char *screen_headers(struct filter *filter, const struct headers *headers, const char **name)
{
    for (size_t i = 0; i < headers->count; i++) {
        const struct header *header = &headers->items[i];
        AUTO_FREE char *line = text_format("%s: %s", header->name, header->value);
        AUTO_FREE char *basic = basic_decode(header->value);
        const char *kind = basic ? screen_text(filter, basic) : NULL;
        if (!kind)
            kind = screen_text(filter, basic && holds_only_dummy(basic) ? header->name : line);
        *name = header->name;
        if (kind)
            return kind;
    }
    return NULL;
}
