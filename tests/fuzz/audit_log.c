/* Any bytes as an audit log: none verifies without the key, and none puts a control character in the summary. */
#include "base/memory.h"
#include "base/text.h"
#include "launcher/audit/summary.h"
#include "launcher/audit/verify.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_line(const json_t *line, void *summary)
{
    summary_add(summary, line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || sodium_init() < 0)
        return 0;
    AUTO_FREE char *copy = allocate(size);
    memcpy(copy, data, size);
    const struct audit_public_key nobody = {{0}};
    AUTO(json_t) *summary = summary_new();
    struct log_verdict verdict;
    FILE *input = must(fmemopen(copy, size, "r"));
    if (!log_verify_stream(input, &nobody, add_line, summary, &verdict))
        abort();
    /* Half of a first line is a cut, with no line to believe. */
    if (verdict.state != LOG_DAMAGED && (verdict.state != LOG_CUT_SHORT || verdict.lines))
        abort();
    fclose(input);
    AUTO_BUFFER text = {0};
    summary_write(summary, "/a manifest.json", &text);
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] != '\n' && text_has_control(text.data + i, 1))
            abort();
    return 0;
}
