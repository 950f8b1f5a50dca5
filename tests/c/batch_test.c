/* When the frames of a reply that is still open reach the script. */
#include "loopback.h"

static void start_reply(void) {
  wire = bl_wire_open(1, 1, false);
  send_job(listen_on_route((BlRoute){0}));
  accept_connection();
  await_request();
  say("HTTP/1.1 200 OK\r\n\r\n");
}

static int wait_and_count(double timeout_s) {
  int count;
  bl_wire_wait(wire, timeout_s);
  bl_wire_events(wire, &count);
  return count;
}

static void short_waits_get_them_without_the_replys_end(void **unused) {
  (void)unused;
  start_reply();
  say("data: a\n\n");
  while (!wait_and_count(0.01)) assert_true(bl_wire_now(wire) < 30);
  close_all();
}

/* The frame may slip out before the wait begins, if this thread is held up in between. */
static void a_long_wait_gets_them_near_its_end(void **unused) {
  (void)unused;
  start_reply();
  for (double waited_s = 0; waited_s < 0.5;) {
    double began_s = bl_wire_now(wire);
    assert_true(began_s < 20);
    say("data: a\n\n");
    waited_s = wait_and_count(1) ? bl_wire_now(wire) - began_s : 0;
  }
  close_all();
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(short_waits_get_them_without_the_replys_end),
      cmocka_unit_test(a_long_wait_gets_them_near_its_end),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
