/* Requests in flight: each is sent by a link, stamped, cut into frames, and ended. */
#pragma once

#include "wire/cause.h"
#include "wire/loop.h"
#include "wire/naps.h"
#include "wire/outbox.h"

enum { MAX_ROUTES = 256 };

typedef struct Route Route;

typedef struct {
  Loop *loop;
  Outbox *outbox;
  Route *routes[MAX_ROUTES];
  Transfer *all, *idle;
  Naps naps;
  int open, unsent; /* started; and of those, still connecting */
  /* How long in all we have read nothing, to let the script catch up, and when that last ended. No
   * timeout counts that time. */
  _Atomic int64_t paused_ns;
  int64_t resumed_ns;
  bool urgent; /* the script may answer a frame; for the owner to reset */
  void *user;
  /* Its deadline may have moved. */
  void (*on_sent)(void *user, Job *job);
  /* Called once for each job that was started, after its last event is in the outbox. */
  void (*on_end)(void *user, Job *job, int64_t end_ns);
} Transfers;

/* Every transfer must have ended. */
void transfers_free(Transfers *transfers);
/* Ends the jobs of a gate that are in flight. */
void transfers_abort(Transfers *transfers, int gate);
/* Lets a job's body go, if it is a large one. Nothing may send it afterwards. */
void transfers_release_body(Transfers *transfers, Job *job);

void transfer_start(Transfers *transfers, Job *job);
/* When a message is next due; INT64_MAX if never. */
int64_t transfer_next_send_ns(const Transfer *transfer);
void transfer_send_due(Transfer *transfer, int64_t now_ns);
/* Carries out a job for a WebSocket channel. */
void transfers_follow_up(Transfers *transfers, const Job *job);
/* When a timeout or a cancellation is next due; INT64_MAX if never. */
int64_t transfer_deadline_ns(const Transfer *transfer);
/* Ends a transfer whose deadline has passed. */
void transfer_expire(Transfer *transfer);
/* Adds the end event of a job that was never started. */
void transfer_report_unsent(Outbox *outbox, const Job *job, Cause cause);
