/* A request that needs the model, and the interface through which a protocol reads and answers it.
 */
#pragma once

#include "mock/call.h"
#include "mock/prompt.h"

typedef enum { PIECE_REASONING, PIECE_TEXT, PIECE_TOOL, PIECE_KINDS } PieceKind;
typedef enum { FINISH_LENGTH, FINISH_STOP, FINISH_TOOL } Finish;

/* What one chunk of a stream carries. */
typedef struct {
  PieceKind kind;
  const char *text; /* for a tool call, a fragment of its JSON arguments */
  int tokens;
  bool opens, closes; /* the first and the last piece of its kind */
  bool last;          /* of the whole reply */
} Piece;

typedef struct Job Job;

/* Every writer appends to `out`. `read` may put another protocol in the job's place. */
typedef struct {
  const Dialect *dialect;
  const char *stream_type; /* NULL for server-sent events */
  bool bare; /* the stream is sound, with no place for an error: it can only break off */
  bool chat; /* it has a place for reasoning */
  bool refuses_in_stream; /* a bad streamed request gets 200 and an error event */
  const char *ping;       /* NULL for an SSE comment */
  /* Ends a failed stream, with %r for the dialect's error. NULL for an ordinary frame. */
  const char *error_frame;
  /* Fills the job's "asked" fields and its prompt, or refuses the call. */
  void (*read)(Call *call, Job *job);
  void (*open)(Job *job, Buffer *out);
  void (*piece)(Job *job, const Piece *piece, Buffer *out);
  void (*close)(Job *job, Buffer *out);
  /* In place of `error_frame`, where a stream's error is more than the dialect's. */
  void (*fail)(Job *job, int status, const char *message, Buffer *out);
  /* The reply when it is not streamed. */
  void (*whole)(Job *job, Buffer *out);
} Protocol;

enum { NOT_GIVEN = -1 };

struct Job {
  Server *server;
  const Protocol *protocol;
  Tunnel *tunnel; /* as its call's */
  int64_t number, created_s;
  json_t *body; /* owns the strings below */

  /* Asked. */
  const char *model;
  Prompt prompt;
  bool stream, ignore_eos;
  bool pools;                 /* it generates nothing: embeddings and the like */
  bool in_list;               /* the unstreamed reply is the only entry of a JSON list */
  bool usage, running_usage;  /* counts at the end, and in every chunk */
  int max_tokens, min_tokens; /* NOT_GIVEN, 0 */
  int logprobs;               /* alternatives for each token, or NOT_GIVEN for no logprobs */
  const char *tool, *tool_parameter;

  /* Planned. */
  int input_tokens, output_tokens, reasoning_tokens;
  Finish finish;

  /* Done so far. */
  Sequence sequence;
  int generated, events;
  int64_t due_ns; /* of the chunk being written */
  Buffer said[PIECE_KINDS];
};

void job_init(Job *job, Call *call, const Protocol *protocol);
/* Decides the reply's length and shape, or refuses the call. */
void job_plan(Job *job, Call *call);
/* Generates the next chunk. Its text is valid until the next call. */
Piece job_next_piece(Job *job);
/* Where a kind stands among the reply's parts: reasoning if any, then text or a tool call. */
static inline int job_part_index(const Job *job, PieceKind kind) {
  return kind != PIECE_REASONING && job->reasoning_tokens;
}
/* All the text of one kind so far. */
const char *job_said(const Job *job, PieceKind kind);
/* Token `position` of the reply, from 0. */
const char *job_word(const Job *job, int position);
uint32_t job_word_id(const Job *job, int position);
void job_free(Job *job);

/* For a protocol's `read`; each takes the field `key` of the body, and refuses a bad one. */
void job_read_prompt(Job *job, Call *call, const char *key);
void job_read_chat(Job *job, Call *call, const char *key);
/* Offers the first of `tools`, in any protocol's shape. Call it before job_read_chat. */
void job_read_tools(Job *job, Call *call, const json_t *tools);
