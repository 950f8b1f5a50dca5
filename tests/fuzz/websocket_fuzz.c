/* Input: a byte for the size of reads, then what a server sends in answer to an upgrade.
 * Properties: no message comes without an accepted upgrade, or is over the limit; and the messages
 * and the outcome are the same wherever the reads were cut. */
#include "fuzz.h"
#include "wire/link/websocket/upgrade.h"

enum { MAX_MESSAGE_BYTES = 1024 };

/* RFC 6455's example, so that the seeds can hold its answer. */
#define KEY "dGhlIHNhbXBsZSBub25jZQ=="

static void keep_message(void *seen, const Frame *message) {
  REQUIRE(message->size <= MAX_MESSAGE_BYTES);
  buffer_printf(seen, "|%d %zu ", message->kind, message->size);
  buffer_append(seen, message->data, message->size);
}

static void read_all(const uint8_t *bytes, size_t size, size_t step, Buffer *seen) {
  Loop loop = {0};
  Transfers transfers = {.loop = &loop};
  Job job = {.spec = {.max_frame_bytes = MAX_MESSAGE_BYTES, .max_reply_bytes = 1e6},
             .request = {.method = "GET", .path = "/", .headers = ""}};
  Transfer transfer = {.transfers = &transfers, .job = &job};
  framer_init(&transfer.framer, FRAMING_NDJSON, MAX_MESSAGE_BYTES, keep_message, seen);
  Buffer output = {0};
  Upgrade upgrade = {0};
  upgrade_begin(&upgrade, &transfer, KEY, &output);
  WebSocket frames = {MAX_MESSAGE_BYTES, &output, keep_message, .user = seen};
  websocket_init(&frames, false);
  for (size_t at = 0; at < size && !transfer.progress.decided; at += step) {
    size_t read_size = size - at < step ? size - at : step;
    char *read = fuzz_copy(bytes + at, read_size);
    size_t used = upgrade.accepted ? 0 : upgrade_feed(&upgrade, read, read_size);
    REQUIRE(used <= read_size);
    if (upgrade.accepted) websocket_feed(&frames, read + used, read_size - used);
    free(read);
  }
  REQUIRE(upgrade.accepted ? transfer.progress.end.status == 101 : seen->size == 0);
  buffer_printf(seen, "|%d %d %s", upgrade.accepted, frames.state, frames.close_reason);
  websocket_free(&frames);
  framer_free(&transfer.framer);
  decompressor_free(transfer.decompressor);
  buffer_free(&transfer.head);
  buffer_free(&transfer.error_body);
  buffer_free(&output);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  if (size < 2) return 0;
  Buffer whole = {0}, pieces = {0};
  read_all(input + 1, size - 1, size, &whole);
  read_all(input + 1, size - 1, 1 + input[0] % 32, &pieces);
  REQUIRE(fuzz_same(&whole, &pieces));
  buffer_free(&whole);
  buffer_free(&pieces);
  return 0;
}
