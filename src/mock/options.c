#include "mock/options.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "mock/quantity.h"

typedef enum { HEADING, SWITCH, TEXT, TIME, SHARE, COUNT, POSITIVE, PORT, FAULTS } FlagType;

typedef struct {
  const char *name;
  FlagType type;
  size_t offset;
  const char *placeholder, *preset, *help;
} Flag;

enum { MAX_COUNT = 1 << 26, MAX_PORT = 65535 };

#define AT(field) offsetof(MockOptions, field)

// clang-format off
static const Flag FLAGS[] = {
  {.type = HEADING, .help = "Serving"},
  {"host", TEXT, AT(host), "ADDRESS", "127.0.0.1", "IPv4 or IPv6 address to listen on"},
  {"port", PORT, AT(port), "N", "8000", "0 picks a free port"},
  {"unix", TEXT, AT(unix_path), "PATH", NULL, "listen on a Unix socket instead"},
  {"base-path", TEXT, AT(base_path), "PATH", NULL, "serve every route under this prefix"},
  {"startup", TIME, AT(startup_ns), "TIME", NULL, "answer 503 for this long, as if loading"},
  {"log", TEXT, AT(log_path), "FILE", NULL, "append a JSON line for each request"},
  {"exit-with-parent", SWITCH, AT(exit_with_parent), "", NULL, "stop when the parent process ends"},

  {.type = HEADING, .help = "Timing"},
  {"ttft", TIME, AT(ttft_ns), "TIME", "20ms", "from getting a slot to the first chunk"},
  {"itl", TIME, AT(itl_ns), "TIME", "5ms", "from one chunk to the next"},
  {"prefill", TIME, AT(prefill_ns), "TIME", NULL, "added to --ttft for each uncached prompt token"},
  {"capacity", COUNT, AT(capacity), "N", NULL, "batch slots; further requests queue in order"},
  {"slowdown", SHARE, AT(slowdown), "SHARE", NULL, "added to each delay for each other running request"},
  {"jitter", SHARE, AT(jitter), "SHARE", NULL, "each delay varies evenly by up to this share"},
  {"seed", COUNT, AT(seed), "N", "0", "fixes jitter and faults"},

  {.type = HEADING, .help = "Continuous batching, in place of --ttft, --itl and --slowdown"},
  {"step", TIME, AT(step_ns), "TIME", NULL, "run in steps of this long, plus --prefill for each prompt token"},
  {"step-per-stream", TIME, AT(stream_ns), "TIME", NULL, "added to a step for each request that it decodes"},
  {"batch-tokens", POSITIVE, AT(batch_tokens), "N", "2048", "prompt tokens in one step; a longer prompt takes several"},
  {"kv-tokens", COUNT, AT(kv_tokens), "N", NULL, "size of the KV cache; when it is full, requests are preempted"},

  {.type = HEADING, .help = "Model"},
  {"model", TEXT, AT(model), "NAME", NULL, "refuse other names (default: list 'mock', accept any)"},
  {"tokenizer", TEXT, AT(tokenizer_path), "FILE", NULL, "a tokenizer.json (default: a token for each word)"},
  {"bos", SWITCH, AT(bos), "", NULL, "count one more token at the start of each prompt"},
  {"image-tokens", COUNT, AT(image_tokens), "N", "256", "tokens for each image or audio part"},
  {"max-context", POSITIVE, AT(max_context), "N", "1048576", "refuse more prompt plus output tokens"},
  {"cache-blocks", COUNT, AT(cache_blocks), "N", "65536", "size of the prefix cache; 0 turns it off"},
  {"block-size", POSITIVE, AT(block_size), "N", "16", "tokens in a cache block"},
  {"lora", TEXT, AT(loras), "NAME,...", NULL, "adapters, listed and accepted as models"},
  {"lora-slots", POSITIVE, AT(lora_slots), "N", "4", "adapters that stay loaded"},
  {"lora-load", TIME, AT(lora_load_ns), "TIME", NULL, "added to --ttft when an adapter is not loaded"},

  {.type = HEADING, .help = "Replies"},
  {"tokens-per-chunk", POSITIVE, AT(tokens_per_chunk), "N", "1", "tokens in each chunk"},
  {"stop-after", COUNT, AT(stop_after), "N", NULL, "stop after N tokens unless the length is forced"},
  {"reasoning", COUNT, AT(reasoning_tokens), "N", NULL, "chat replies open with N reasoning tokens"},
  {"tool-rounds", COUNT, AT(tool_rounds), "N", "1", "tool calls before the answer, if tools are offered"},
  {"ping", TIME, AT(ping_ns), "TIME", NULL, "send a keep-alive this often in SSE streams"},
  {"no-usage", SWITCH, AT(no_usage), "", NULL, "leave token counts out"},
  {"spec-decode", SWITCH, AT(spec_decode), "", NULL, "add speculative decoding counters to /metrics"},

  {.type = HEADING, .help = "Credentials"},
  {"api-key", TEXT, AT(api_key), "KEY", NULL, "require this key"},
  {"token-ttl", TIME, AT(token_ttl_ns), "TIME", NULL, "require tokens from POST /auth/token, good this long"},
  {"signing-secret", TEXT, AT(signing_secret), "TEXT", NULL, "require x-signature: the body's HMAC-SHA256, in hex"},

  {.type = HEADING, .help = "Faults"},
  {"fault", FAULTS, AT(faults), "KIND[=SHARE],...", NULL, "fail this share of requests (default: all)"},
  {"fault-skip", COUNT, AT(fault_skip), "N", NULL, "spare the first N requests, such as a probe"},
  {"fault-after", COUNT, AT(fault_after), "N", "2", "good chunks before a fault in a stream"},
  {"retry-after", TIME, AT(retry_after_ns), "TIME", "1s", "what a 429 or 503 asks the client to wait"},
};
// clang-format on

#define FLAGS_END (FLAGS + sizeof FLAGS / sizeof *FLAGS)

static const char *const EXPECTED[] = {
    [SWITCH] = "true or false",
    [TEXT] = "some text",
    [TIME] = "a time such as 20ms, 1.5s or 50us, up to 24h",
    [SHARE] = "a share from 0 to 1, such as 0.1 or 10%",
    [COUNT] = "a whole number from 0 to 67108864",
    [POSITIVE] = "a whole number from 1 to 67108864",
    [PORT] = "a port from 0 to 65535",
    [FAULTS] = ("KIND[=SHARE],... with shares that add up to at most 1; KIND is " FAULT_NAMES),
};

static void print_help(void) {
  puts("Usage: benchlua mock [options]\n\n"
       "A simulated LLM server with known timing. It speaks every built-in protocol.");
  for (const Flag *flag = FLAGS; flag < FLAGS_END; flag++) {
    if (flag->type == HEADING) {
      printf("\n%s:\n", flag->help);
      continue;
    }
    printf("  --%s %-*s %s", flag->name, 22 - (int)strlen(flag->name), flag->placeholder,
           flag->help);
    if (flag->preset) printf(" (default: %s)", flag->preset);
    putchar('\n');
  }
  puts("\nTIME is 20ms, 1.5s, 50us or bare seconds. SHARE is 0.1 or 10%.\n"
       "KIND is " FAULT_NAMES ".\n"
       "One request can set x-mock-fault, x-mock-fault-after, x-mock-ttft and x-mock-itl headers.");
}

static bool set_flag(MockOptions *options, const Flag *flag, const char *text) {
  void *field = (char *)options + flag->offset;
  switch (flag->type) {
  case SWITCH:
    *(bool *)field = strcmp(text, "true") == 0;
    return *(bool *)field || strcmp(text, "false") == 0;
  case TEXT: *(const char **)field = text; return *text != '\0';
  case TIME: return quantity_time(text, field);
  case SHARE: return quantity_share(text, field);
  case COUNT: return quantity_count(text, 0, MAX_COUNT, field);
  case POSITIVE: return quantity_count(text, 1, MAX_COUNT, field);
  case PORT: return quantity_count(text, 0, MAX_PORT, field);
  case FAULTS: return fault_plan_add(field, text);
  case HEADING: break;
  }
  return false;
}

/* `argument` is "--name" or "--name=value". */
static const Flag *find_flag(const char *argument) {
  if (strncmp(argument, "--", 2) != 0) return NULL;
  size_t size = strcspn(argument + 2, "=");
  for (const Flag *flag = FLAGS; flag < FLAGS_END; flag++) {
    if (flag->name && strlen(flag->name) == size && memcmp(flag->name, argument + 2, size) == 0) {
      return flag;
    }
  }
  return NULL;
}

/* Moves `at` past a value that stands in the next argument. */
static const char *flag_value(const Flag *flag, int argc, char **argv, int *at) {
  const char *equals = strchr(argv[*at], '=');
  if (equals) return equals + 1;
  if (*at + 1 < argc && strncmp(argv[*at + 1], "--", 2) != 0) return argv[++*at];
  return flag->type == SWITCH ? "true" : "";
}

MockOptionsResult mock_options_read(MockOptions *options, int argc, char **argv) {
  *options = (MockOptions){0};
  for (const Flag *flag = FLAGS; flag < FLAGS_END; flag++) {
    if (flag->preset) set_flag(options, flag, flag->preset);
  }
  for (int at = 1; at < argc; at++) {
    if (strcmp(argv[at], "--help") == 0 || strcmp(argv[at], "-h") == 0) {
      print_help();
      return MOCK_OPTIONS_HELPED;
    }
    const Flag *flag = find_flag(argv[at]);
    if (!flag) {
      fprintf(stderr, "benchlua mock: unknown option '%.*s'; see benchlua mock --help\n",
              (int)strcspn(argv[at], "="), argv[at]);
      return MOCK_OPTIONS_BAD;
    }
    const char *value = flag_value(flag, argc, argv, &at);
    if (!set_flag(options, flag, value)) {
      fprintf(stderr, "benchlua mock: --%s needs %s (got '%s')\n", flag->name, EXPECTED[flag->type],
              value);
      return MOCK_OPTIONS_BAD;
    }
  }
  if (!options->step_ns && (options->stream_ns || options->kv_tokens)) {
    fputs("benchlua mock: --step-per-stream and --kv-tokens need --step, such as --step 10ms\n",
          stderr);
    return MOCK_OPTIONS_BAD;
  }
  return MOCK_OPTIONS_RUN;
}

const char *mock_options_model(const MockOptions *options) {
  return options->model ? options->model : "mock";
}
