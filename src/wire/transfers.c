#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "wire/link.h"

enum { ERROR_BODY_BYTES = 65536, KEPT_HEAD_BYTES = 4096 };

void transfer_decide(Transfer *transfer, BlOutcome outcome, const char *format, double amount) {
  if (transfer->progress.decided) return;
  transfer->progress.decided = true;
  transfer->progress.end.outcome = outcome;
  snprintf(transfer->message, sizeof transfer->message, format, amount);
}

void transfer_mark_sent(Transfer *transfer, int64_t sent_ns) {
  Progress *progress = &transfer->progress;
  if (progress->end.sent) {
    progress->end.resends++;
    return;
  }
  progress->end.sent = true;
  progress->sent_ns = progress->last_byte_ns = sent_ns;
  /* Waiting for a connection, its own or a shared one, is not the client's lag. */
  bool at_once = progress->starting && !progress->end.connected;
  int64_t begun_ns = at_once ? sent_ns : progress->started_ns;
  progress->end.lag_s = (double)(begun_ns - transfer->job->ready_ns) / 1e9;
  progress->end.connect_s = (double)(sent_ns - begun_ns) / 1e9;
}

void transfer_confirm_sent(Transfer *transfer, int64_t now_ns) {
  transfer->progress.end.send_error_s = (double)(now_ns - transfer->progress.sent_ns) / 1e9;
  transfer->transfers->unsent--;
  transfer->transfers->on_sent(transfer->transfers->user, transfer->job);
}

void transfer_note_arrival(Transfer *transfer) {
  Progress *progress = &transfer->progress;
  int64_t arrival_ns = stamps_arrival(&transfer->transfers->lanes.stamps, progress->sent_ns);
  if (arrival_ns > progress->last_byte_ns) progress->last_byte_ns = arrival_ns;
}

bool transfer_take_head(Transfer *transfer, const char *bytes, size_t size) {
  if (transfer->head.size + size > BL_MAX_HEAD_BYTES) {
    transfer_decide(transfer, BL_END_MALFORMED,
                    "the response's headers are over the limit of %.0f KiB",
                    BL_MAX_HEAD_BYTES / 1024.0);
    return false;
  }
  buffer_append(&transfer->head, bytes, size);
  return true;
}

static void on_frame(void *user, const Frame *frame) {
  Transfer *transfer = user;
  Progress *progress = &transfer->progress;
  if (progress->decided) return;
  size_t name_size = frame->name_size < UINT16_MAX ? frame->name_size : UINT16_MAX;
  BlEvent *event = outbox_add(transfer->transfers->outbox, BL_EVENT_FRAME, transfer->job->spec.id,
                              progress->last_byte_ns, name_size + frame->size);
  transfer->transfers->frames++;
  event->frame_kind = frame->kind;
  event->name_size = name_size;
  event->data_size = (int32_t)frame->size;
  memcpy(mempcpy(event->bytes, frame->name, name_size), frame->data, frame->size);
  stamps_note_frame(&transfer->transfers->lanes.stamps, event, progress->sent_ns);
  if (++progress->frames == transfer->job->spec.cancel_frames) {
    transfer_decide(transfer, BL_END_CANCELLED, "hung up after %.0f frames", progress->frames);
  }
}

static void keep_tail(Transfer *transfer, const char *bytes, size_t size) {
  size_t added = size < TAIL_BYTES ? size : TAIL_BYTES, had = transfer->progress.tail_size;
  size_t kept = had + added > TAIL_BYTES ? TAIL_BYTES - added : had;
  memmove(transfer->tail, transfer->tail + had - kept, kept);
  memcpy(transfer->tail + kept, bytes + size - added, added);
  transfer->progress.tail_size = kept + added;
}

static bool is_framed(const Transfer *transfer) {
  return transfer->progress.end.status / 100 == 2 || transfer->job->spec.any_status;
}

bool transfer_take_body(Transfer *transfer, const char *bytes, size_t size) {
  const BlJob *spec = &transfer->job->spec;
  transfer_note_arrival(transfer);
  keep_tail(transfer, bytes, size);
  transfer->progress.reply_bytes += size;
  if ((double)transfer->progress.reply_bytes > spec->max_reply_bytes) {
    transfer_decide(transfer, BL_END_MALFORMED,
                    "the reply is over the limit of %.6g MiB; raise target.max_reply_bytes",
                    spec->max_reply_bytes / 1048576);
  } else if (!is_framed(transfer)) {
    if (transfer->error_body.size < ERROR_BODY_BYTES) {
      buffer_append(&transfer->error_body, bytes, size);
    }
  } else if (!framer_feed(&transfer->framer, bytes, size)) {
    transfer_decide(transfer, BL_END_MALFORMED,
                    "a frame is over the limit of %.6g MiB; raise target.max_frame_bytes",
                    spec->max_frame_bytes / 1048576);
  }
  return !transfer->progress.decided;
}

void transfer_complete(Transfer *transfer) {
  if (transfer->progress.decided) return;
  if (is_framed(transfer)) framer_finish(&transfer->framer);
  transfer->progress.end.outcome = BL_END_DONE;
}

static void report_end(Outbox *outbox, const Job *job, int64_t end_ns, BlEnd end,
                       const char *const texts[3]) {
  const int32_t sizes[3] = {end.head_size, end.body_size, end.message_size};
  BlEvent *event = outbox_add(outbox, BL_EVENT_END, job->spec.id, end_ns,
                              sizeof end + sizes[0] + sizes[1] + sizes[2]);
  end.ready_s = (double)job->ready_ns / 1e9;
  char *write = mempcpy(event->bytes, &end, sizeof end);
  for (int i = 0; i < 3; i++) {
    if (sizes[i]) write = mempcpy(write, texts[i], sizes[i]);
  }
}

void transfer_report_unsent(Outbox *outbox, const Job *job, BlOutcome outcome,
                            const char *message) {
  BlEnd end = {.outcome = outcome, .message_size = (int32_t)strlen(message)};
  report_end(outbox, job, clock_now_ns(), end, (const char *[]){NULL, NULL, message});
}

static void finish(Transfer *transfer, int64_t end_ns) {
  Transfers *transfers = transfer->transfers;
  Job *job = transfer->job;
  BlEnd end = transfer->progress.end;
  bool framed = is_framed(transfer);
  end.sent_s = (double)transfer->progress.sent_ns / 1e9;
  if (!end.sent) end.lag_s = (double)(transfer->progress.started_ns - job->ready_ns) / 1e9;
  end.head_size = (int32_t)transfer->head.size;
  end.body_size = (int32_t)(framed ? transfer->progress.tail_size : transfer->error_body.size);
  end.message_size = (int32_t)strlen(transfer->message);
  const char *body = framed ? transfer->tail : transfer->error_body.data;
  report_end(transfers->outbox, job, end_ns, end,
             (const char *[]){transfer->head.data, body, transfer->message});

  if (!end.sent) transfers->unsent--;
  transfer->route->link->stop(transfer);
  if (transfer->head.capacity > KEPT_HEAD_BYTES) buffer_free(&transfer->head);
  framer_free(&transfer->framer);
  buffer_free(&transfer->error_body);
  transfer->job = NULL;
  job->transfer = NULL;
  transfer->next_idle = transfer->route->idle;
  transfer->route->idle = transfer;
  transfers->on_end(transfers->user, job, end_ns);
}

void transfer_finish(Transfer *transfer) {
  finish(transfer,
         stamps_arrival(&transfer->transfers->lanes.stamps, transfer->progress.last_byte_ns));
}

static Transfer *take_transfer(Transfers *transfers, Route *route) {
  Transfer *transfer = route->idle;
  if (transfer) {
    route->idle = transfer->next_idle;
    return transfer;
  }
  transfer = route->link->create(transfers, route);
  if (!transfer) return NULL;
  transfer->transfers = transfers;
  transfer->route = route;
  transfer->next = transfers->all;
  transfers->all = transfer;
  return transfer;
}

void transfer_start(Transfers *transfers, Job *job) {
  int64_t started_ns = clock_now_ns();
  Transfer *transfer = take_transfer(transfers, &transfers->routes[job->spec.route]);
  if (!transfer) {
    transfer_report_unsent(transfers->outbox, job, BL_END_CLIENT,
                           "libcurl is out of memory or descriptors");
    transfers->on_end(transfers->user, job, started_ns);
    return;
  }
  transfer->job = job;
  job->transfer = transfer;
  transfer->progress = (Progress){.starting = true, .started_ns = started_ns};
  transfer->head.size = 0;
  transfer->message[0] = '\0';
  framer_init(&transfer->framer, job->spec.framing, (size_t)job->spec.max_frame_bytes, on_frame,
              transfer);
  transfers->unsent++;
  transfer->route->link->start(transfer);
  transfer->progress.starting = false;
}

static int64_t after(int64_t from_ns, double seconds) {
  return seconds < 0 ? INT64_MAX : from_ns + (int64_t)(seconds * 1e9);
}

static int64_t cancel_ns(const Transfer *transfer) {
  const Progress *progress = &transfer->progress;
  return after(progress->sent_ns, progress->end.sent ? transfer->job->spec.cancel_after_s : -1);
}

static int64_t idle_ns(const Transfer *transfer) {
  const Progress *progress = &transfer->progress;
  return after(progress->end.sent ? progress->last_byte_ns : progress->started_ns,
               transfer->job->spec.idle_timeout_s);
}

int64_t transfer_deadline_ns(const Transfer *transfer) {
  int64_t deadline_ns = after(transfer->progress.started_ns, transfer->job->spec.timeout_s);
  if (cancel_ns(transfer) < deadline_ns) deadline_ns = cancel_ns(transfer);
  return idle_ns(transfer) < deadline_ns ? idle_ns(transfer) : deadline_ns;
}

void transfer_expire(Transfer *transfer) {
  const BlJob *spec = &transfer->job->spec;
  int64_t deadline_ns = transfer_deadline_ns(transfer);
  bool idle = deadline_ns == idle_ns(transfer);
  double limit_s = idle ? spec->idle_timeout_s : spec->timeout_s;
  if (deadline_ns == cancel_ns(transfer)) {
    transfer_decide(transfer, BL_END_CANCELLED, "hung up after %g s", spec->cancel_after_s);
  } else if (!transfer->progress.end.sent) {
    transfer_decide(transfer, BL_END_TIMEOUT, "no connection within %g s", limit_s);
  } else if (idle) {
    transfer_decide(transfer, BL_END_TIMEOUT, "nothing came for %g s (idle_timeout)", limit_s);
  } else {
    transfer_decide(transfer, BL_END_TIMEOUT, "the reply did not end within %g s (timeout)",
                    limit_s);
  }
  finish(transfer, clock_now_ns());
}

void transfers_abort(Transfers *transfers, int gate, BlOutcome outcome, const char *message) {
  int64_t now_ns = clock_now_ns();
  for (Transfer *transfer = transfers->all; transfer; transfer = transfer->next) {
    if (!transfer->job || transfer->job->spec.gate != gate) continue;
    transfer->progress.end.outcome = outcome;
    snprintf(transfer->message, sizeof transfer->message, "%s", message);
    finish(transfer, now_ns);
  }
}

void transfers_init(Transfers *transfers, struct ev_loop *loop, Outbox *outbox) {
  transfers->outbox = outbox;
  transfers->lanes.loop = loop;
}

void route_init(Route *route, const BlConnection *connection) {
  *route = (Route){.connection = connection_copy(connection)};
  if (connection->plain)
    route->address_count = addresses_parse(connection->plain, route->addresses);
  route->link = route->address_count ? &PLAIN_LINK : &CURL_LINK;
  if (route->link == &CURL_LINK) connection_init_library();
  if (connection->resolve) route->resolve = curl_slist_append(NULL, connection->resolve);
}

void transfers_free(Transfers *transfers) {
  while (transfers->all) {
    Transfer *transfer = transfers->all;
    transfers->all = transfer->next;
    transfer->route->link->destroy(transfer);
    buffer_free(&transfer->head);
    free(transfer);
  }
  lanes_free(&transfers->lanes);
  for (Route *route = transfers->routes; route < transfers->routes + MAX_ROUTES; route++) {
    connection_free(&route->connection);
    curl_slist_free_all(route->resolve);
    request_head_free(&route->last_head);
  }
}
