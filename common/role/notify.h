/* systemd's notification protocol. Without $NOTIFY_SOCKET it does nothing. */
#pragma once

/* All that a confined role can tell the service manager. The keeper turns each into fixed text. */
enum notice { NOTICE_READY, NOTICE_ALIVE, NOTICE_STOPPING, NOTICE_COUNT };

void notify_send(enum notice notice);
