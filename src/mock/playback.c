#include "mock/playback.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/rng.h"
#include "mock/emit.h"
#include "mock/quantity.h"

enum { MAX_BACKLOG_BYTES = 1 << 20, MAX_STEP_BYTES = 64 << 10, BACKLOG_WAIT_NS = 5000000 };

#define NOT_DUE INT64_MAX
#define SIMULATED_ERROR "the mock failed this request on purpose"
#define BROKEN_JSON "{\"text\": oops"

typedef struct {
  Job job;
  Peer *peer;
  Timer step, ping;
  Fault fault;
  int fault_after; /* chunks */
  int chunks;
  int announced; /* chunks that the scheduler has made so far */
  bool head_sent, opened;
} Playback;

static void release(void *user) {
  Playback *playback = user;
  Job *job = &playback->job;
  Server *server = job->server;
  timers_cancel(&server->timers, &playback->step);
  timers_cancel(&server->timers, &playback->ping);
  engine_release(&server->engine, &job->sequence, clock_now_ns());
  job_free(job);
  free(playback);
}

static void queue_head(Playback *playback) {
  const char *type = playback->job.protocol->stream_type;
  if (!playback->head_sent) {
    peer_start_stream(playback->peer, type ? type : "text/event-stream; charset=utf-8");
  }
  playback->head_sent = true;
}

/* Hands what has been written to the connection. */
static void queue_output(Playback *playback) {
  Buffer *out = &playback->job.server->out;
  if (playback->job.stream) queue_head(playback);
  peer_write(playback->peer, out->data, out->size);
  buffer_truncate(out, 0);
}

static void end(Playback *playback) {
  queue_output(playback);
  peer_end(playback->peer);
  release(playback);
}

static void abort_reply(Playback *playback) {
  queue_output(playback);
  peer_abort(playback->peer, playback->fault.kind == FAULT_RESET);
  release(playback);
}

static const char *plain_frame(const Protocol *protocol) {
  return protocol->stream_type ? "%r\n" : "data: %r\n\n";
}

static void write_stream_error(Job *job, int status, const char *message, Buffer *out) {
  const Protocol *protocol = job->protocol;
  if (protocol->fail) {
    protocol->fail(job, status, message, out);
    return;
  }
  Buffer error = {0};
  protocol->dialect->write_error(&error, status, message);
  emit(out, protocol->error_frame ? protocol->error_frame : plain_frame(protocol), error.data);
  buffer_free(&error);
}

static Piece generate(Playback *playback) {
  Piece piece = job_next_piece(&playback->job);
  engine_count_chunk(&playback->job.server->engine, piece.tokens, playback->chunks++ == 0);
  return piece;
}

static void set_next_due(Playback *playback) {
  Job *job = &playback->job;
  if (!job->server->engine.scheduler) {
    job->due_ns += engine_gap_ns(&job->server->engine, &job->sequence);
  } else if (playback->chunks >= playback->announced) {
    job->due_ns = NOT_DUE;
  }
}

/* The answer joins the cache, so that the next turn of a conversation finds it there. */
static void complete(Job *job) {
  const Buffer *answer = &job->said[PIECE_TEXT];
  if (answer->size)
    vocabulary_encode(job->server->vocabulary, answer->data, answer->size, &job->prompt.tokens);
  job->server->engine.totals.finished++;
  engine_release(&job->server->engine, &job->sequence, job->due_ns);
}

static void send_whole(Playback *playback) {
  Job *job = &playback->job;
  Buffer *out = &job->server->out;
  FaultKind fault = playback->fault.kind;
  if (fault == FAULT_STALL) return;
  if (fault == FAULT_ERROR) {
    job->protocol->dialect->write_error(out, 500, SIMULATED_ERROR);
  } else if (fault == FAULT_MALFORMED) {
    buffer_append_text(out, BROKEN_JSON);
  } else {
    job->protocol->whole(job, out);
  }
  complete(job);
  if (fault == FAULT_EARLY_END) buffer_truncate(out, out->size / 2);
  ReplyHead head = {.status = 200, .content_type = "application/json"};
  peer_start_body(playback->peer, &head, out->size);
  if (fault == FAULT_TRUNCATE || fault == FAULT_RESET) {
    buffer_truncate(out, out->size / 2);
    abort_reply(playback);
  } else {
    end(playback);
  }
}

/* Returns true when the stream does not go on; the playback may then be gone. */
static bool inject_fault(Playback *playback, Buffer *out) {
  Job *job = &playback->job;
  size_t start = out->size;
  FaultKind kind = playback->fault.kind;
  if (job->protocol->bare && (kind == FAULT_ERROR || kind == FAULT_MALFORMED))
    kind = FAULT_TRUNCATE;
  switch (kind) {
  case FAULT_ERROR:
    write_stream_error(job, 500, SIMULATED_ERROR, out);
    end(playback);
    return true;
  case FAULT_TRUNCATE: {
    Piece piece = generate(playback);
    job->protocol->piece(job, &piece, out);
    buffer_truncate(out, start + (out->size - start) / 2);
    abort_reply(playback);
    return true;
  }
  case FAULT_EARLY_END: end(playback); return true;
  case FAULT_RESET: abort_reply(playback); return true;
  case FAULT_STALL:
    queue_output(playback);
    peer_flush(playback->peer);
    return true;
  case FAULT_MALFORMED: emit(out, plain_frame(job->protocol), BROKEN_JSON); return false;
  default: return false;
  }
}

/* A reply too short for --fault-after fails in place of its last chunk. */
static bool fault_is_due(const Playback *playback) {
  const Job *job = &playback->job;
  bool last = job->output_tokens - job->generated <= job->server->options.tokens_per_chunk;
  return playback->fault.kind != FAULT_NONE && (last || playback->chunks >= playback->fault_after);
}

static void step_stream(Playback *playback, int64_t now_ns) {
  Job *job = &playback->job;
  Server *server = job->server;
  Buffer *out = &server->out;
  if (peer_backlog(playback->peer) > MAX_BACKLOG_BYTES) {
    timers_set(&server->timers, &playback->step, now_ns + BACKLOG_WAIT_NS);
    return;
  }
  if (!playback->opened && job->protocol->open) job->protocol->open(job, out);
  playback->opened = true;
  while (job->due_ns <= now_ns && out->size < MAX_STEP_BYTES) {
    if (fault_is_due(playback)) {
      if (inject_fault(playback, out)) return;
      playback->fault.kind = FAULT_NONE;
    }
    Piece piece = generate(playback);
    job->protocol->piece(job, &piece, out);
    if (piece.last) {
      if (job->protocol->close) job->protocol->close(job, out);
      complete(job);
      end(playback);
      return;
    }
    set_next_due(playback);
  }
  queue_output(playback);
  peer_flush(playback->peer);
  timers_set(&server->timers, &playback->step, job->due_ns);
}

static void step_unstreamed(Playback *playback, int64_t now_ns) {
  Job *job = &playback->job;
  while (job->due_ns <= now_ns) {
    if (job->pools || generate(playback).last) {
      send_whole(playback);
      return;
    }
    set_next_due(playback);
  }
  timers_set(&job->server->timers, &playback->step, job->due_ns);
}

static void on_step(void *user) {
  Playback *playback = user;
  (playback->job.stream ? step_stream : step_unstreamed)(playback, clock_now_ns());
}

/* The first step sends the headers and the opening frames, ahead of any content, as OpenAI does. */
static void on_slot(void *user) {
  Playback *playback = user;
  Job *job = &playback->job;
  job->due_ns = job->sequence.first_ns ? job->sequence.first_ns : NOT_DUE;
  timers_set(&job->server->timers, &playback->step, job->sequence.started_ns);
}

static void on_chunk(void *user, int64_t at_ns) {
  Playback *playback = user;
  Job *job = &playback->job;
  playback->announced++;
  if (job->due_ns != NOT_DUE) return;
  job->due_ns = at_ns;
  timers_set(&job->server->timers, &playback->step, at_ns);
}

static void on_ping(void *user) {
  Playback *playback = user;
  Server *server = playback->job.server;
  const char *ping = playback->job.protocol->ping;
  if (peer_backlog(playback->peer) == 0) {
    emit(&server->out, ping ? ping : ": ping\n\n");
    queue_output(playback);
    peer_flush(playback->peer);
  }
  timers_set(&server->timers, &playback->ping, clock_now_ns() + server->options.ping_ns);
}

static int64_t time_header(Call *call, const char *name, int64_t absent_ns) {
  const char *text = http_header(call->http, name);
  int64_t ns = absent_ns;
  if (text && !quantity_time(text, &ns))
    call_refuse(call, 400, "%s needs a time such as 20ms", name);
  return ns;
}

static void choose_fault(Playback *playback, Call *call) {
  const MockOptions *options = &call->server->options;
  double draw = rng_float(&playback->job.sequence.rng);
  if (playback->job.number > options->fault_skip)
    playback->fault = fault_plan_pick(&options->faults, draw);
  playback->fault_after = options->fault_after;

  const char *kind = http_header(call->http, "x-mock-fault");
  const char *after = http_header(call->http, "x-mock-fault-after");
  if (kind && !fault_parse(kind, &playback->fault))
    call_refuse(call, 400, "x-mock-fault needs " FAULT_NAMES);
  if (after && !quantity_count(after, 0, INT32_MAX, &playback->fault_after)) {
    call_refuse(call, 400, "x-mock-fault-after needs a number of chunks");
  }
  if (playback->fault.kind == FAULT_STATUS)
    call_refuse(call, playback->fault.status, SIMULATED_ERROR);
}

static void prepare(Playback *playback, Call *call) {
  const MockOptions *options = &call->server->options;
  Job *job = &playback->job;
  Sequence *sequence = &job->sequence;
  playback->peer = call->peer;
  playback->step = (Timer){.fire = on_step, .user = playback};
  playback->ping = (Timer){.fire = on_ping, .user = playback};
  sequence->tokens = &job->prompt.tokens;
  sequence->arrived_ns = call->arrived_ns;
  sequence->ttft_ns = time_header(call, "x-mock-ttft", options->ttft_ns);
  sequence->itl_ns = time_header(call, "x-mock-itl", options->itl_ns);
  sequence->rng = rng_mix(rng_mix((uint64_t)options->seed) + (uint64_t)job->number);
  sequence->on_start = on_slot;
  sequence->on_chunk = on_chunk;
  sequence->user = playback;
  choose_fault(playback, call);
}

bool playback_start(Call *call, const Protocol *protocol) {
  Server *server = call->server;
  Playback *playback = xcalloc(1, sizeof *playback);
  Job *job = &playback->job;
  job_init(job, call, protocol);
  prepare(playback, call);
  protocol->read(call, job);
  job_plan(job, call);
  if (call->refusal) {
    bool in_stream =
        protocol->refuses_in_stream && job->stream && playback->fault.kind != FAULT_STATUS;
    if (in_stream) write_stream_error(job, call->refusal, call->complaint, &server->out);
    in_stream ? end(playback) : release(playback);
    return in_stream;
  }
  peer_watch(call->peer, release, playback);
  if (playback->fault.kind == FAULT_DRIP) peer_drip(call->peer);
  if (server->options.ping_ns && job->stream && !job->protocol->stream_type) {
    timers_set(&server->timers, &playback->ping, call->arrived_ns + server->options.ping_ns);
  }
  job->sequence.output_tokens = job->output_tokens;
  engine_submit(&server->engine, &job->sequence);
  return true;
}
