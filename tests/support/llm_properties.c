#include "tests/support/llm_properties.h"

#include "base/memory.h"
#include "base/text.h"
#include "llm/meter.h"
#include "llm/redact.h"
#include "llm/verdict.h"
#include "manifest/models.h"
#include "tests/support/manifests.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static void require(bool holds, const char *property, const char *text, size_t length)
{
    if (holds)
        return;
    fprintf(stderr, "%s does not hold for: %s\n", property, text_printable(text, length));
    abort();
}

static bool same(const struct buffer *left, const char *right, size_t length)
{
    return left->length == length && memcmp(buffer_text(left), right, length) == 0;
}

struct filter *shared_filter(void)
{
    static struct filter *filter;
    if (!filter && sodium_init() >= 0) {
        AUTO_MANIFEST *manifest =
            manifest_with("{'filter': {'rules': [{'name': 'corp', 'keyword': 'corp_', 'pattern': 'corp_[0-9]{8}'}]}}");
        struct error error;
        filter = filter_new(manifest, (const unsigned char[32]){1}, &error);
    }
    return must(filter);
}

void check_filter(const char *text, size_t length, size_t step)
{
    struct filter *filter = shared_filter();
    AUTO_FREE struct finding *found = NULL;
    size_t count = filter_find(filter, text, length, &found);
    for (size_t i = 0; i < count; i++)
        require(found[i].start < found[i].end && found[i].end <= (i + 1 < count ? found[i + 1].start : length), "order",
                text, length);

    AUTO_BUFFER once = {0};
    AUTO_BUFFER twice = {0};
    filter_replace(filter, text, length, &once);
    filter_replace(filter, buffer_text(&once), once.length, &twice);
    require(same(&twice, buffer_text(&once), once.length), "idempotence", text, length);

    AUTO_BUFFER streamed = {0};
    AUTO_BUFFER paused = {0};
    struct filter_stream *stream = filter_stream_new(filter);
    for (size_t at = 0; at < length; at += step)
        filter_stream_push(stream, text + at, MIN(step, length - at), &streamed);
    filter_stream_finish(stream, &streamed);
    require(same(&streamed, buffer_text(&once), once.length), "independence of chunking", text, length);

    /* A pause may let the first letters of a secret out, so it is only held to passing clean text unchanged. */
    filter_stream_push(stream, text, MIN(step, length), &paused);
    filter_stream_pause(stream, &paused);
    filter_stream_push(stream, text + MIN(step, length), length - MIN(step, length), &paused);
    filter_stream_finish(stream, &paused);
    require(filter_stream_count(stream) > 0 || same(&paused, text, length), "losing nothing in a pause", text, length);
    filter_stream_free(stream);
}

char *json_of(const char *form)
{
    AUTO_BUFFER text = {0};
    for (; *form; form++)
        buffer_append_text(&text, *form == '#' ? "corp_12345678" : (char[]){*form == '\'' ? '"' : *form, 0});
    return buffer_take(&text);
}

const struct grammar *grammar_of(enum llm_api api)
{
    return dialect_of(&(struct provider_rules){.api = api})->grammar;
}

static const struct llm_rules *shared_rules(enum llm_api api)
{
    static const struct manifest *manifests[API_COUNT];
    if (!manifests[api])
        manifests[api] = manifest_with("{'components': {'llm': {'api': '%s', 'upstream': 'https://a.test', 'models': "
                                       "['m*'], 'tools': {'*': '*'}, 'max_tokens': 9}}}",
                                       llm_api_names[api]);
    return &manifests[api]->llm;
}

void judge_outline(struct verdict *verdict, const struct llm_rules *rules, struct outline *outline)
{
    struct target target = {dialect_of(&rules->main), FOR_MESSAGE};
    if (strstr(target.dialect->routes[1].path, "/{model}") && rules->main.api != API_CHAT)
        strcpy(target.model, "m1");
    redact_inspect(outline, target.dialect->grammar);
    verdict_judge(verdict, rules, &target, outline);
}

void check_target(enum llm_api api, const char *text)
{
    struct target target;
    struct refusal refusal;
    if (!target_read(&target, shared_rules(api), "POST", text, &refusal))
        return;
    AUTO_FREE char *path = text_slice(text, strcspn(text, "?")), *keyless = target_without_key(target.dialect, text);
    require(text_starts(keyless, path) && strlen(keyless) <= strlen(text), "keeping the path", text, strlen(text));
    url_decode(path, strlen(path));
    require(strstr(path, target.model) && !strstr(path, "/.") && !strpbrk(path, "%?#;\\ "), "a plain path", text,
            strlen(text));
}

/* By another parser, and without the tables. */
static void check_allowed(const json_t *request, const char *text, size_t length)
{
    const char *model = member_text(request, "model");
    require(!model || text_starts(model, "m"), "allowing only the listed model", text, length);
    const json_t *tools = json_object_get(request, "tools");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        require(!text_starts(member_text(tool, "type") ? member_text(tool, "type") : "", "web_search"),
                "allowing no server tool", text, length);
    }
}

static size_t redact_with(enum llm_api api, struct recent *recent, const char *text, size_t length,
                          struct buffer *filtered)
{
    struct body *body = body_new();
    buffer_append(&body->text, text, length);
    AUTO_OUTLINE outline = {0};
    struct error error;
    require(outline_parse(&outline, body->text.data, length, &error), "valid JSON", text, length);
    redact_inspect(&outline, grammar_of(api));
    struct evbuffer *queue = must(evbuffer_new());
    size_t count = redact(shared_filter(), recent, body, &outline, true, queue);
    buffer_append(filtered, evbuffer_pullup(queue, -1), evbuffer_get_length(queue));
    evbuffer_free(queue);
    body_release(body);
    return count;
}

size_t redact_text(enum llm_api api, const char *text, size_t length, struct buffer *filtered)
{
    struct recent empty = {0};
    size_t count = redact_with(api, &empty, text, length, filtered);
    recent_clear(&empty);
    return count;
}

void check_request(enum llm_api api, const char *text, size_t length)
{
    static struct recent earlier_inputs;
    AUTO_OUTLINE outline = {0};
    struct error error;
    bool is_valid = outline_parse(&outline, text, length, &error);
    AUTO(json_t) *strict = memchr(text, 0, length) ? NULL : json_loadb(text, length, JSON_DECODE_ANY, NULL);
    require(is_valid || outline.is_too_large || !strict, "accepting what jansson does", text, length);
    if (!is_valid)
        return;
    AUTO_VERDICT verdict = {0};
    judge_outline(&verdict, shared_rules(api), &outline);
    if (verdict.is_allowed && strict)
        check_allowed(strict, text, length);
    if (!node_is(outline.nodes, NODE_OBJECT))
        return;

    AUTO_BUFFER once = {0};
    AUTO_BUFFER twice = {0};
    AUTO_BUFFER remembered = {0};
    size_t count = redact_text(api, text, length, &once);
    require(count > 0 || same(&once, text, length), "passing a clean body byte for byte", text, length);
    require(redact_text(api, once.data, once.length, &twice) == 0, "idempotence", text, length);
    AUTO(json_t) *after = json_loadb(once.data, once.length, 0, NULL);
    require(after || !strict, "keeping JSON valid", text, length);
    redact_with(api, &earlier_inputs, text, length, &remembered);
    require(same(&remembered, once.data, once.length), "independence of earlier requests", text, length);
}

static struct meter read_in_steps(struct meter meter, const char *text, size_t length, size_t step)
{
    for (size_t at = 0; at < length; at += step) {
        uint64_t before = usage_total(&meter.usage);
        meter_read(&meter, text + at, MIN(step, length - at));
        require(usage_total(&meter.usage) >= before, "usage only growing", text, length);
    }
    meter_finish(&meter);
    meter_free(&meter);
    return meter;
}

void check_reply(enum llm_api api, const char *text, size_t length, size_t step)
{
    for (enum framing framing = FRAMING_NONE; framing <= FRAMING_AMAZON; framing++) {
        const struct meter fresh = {grammar_of(api), framing};
        struct meter whole = read_in_steps(fresh, text, length, length);
        struct meter pieces = read_in_steps(fresh, text, length, step);
        require(usage_total(&whole.usage) == usage_total(&pieces.usage) && whole.is_whole == pieces.is_whole &&
                    whole.streamed_tokens == pieces.streamed_tokens,
                "independence of chunking", text, length);
        meter_estimate(&whole, 0);
        require(usage_total(&whole.usage) > 0, "never costing nothing", text, length);
    }
}
