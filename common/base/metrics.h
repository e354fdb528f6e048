/* A process's Prometheus metrics. Safe to call from any thread. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Of static strings. It appears as sharness_<name>. */
struct metric {
    const char *type, *name, *help;
};
#define COUNTER(name, help) ((struct metric){"counter", name "_total", help})
#define GAUGE(name, help) ((struct metric){"gauge", name, help})
#define HISTOGRAM(name, help) ((struct metric){"histogram", name "_duration_seconds", help})

/*
 * Adds to a counter, sets a gauge, or gives a histogram a time in milliseconds. `labels` is "" or like ,code="2xx".
 * A series is never removed, so a label's values must be the program's own, and few.
 */
void metric_record(struct metric metric, const char *labels, int64_t value);
/* Every series gets the label "role". */
void metrics_write(struct buffer *text, const char *role);
