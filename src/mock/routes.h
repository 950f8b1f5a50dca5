/* Which path leads where, and the checks that every request passes first. */
#pragma once

#include "mock/peer.h"

/* The `on_request` of the server's connections; `user` is the Server. */
void routes_serve(void *user, Peer *peer, const HttpRequest *request);
