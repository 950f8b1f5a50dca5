/* The command line of `benchlua mock`. The table in options.c says what each field means. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "mock/fault.h"

typedef struct {
  const char *host, *unix_path, *base_path, *log_path;
  int port;
  bool exit_with_parent;
  int64_t startup_ns;

  int64_t ttft_ns, itl_ns, prefill_ns;
  double jitter, slowdown;
  int capacity, seed;

  int64_t step_ns, stream_ns;
  int batch_tokens, kv_tokens;

  const char *model, *tokenizer_path, *loras;
  int max_context, cache_blocks, block_size, image_tokens, lora_slots;
  int64_t lora_load_ns;
  bool bos;

  int tokens_per_chunk, stop_after, reasoning_tokens, tool_rounds;
  int64_t ping_ns;
  bool no_usage, spec_decode;

  const char *api_key, *signing_secret;
  int64_t token_ttl_ns;

  FaultPlan faults;
  int fault_skip, fault_after;
  int64_t retry_after_ns;
} MockOptions;

typedef enum { MOCK_OPTIONS_RUN, MOCK_OPTIONS_HELPED, MOCK_OPTIONS_BAD } MockOptionsResult;

/* Prints the help or the complaint itself. Strings point into argv. */
MockOptionsResult mock_options_read(MockOptions *options, int argc, char **argv);
/* The name under which the model is listed. */
const char *mock_options_model(const MockOptions *options);
