/* The listening socket, TCP or Unix. */
#pragma once

#include "mock/options.h"
#include "mock/peer.h"

typedef struct {
  Peers *peers;
  ev_io acceptable;
  ev_timer retry;
  const char *unix_path;
  bool warned;
} Listener;

/* Prints "listening on URL" on standard output, or the reason for failing on standard error. */
bool listener_open(Listener *listener, const MockOptions *options, Peers *peers);
void listener_close(Listener *listener);
