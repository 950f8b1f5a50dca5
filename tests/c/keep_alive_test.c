/* A frame and some other bytes come a millisecond apart, and are read together. Whichever stamp the
 * frame gets, its error must cover the time at which it was written. The wire is inline, so that it
 * reads only when the test lets it. */
#include "frame/websocket.h"
#include "loopback.h"
#include "wire/link/curl/libcurl.h"

#define PLAIN "HTTP/1.1 200 OK\r\n\r\n"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define EVENT "data: a\n\n"

typedef struct {
  BlRoute route;
  Framing framing;
  const char *head, *frame, *before, *after;
} Reply;

static void accept_upgrade(const char *request) {
  static const char KEY[] = "Sec-WebSocket-Key: ";
  char accept[WEBSOCKET_ACCEPT_BYTES];
  websocket_accept(strstr(request, KEY) + strlen(KEY), accept);
  dprintf(server, "HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: %s\r\n\r\n", accept);
}

static BlEvent await_frame(void) {
  for (;;) {
    turn();
    int count;
    const BlEvent *event = (const BlEvent *)bl_wire_events(wire, &count);
    if (!count) continue;
    assert_int_equal(event->kind, BL_EVENT_FRAME);
    return *event;
  }
}

static void check(Reply reply) {
  static const double CLOCKS_DIFFER_S = 1e-4;
  wire = bl_wire_open(1, 1, true);
  BlJob job = listen_on_route(reply.route);
  job.framing = reply.framing;
  send_job(job);
  accept_connection();
  const char *request = await_request();
  if (reply.route.websocket)
    accept_upgrade(request);
  else
    say(reply.head);
  for (int i = 0; i < 5; i++) turn(); /* the kernel takes a moment to start stamping */

  if (reply.before) say(reply.before), usleep(1000);
  double began_s = bl_wire_now(wire);
  say(reply.frame);
  double written_s = bl_wire_now(wire);
  if (reply.after) usleep(1000), say(reply.after);

  BlEvent frame = await_frame();
  double time_s = frame.time_s + bl_wire_event_offset(wire);
  close_all();
  assert_true(time_s - frame.error_s <= written_s + CLOCKS_DIFFER_S);
  assert_true(time_s + frame.error_s >= began_s - CLOCKS_DIFFER_S);
}

static void check_streams(BlRoute route) {
  const char *others[] = {": ping\n\n", ":\n", "\n", "retry: 9\n\n"};
  for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
    check((Reply){route, FRAMING_SSE, PLAIN, EVENT, .after = others[i]});
    check((Reply){route, FRAMING_SSE, PLAIN, EVENT, .before = others[i]});
  }
  check((Reply){route, FRAMING_SSE, PLAIN, EVENT, .after = "dat"});
  check((Reply){route, FRAMING_SSE, PLAIN, EVENT, .after = "event: next\n"});
  check((Reply){route, FRAMING_SSE, CHUNKED, "9\r\n" EVENT "\r\n", .after = "3\r\n:\n\n\r\n"});
  check((Reply){route, FRAMING_SSE, CHUNKED, "9\r\n" EVENT "\r\n", .after = "0\r\n\r\n"});
  check((Reply){route, FRAMING_NDJSON, PLAIN, "{}\n", .after = "\n"});
  check((Reply){route, FRAMING_NDJSON, PLAIN, "{}\n", .after = "{"});
}

static void a_keep_alive_the_end_or_part_of_a_frame_on_our_own_link(void **unused) {
  (void)unused;
  check_streams((BlRoute){0});
}

static void the_same_through_libcurl(void **unused) {
  (void)unused;
  assert_null(bl_libcurl_load());
  check_streams((BlRoute){.libcurl = true});
}

static void the_next_chunks_size_on_our_own_link(void **unused) {
  (void)unused;
  check((Reply){{0}, FRAMING_SSE, CHUNKED, "9\r\n" EVENT "\r\n", .after = "9\r\n"});
}

static void a_ping_or_part_of_a_message_on_a_websocket(void **unused) {
  (void)unused;
  const char *others[] = {"\x89\x01p", "\x01\x01x", "\x81\x02x", "\x81"};
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    check((Reply){{.websocket = true}, .frame = "\x81\x01x", .after = others[i]});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_keep_alive_the_end_or_part_of_a_frame_on_our_own_link),
      cmocka_unit_test(the_same_through_libcurl),
      cmocka_unit_test(the_next_chunks_size_on_our_own_link),
      cmocka_unit_test(a_ping_or_part_of_a_message_on_a_websocket),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
