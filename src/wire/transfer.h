/* Requests in flight: each is sent through libcurl, stamped, cut into frames, and ended. */
#pragma once

#include "wire/lanes.h"
#include "wire/outbox.h"

enum { MAX_ROUTES = 256 };

typedef struct {
  BlConnection connection; /* owns its texts */
  struct curl_slist *resolve;
  Transfer *idle; /* the last to finish first, since its connection is the warmest */
  Lane *lane;     /* the newest */
  int lane_room;
} Route;

typedef struct {
  Lanes lanes;
  Outbox *outbox;
  Route routes[MAX_ROUTES];
  Transfer *all, *just_sent;
  void *user;
  void (*on_sent)(void *user, Job *job);
  /* Called once for each job that was started, after its last event is in the outbox. */
  void (*on_end)(void *user, Job *job, int64_t end_ns);
} Transfers;

void transfers_init(Transfers *transfers, struct ev_loop *loop, Outbox *outbox);
/* Every transfer must have ended. */
void transfers_free(Transfers *transfers);
void route_init(Route *route, const BlConnection *connection);

void transfer_start(Transfers *transfers, Job *job);
/* Ends the jobs of a gate that are in flight. */
void transfers_abort(Transfers *transfers, int gate, BlOutcome outcome, const char *message);
/* When a timeout or a cancellation is next due; INT64_MAX if never. */
int64_t transfer_deadline_ns(const Transfer *transfer);
/* Ends a transfer whose deadline has passed. */
void transfer_expire(Transfer *transfer);
/* Adds the end event of a job that was never started. */
void transfer_report_unsent(Outbox *outbox, const Job *job, BlOutcome outcome, const char *message);
