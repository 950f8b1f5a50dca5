/* Requests in flight: each is sent by a link, stamped, cut into frames, and ended. */
#pragma once

#include "wire/address.h"
#include "wire/lanes.h"
#include "wire/outbox.h"
#include "wire/request_head.h"

enum { MAX_ROUTES = 256 };

typedef struct Link Link;

typedef struct {
  BlConnection connection; /* owns its texts */
  const Link *link;
  Transfer *idle; /* the last to finish first, since its connection is the warmest */
  /* For libcurl. */
  struct curl_slist *resolve;
  Lane *lane; /* the newest */
  int lane_room;
  /* For a plain link. */
  Address addresses[MAX_ADDRESSES];
  int address_count, address; /* the last that worked */
  RequestHead last_head;
} Route;

typedef struct {
  Lanes lanes;
  Outbox *outbox;
  Route routes[MAX_ROUTES];
  Transfer *all, *just_sent;
  int64_t frames; /* for the owner to count and reset */
  int unsent;     /* started, and still connecting */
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
