/* systemd's notification protocol. Without $NOTIFY_SOCKET it does nothing. */
#pragma once

#include "role/keeper.h"

void notify_send(enum notice notice);
