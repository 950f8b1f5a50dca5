#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "wire/link/link.h"

enum { ERROR_BODY_BYTES = 65536, KEPT_HEAD_BYTES = 4096 };

/* A server may give up on a reader that has kept it waiting for this long. */
static const int64_t SERVER_PATIENCE_NS = NS_PER_S;

static int64_t paused_ns(const Transfer *transfer) {
  return transfer->transfers->paused_ns - transfer->progress.paused_before_ns;
}

void transfer_decide(Transfer *transfer, Cause cause, const char *format, ...) {
  if (transfer->progress.decided) return;
  transfer->progress.decided = true;
  bool ours = cause == CAUSE_CUT_SHORT && paused_ns(transfer) > SERVER_PATIENCE_NS;
  transfer->progress.cause = ours ? CAUSE_BACKLOG : cause;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(transfer->message, sizeof transfer->message, format, arguments);
  va_end(arguments);
}

void transfer_mark_sent(Transfer *transfer, int64_t sent_ns) {
  Progress *progress = &transfer->progress;
  progress->attempt_ns = sent_ns;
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

void transfer_mark_uploaded(Transfer *transfer) {
  transfer->progress.end.upload_s = (double)(clock_now_ns() - transfer->progress.sent_ns) / 1e9;
}

void transfer_note_arrival(Transfer *transfer) {
  Progress *progress = &transfer->progress;
  int64_t arrival_ns = stamps_arrival(&transfer->transfers->loop->stamps, progress->sent_ns);
  if (arrival_ns > progress->last_byte_ns) progress->last_byte_ns = arrival_ns;
}

void transfer_note_other_bytes(Transfer *transfer) {
  stamps_note_other_bytes(&transfer->transfers->loop->stamps);
}

bool transfer_take_head(Transfer *transfer, const char *bytes, size_t size) {
  if (transfer->head.size + size > BL_MAX_HEAD_BYTES) {
    transfer_decide(transfer, CAUSE_HEADERS_TOO_LARGE,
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
  BlEvent *event = outbox_add(transfer->transfers->outbox, BL_EVENT_FRAME, progress->id,
                              progress->last_byte_ns, name_size + frame->size + 1);
  naps_note_frame(&transfer->transfers->naps);
  event->frame_kind = frame->kind;
  event->name_size = name_size;
  event->data_size = (int32_t)frame->size;
  *(char *)mempcpy(mempcpy(event->bytes, frame->name, name_size), frame->data, frame->size) = '\0';
  stamps_note_frame(&transfer->transfers->loop->stamps, event, progress->sent_ns);
  if (++progress->frames == progress->cancel_frames) {
    transfer_decide(transfer, CAUSE_CANCELLED, "hung up after %d frames", progress->frames);
  }
}

static void keep_tail(Transfer *transfer, const char *bytes, size_t size) {
  size_t skipped = size > TAIL_BYTES ? size - TAIL_BYTES : 0, added = size - skipped;
  size_t at = (transfer->progress.reply_bytes + skipped) % TAIL_BYTES;
  size_t before_end = added < TAIL_BYTES - at ? added : TAIL_BYTES - at;
  memcpy(transfer->tail + at, bytes + skipped, before_end);
  if (added > before_end) memcpy(transfer->tail, bytes + skipped + before_end, added - before_end);
}

static size_t copy_tail(const Transfer *transfer, char tail[TAIL_BYTES]) {
  size_t all = transfer->progress.reply_bytes, newer = all % TAIL_BYTES;
  size_t older = all > newer ? TAIL_BYTES - newer : 0;
  memcpy(mempcpy(tail, transfer->tail + newer, older), transfer->tail, newer);
  return older + newer;
}

static bool is_framed(const Transfer *transfer) {
  int status = transfer->progress.end.status;
  return status / 100 == 2 || status == 101 || transfer->job->spec.any_status;
}

static bool fits_reply(Transfer *transfer, const char *bytes, size_t size) {
  keep_tail(transfer, bytes, size);
  transfer->progress.reply_bytes += size;
  if ((double)transfer->progress.reply_bytes > transfer->progress.max_reply_bytes) {
    transfer_decide(transfer, CAUSE_REPLY_TOO_LARGE,
                    "the reply is over the limit of %.6g MiB; raise target.max_reply_bytes",
                    transfer->progress.max_reply_bytes / 1048576);
  }
  return !transfer->progress.decided;
}

void transfer_take_message(Transfer *transfer, const Frame *message) {
  transfer_note_arrival(transfer);
  if (fits_reply(transfer, message->data, message->size)) on_frame(transfer, message);
  transfer->transfers->urgent = true;
}

/* The limits are on the body as it is after decompression. */
static bool take_content(void *user, const char *bytes, size_t size) {
  Transfer *transfer = user;
  const BlJob *spec = &transfer->job->spec;
  if (!fits_reply(transfer, bytes, size)) return false;
  if (!is_framed(transfer)) {
    if (transfer->error_body.size < ERROR_BODY_BYTES) {
      buffer_append(&transfer->error_body, bytes, size);
    }
  } else if (!framer_feed(&transfer->framer, bytes, size)) {
    transfer_decide(transfer, CAUSE_FRAME_TOO_LARGE,
                    "a frame is over the limit of %.6g MiB; raise target.max_frame_bytes",
                    spec->max_frame_bytes / 1048576);
  } else if (framer_had_more(&transfer->framer)) {
    transfer_note_other_bytes(transfer);
  }
  return !transfer->progress.decided;
}

bool transfer_take_body(Transfer *transfer, const char *bytes, size_t size) {
  transfer_note_arrival(transfer);
  if (size && !transfer->progress.has_body) {
    transfer->progress.has_body = true;
    transfer->decompressor = decompressor_for(transfer->head.data, bytes[0]);
  }
  if (!decompressor_feed(transfer->decompressor, bytes, size, take_content, transfer)) {
    transfer_decide(transfer, CAUSE_ENCODING, "%s", "");
  }
  return !transfer->progress.decided;
}

void transfer_complete(Transfer *transfer) {
  if (!decompressor_is_whole(transfer->decompressor)) {
    transfer_decide(transfer, CAUSE_CUT_SHORT, "%s", "");
  }
  if (!transfer->progress.decided && is_framed(transfer)) framer_finish(&transfer->framer);
}

/* `texts` are the head, the body and the message. */
static void report_end(Outbox *outbox, const Job *job, int64_t end_ns, Cause cause, BlEnd end,
                       const char *texts[3]) {
  end.kind = CAUSES[cause].kind;
  end.code = CAUSES[cause].code;
  if (CAUSES[cause].message) texts[2] = CAUSES[cause].message;
  end.message_size = (int32_t)strlen(texts[2]);
  const int32_t sizes[3] = {end.head_size, end.body_size, end.message_size};
  BlEvent *event = outbox_add(outbox, BL_EVENT_END, job->spec.id, end_ns,
                              sizeof end + sizes[0] + sizes[1] + sizes[2]);
  end.ready_s = (double)job->ready_ns / 1e9;
  char *write = mempcpy(event->bytes, &end, sizeof end);
  for (int i = 0; i < 3; i++) {
    if (sizes[i]) write = mempcpy(write, texts[i], sizes[i]);
  }
}

void transfer_report_unsent(Outbox *outbox, const Job *job, Cause cause) {
  report_end(outbox, job, clock_now_ns(), cause, (BlEnd){.upload_s = -1},
             (const char *[]){NULL, NULL, ""});
}

void transfer_finish_at(Transfer *transfer, int64_t end_ns) {
  Transfers *transfers = transfer->transfers;
  Job *job = transfer->job;
  BlEnd end = transfer->progress.end;
  bool framed = is_framed(transfer);
  char tail[TAIL_BYTES];
  end.sent_s = (double)transfer->progress.sent_ns / 1e9;
  if (!end.sent) end.lag_s = (double)(transfer->progress.started_ns - job->ready_ns) / 1e9;
  end.head_size = (int32_t)transfer->head.size;
  end.body_size = (int32_t)(framed ? copy_tail(transfer, tail) : transfer->error_body.size);
  const char *body = framed ? tail : transfer->error_body.data;
  report_end(transfers->outbox, job, end_ns, transfer->progress.cause, end,
             (const char *[]){transfer->head.data, body, transfer->message});

  transfers->open--;
  naps_note_end(&transfers->naps, transfer->progress.frames);
  if (!end.sent) transfers->unsent--;
  transfer->route->link->stop(transfer);
  if (transfer->head.capacity > KEPT_HEAD_BYTES) buffer_free(&transfer->head);
  decompressor_free(transfer->decompressor);
  transfer->decompressor = NULL;
  framer_free(&transfer->framer);
  buffer_free(&transfer->error_body);
  transfer->job = NULL;
  job->transfer = NULL;
  transfer->next_idle = transfers->idle;
  transfers->idle = transfer;
  transfers->on_end(transfers->user, job, end_ns);
}

void transfer_finish(Transfer *transfer) {
  transfer_finish_at(transfer, stamps_arrival(&transfer->transfers->loop->stamps,
                                              transfer->progress.last_byte_ns));
}

void transfer_fail(Transfer *transfer, Cause cause, const char *message) {
  transfer_decide(transfer, cause, "%s", message);
  transfer_finish(transfer);
}

static Transfer *take_transfer(Transfers *transfers) {
  Transfer *transfer = transfers->idle;
  if (transfer) {
    transfers->idle = transfer->next_idle;
    return transfer;
  }
  transfer = xcalloc(1, sizeof *transfer);
  transfer->transfers = transfers;
  transfer->next = transfers->all;
  return transfers->all = transfer;
}

void transfer_start(Transfers *transfers, Job *job) {
  Transfer *transfer = take_transfer(transfers);
  transfer->route = transfers->routes[job->spec.route];
  transfer->job = job;
  job->transfer = transfer;
  transfer->progress = (Progress){.id = job->spec.id,
                                  .cancel_frames = job->spec.cancel_frames,
                                  .max_reply_bytes = job->spec.max_reply_bytes,
                                  .starting = true,
                                  .started_ns = clock_now_ns(),
                                  .end.upload_s = -1};
  transfer->progress.paused_before_ns = transfers->paused_ns;
  transfer->progress.next_send_ns = INT64_MAX;
  buffer_truncate(&transfer->head, 0);
  transfer->message[0] = '\0';
  framer_init(&transfer->framer, job->spec.framing, (size_t)job->spec.max_frame_bytes, on_frame,
              transfer);
  transfer->framer.shortens_vectors = job->spec.shortens_vectors;
  transfers->open++;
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
  int64_t since_ns = progress->end.sent ? progress->last_byte_ns : progress->started_ns;
  /* A server may well be silent while it is spoken to. */
  if (since_ns < progress->last_send_ns) since_ns = progress->last_send_ns;
  if (since_ns < transfer->transfers->resumed_ns) since_ns = transfer->transfers->resumed_ns;
  return after(since_ns, transfer->job->spec.idle_timeout_s);
}

int64_t transfer_next_send_ns(const Transfer *transfer) {
  return transfer->progress.next_send_ns;
}

void transfer_send_due(Transfer *transfer, int64_t now_ns) {
  if (transfer->progress.next_send_ns <= now_ns) transfer->route->link->send_due(transfer);
}

void transfers_follow_up(Transfers *transfers, const Job *job) {
  Route *route = transfers->routes[job->spec.route];
  route->link->follow_up(route, job);
}

int64_t transfer_deadline_ns(const Transfer *transfer) {
  int64_t deadline_ns =
      after(transfer->progress.started_ns + paused_ns(transfer), transfer->job->spec.timeout_s);
  if (cancel_ns(transfer) < deadline_ns) deadline_ns = cancel_ns(transfer);
  return idle_ns(transfer) < deadline_ns ? idle_ns(transfer) : deadline_ns;
}

void transfer_expire(Transfer *transfer) {
  const BlJob *spec = &transfer->job->spec;
  int64_t deadline_ns = transfer_deadline_ns(transfer);
  bool idle = deadline_ns == idle_ns(transfer);
  double limit_s = idle ? spec->idle_timeout_s : spec->timeout_s;
  if (deadline_ns == cancel_ns(transfer)) {
    transfer_decide(transfer, CAUSE_CANCELLED, "hung up after %g s", spec->cancel_after_s);
  } else if (!transfer->progress.end.sent) {
    transfer_decide(transfer, CAUSE_CONNECT_TIMEOUT, "no connection within %g s", limit_s);
  } else if (idle) {
    transfer_decide(transfer, CAUSE_IDLE_TIMEOUT, "nothing came for %g s (idle_timeout)", limit_s);
  } else {
    transfer_decide(transfer, CAUSE_TIMEOUT, "the reply did not end within %g s (timeout)",
                    limit_s);
  }
  transfer_finish_at(transfer, clock_now_ns());
}

void transfers_release_body(Transfers *transfers, Job *job) {
  if (!job->large_body) return;
  *job->large_body->total_bytes -= (int64_t)job->request.body_size;
  outbox_retire(transfers->outbox, &job->large_body->letter);
  job->large_body = NULL;
  job->request.body = NULL;
}

void transfers_abort(Transfers *transfers, int gate) {
  int64_t now_ns = clock_now_ns();
  for (Transfer *transfer = transfers->all; transfer; transfer = transfer->next) {
    if (!transfer->job || transfer->job->spec.gate != gate) continue;
    transfer->progress.cause = CAUSE_ABORTED;
    transfer_finish_at(transfer, now_ns);
  }
}

void transfers_free(Transfers *transfers) {
  while (transfers->all) {
    Transfer *transfer = transfers->all;
    transfers->all = transfer->next;
    buffer_free(&transfer->head);
    free(transfer);
  }
  for (int i = 0; i < MAX_ROUTES && transfers->routes[i]; i++) {
    transfers->routes[i]->link->close(transfers->routes[i]);
  }
}
