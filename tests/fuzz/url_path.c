/* Whatever a `paths` rule allows, a server resolves beneath it, whichever of the usual liberties the server takes. */
#include "base/text.h"
#include "manifest/hosts.h"
#include "tests/support/manifests.h"

#include <ctype.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void decode(char *text)
{
    char *kept = text;
    for (; *text; text++) {
        bool is_escape = *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        *kept++ = (char)(is_escape ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : *text);
        text += is_escape ? 2 : 0;
    }
    *kept = '\0';
}

/* The low two bits of `liberties` say how often the server decodes. */
static void serve(const char *target, unsigned liberties)
{
    enum { BACKSLASH = 4, PARAMETERS = 8 };
    AUTO_FREE char *path = text_slice(target, strcspn(target, "?"));
    for (unsigned times = 0; times <= (liberties & 3); times++)
        decode(path);
    AUTO_LIST segments = {0};
    for (char *rest = path, *segment; (segment = strsep(&rest, liberties & BACKSLASH ? "/\\" : "/"));) {
        segment[liberties & PARAMETERS ? strcspn(segment, ";") : strlen(segment)] = '\0';
        if (text_equal(segment, "..") && segments.count)
            free(TAKE(segments.items[segments.count - 1])), segments.count--;
        else if (*segment && !text_equal(segment, "."))
            list_add(&segments, segment);
    }
    require(segments.count >= 2 && text_equal(segments.items[0], "a") && text_equal(segments.items[1], "b"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *target = text_slice((const char *)data, size);
    if (url_check_target(target))
        return 0;
    static const struct manifest *manifest;
    if (!manifest)
        manifest = manifest_with("{'components': {'net': {'hosts': [{'host': 'a.test', 'paths': ['/a/b/**']}]}}}");
    struct host_verdict verdict;
    hosts_decide(&manifest->net, &(struct host_query){{true, "a.test", PORT_HTTPS, target}, "GET", ROLE_APP}, &verdict);
    require(verdict.row || (verdict.refusal.rule && *verdict.refusal.error.text));
    for (unsigned liberties = 0; verdict.row && liberties < 16; liberties++)
        serve(target, liberties);
    return 0;
}
