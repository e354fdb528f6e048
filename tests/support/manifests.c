#include "tests/support/manifests.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define POLICY "'policy': {'pbp': 1, 'id': 'test', 'files': {}, 'network': 'none'}"

static json_t *parse(const char *text)
{
    AUTO_FREE char *copy = text_copy(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return must(json_loads(copy, 0, NULL));
}

const struct manifest *manifest_with(const char *additions, ...)
{
    AUTO(json_t) *json = parse(
        "{'pbp_manifest': 1, 'id': 'test', 'edges': [], 'app': {" POLICY "}, 'components': {"
        "'kms': {" POLICY ", 'secrets': {'token': {}}}, 'net': {" POLICY "}, 'fs': {" POLICY "}, 'llm': {" POLICY "},"
        "'bash': {" POLICY ", 'profiles': {'develop': {" POLICY "}, 'admin': {" POLICY ", 'approve': true}}}}}");
    va_list arguments;
    va_start(arguments, additions);
    AUTO_FREE char *text = text_vformat(additions, arguments);
    va_end(arguments);
    AUTO(json_t) *more = parse(text);
    json_object_update_recursive(json, more);
    struct error error;
    const struct manifest *manifest = manifest_from_json(json, &error);
    if (!manifest) {
        say("%s", error.text);
        abort();
    }
    return manifest;
}
