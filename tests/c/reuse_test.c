/* A slot's next request takes the connection of its last, unless the server has closed that without
 * saying so. The wire is inline, so that it finds the reply and the close together. */
#include "loopback.h"

#define HEAD(length) "HTTP/1.1 200 OK\r\nContent-Length: " #length "\r\n\r\n"
#define EVENT "data: a\n\n"

/* The parts are read in separate turns. What was known of the socket in the first is out of date.
 */
typedef struct {
  const char *start, *rest;
} Reply;

static const Reply REPLIES[] = {
    {"", HEAD(9) EVENT}, {"", HEAD(18) EVENT EVENT}, {HEAD(27) EVENT EVENT, EVENT}};
enum { REPLY_COUNT = sizeof REPLIES / sizeof *REPLIES };

static BlEnd await_end(int id) {
  for (;; turn()) {
    int count;
    const char *batch = bl_wire_events(wire, &count);
    for (int i = 0; i < count; i++) {
      const BlEvent *event = (const BlEvent *)(batch + bl_wire_order(wire)[i]);
      if (event->kind == BL_EVENT_END && event->id == id) return *(const BlEnd *)event->bytes;
    }
  }
}

static BlEnd second_request(Reply reply, bool closes) {
  wire = bl_wire_open(1, 1, true);
  BlJob job = listen_on_route((BlRoute){0});
  job.limit = job.stage = 1;
  for (job.id = 1; job.id <= 2; job.id++) send_job(job);
  accept_connection();
  await_request();
  for (int i = 0; i < 5; i++) turn(); /* the kernel takes a moment to start stamping */
  if (*reply.start) say(reply.start), turn();
  say(reply.rest);
  if (closes) {
    close(server);
    accept_connection();
  }
  await_request();
  say(HEAD(9) EVENT);
  BlEnd end = await_end(2);
  close_all();
  assert_string_equal(end.kind, "done");
  return end;
}

static void an_open_connection_is_used_again(void **unused) {
  (void)unused;
  for (int i = 0; i < REPLY_COUNT; i++) assert_false(second_request(REPLIES[i], false).connected);
}

static void nothing_is_written_to_one_that_has_ended(void **unused) {
  (void)unused;
  for (int i = 0; i < REPLY_COUNT; i++) {
    BlEnd end = second_request(REPLIES[i], true);
    assert_true(end.connected);
    assert_int_equal(end.resends, 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_open_connection_is_used_again),
      cmocka_unit_test(nothing_is_written_to_one_that_has_ended),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
