#include "base/pace.h"

#include "base/process.h"

#include <poll.h>
#include <stddef.h>

enum { LONG_BURST = 32, REST_MS = 1 };

void pace_rest(struct pace *pace)
{
    pace->streak = clock_ms() - pace->last_ms <= 1 ? pace->streak + 1 : 0;
    if (pace->streak > LONG_BURST)
        poll(NULL, 0, REST_MS); /* a reader has no other way to sleep */
    pace->last_ms = clock_ms();
}
