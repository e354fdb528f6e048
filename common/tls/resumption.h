/*
 * A relay makes a connection for each of its guest's, and certificates are most of a handshake's cost. So both ends may
 * keep the session of a full handshake, and prove with its secret that they are the same two. Each end keeps it only
 * while its own check would come out the same: not beyond a reload, nor the expiry of any certificate in the chain.
 * Otherwise the handshake is a full one. Keys are always new.
 */
#pragma once

#include "tls/mutual.h"

enum { RESUMPTION_SECONDS = 60 }; /* from the full handshake, however often it is resumed */

/* As mutual_accept and mutual_connect. A session is resumed only if both ends use these. */
SSL *resumption_accept(struct mutual *mutual);
SSL *resumption_connect(struct mutual *mutual, enum role_id callee, const char *label);
