#include "http/outcome.h"

#include "base/metrics.h"
#include "base/process.h"
#include "base/text.h"

static const char *const reasons[] = {[OUTCOME_UNREACHABLE] = "unreachable",
                                      [OUTCOME_CUT] = "cut",
                                      [OUTCOME_THROTTLED] = "429",
                                      [OUTCOME_SERVER_ERROR] = "5xx"};

/* The other reasons get a zero, since Prometheus sees no rise in a series that begins at 1. */
static void count(const char *upstream, enum outcome_kind kind)
{
    for (size_t reason = OUTCOME_UNREACHABLE; reason < COUNT(reasons); reason++) {
        AUTO_FREE char *labels = text_format(",upstream=\"%s\",reason=\"%s\"", upstream, reasons[reason]);
        metric_record(COUNTER("upstream_errors", "Calls to another role or to the outside that failed."), labels,
                      reason == kind);
    }
}

void outcome_of_attempt(const char *upstream, int64_t start_ms, enum outcome_kind kind)
{
    AUTO_FREE char *labels = text_format(",upstream=\"%s\"", upstream);
    metric_record(HISTOGRAM("upstream", "Time until another role is connected, or the outside's reply begins."), labels,
                  clock_ms() - start_ms);
    count(upstream, kind);
}

void outcome_cut(const char *upstream)
{
    count(upstream, OUTCOME_CUT);
}

enum outcome_kind outcome_of_status(int status)
{
    if (status == 429)
        return OUTCOME_THROTTLED;
    return status >= 500 ? OUTCOME_SERVER_ERROR : OUTCOME_GOOD;
}
