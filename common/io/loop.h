/* The event loop is libevent's. */
#pragma once

#include "base/cleanup.h"

#include <event2/event.h>

typedef struct event event_t;
DEFINE_AUTO(event_t, event_free)
