/* What a session did, added up from its audit lines in bounded memory. */
#pragma once

#include "json/document.h"

/* Of each of hosts, refusals and findings, this many different ones are kept; the totals count them all. */
#define LIMIT_SUMMARY_ROWS 200
#define LIMIT_SUMMARY_PRINTED_ROWS 12
#define LIMIT_SUMMARY_MESSAGE_BYTES 300

/*
 * An object of totals (commands, failed_commands, requests, model_calls, tokens, filtered, file_changes, refused,
 * found) and of three maps: hosts {name: count}, refusals {key: {role, message, remedy, count}}, findings {text:
 * count}. Where there are any, also the total housekeeping, the map amendments {text: count}, and the latest
 * conversation's id.
 */
json_t *summary_new(void);
/* A refused approval is not counted, since the refusal of what it was for follows. */
bool summary_counts_refusal(const json_t *line);
void summary_add(json_t *summary, const json_t *line);
/* A line's message as a new string, without a last sentence that only repeats the remedy. NULL if it has none. */
json_t *summary_message(const json_t *line);
/* A remedy as the person types it. `manifest_path` is optional. The caller frees it. */
char *summary_remedy(const char *remedy, const char *manifest_path);
/* Lines that are safe for a terminal. `manifest_path` (optional) is added to each `manifest allow` remedy. */
void summary_write(const json_t *summary, const char *manifest_path, struct buffer *text);
