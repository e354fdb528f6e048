#include "base/metrics.h"

#include "base/memory.h"
#include "base/text.h"

#include <pthread.h>

static const int bounds_ms[] = {5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000, 300000};

/* Those of one metric are neighbours, as the text format demands. */
struct series {
    struct series *next;
    struct metric metric;
    char *labels;
    long long value, count, within[COUNT(bounds_ms)];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct series *first;

static struct series *find_or_add(struct metric metric, const char *labels)
{
    struct series **place = &first;
    while (*place && !text_equal((*place)->metric.name, metric.name))
        place = &(*place)->next;
    for (; *place && text_equal((*place)->metric.name, metric.name); place = &(*place)->next)
        if (text_equal((*place)->labels, labels))
            return *place;
    struct series *added = allocate(sizeof *added);
    *added = (struct series){*place, metric, text_copy(labels)};
    return *place = added;
}

void metric_record(struct metric metric, const char *labels, int64_t value)
{
    pthread_mutex_lock(&lock);
    struct series *series = find_or_add(metric, labels);
    series->value = text_equal(metric.type, "gauge") ? value : series->value + value;
    series->count++;
    for (size_t i = 0; i < COUNT(bounds_ms); i++)
        series->within[i] += value <= bounds_ms[i];
    pthread_mutex_unlock(&lock);
}

static void write_series(struct buffer *text, const char *role, const struct series *series)
{
    const char *name = series->metric.name;
    AUTO_FREE char *labels = text_format("role=\"%s\"%s", role, series->labels);
    if (!text_equal(series->metric.type, "histogram"))
        return (void)buffer_printf(text, "sharness_%s{%s} %lld\n", name, labels, series->value);
    for (size_t i = 0; i < COUNT(bounds_ms); i++)
        buffer_printf(text, "sharness_%s_bucket{%s,le=\"%g\"} %lld\n", name, labels, bounds_ms[i] / 1e3,
                      series->within[i]);
    buffer_printf(text, "sharness_%s_bucket{%s,le=\"+Inf\"} %lld\n", name, labels, series->count);
    buffer_printf(text, "sharness_%s_sum{%s} %.3f\n", name, labels, (double)series->value / 1e3);
    buffer_printf(text, "sharness_%s_count{%s} %lld\n", name, labels, series->count);
}

void metrics_write(struct buffer *text, const char *role)
{
    pthread_mutex_lock(&lock);
    for (const struct series *at = first, *before = NULL; at; before = at, at = at->next) {
        const struct metric *metric = &at->metric;
        if (!before || !text_equal(before->metric.name, metric->name))
            buffer_printf(text, "# HELP sharness_%s %s\n# TYPE sharness_%s %s\n", metric->name, metric->help,
                          metric->name, metric->type);
        write_series(text, role, at);
    }
    pthread_mutex_unlock(&lock);
}
