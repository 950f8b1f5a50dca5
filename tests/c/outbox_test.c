/* Events cross between the threads whole and in order, and their memory is accounted for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

#include "base/clock.h"
#include "wire/outbox.h"

static void events_of_any_size_come_in_order_once_published(void **unused) {
  (void)unused;
  enum { COUNT = 300 };
  Outbox outbox = {.newest = NULL};
  int size, seen = 0;
  assert_true(outbox_init(&outbox));
  for (int id = 0; id < COUNT; id++) {
    BlEvent *event = outbox_add(&outbox, BL_EVENT_FRAME, id, id * NS_PER_S, (size_t)id * id);
    memset(event->bytes, id, (size_t)id * id);
  }
  assert_null(outbox_read(&outbox, &size));
  assert_true(outbox.queued_bytes > (size_t)COUNT * COUNT * COUNT / 4);
  outbox_publish(&outbox);
  for (const char *batch; (batch = outbox_read(&outbox, &size));) {
    for (int at = 0; at < size; seen++) {
      const BlEvent *event = (const BlEvent *)(batch + at);
      assert_int_equal(event->id, seen);
      assert_true(event->time_s == seen);
      if (seen) assert_int_equal(event->bytes[seen * seen - 1], (char)seen);
      at += event->size;
    }
  }
  assert_int_equal(seen, COUNT);
  assert_int_equal(outbox.queued_bytes, 0);
  outbox_free(&outbox);
}

static void the_reader_sleeps_only_while_nothing_is_published(void **unused) {
  (void)unused;
  Outbox outbox = {.newest = NULL};
  assert_true(outbox_init(&outbox));
  outbox_add(&outbox, BL_EVENT_SLOT, 1, 0, 0);
  int64_t start_ns = clock_now_ns();
  outbox_wait(&outbox, 10 * NS_PER_MS);
  assert_true(clock_now_ns() - start_ns >= 10 * NS_PER_MS);
  outbox_publish(&outbox);
  outbox_wait(&outbox, 60 * NS_PER_S);
  assert_true(clock_now_ns() - start_ns < 30 * NS_PER_S);
  outbox_free(&outbox);
}

static void lone_events_that_lie_unread_take_little_room(void **unused) {
  (void)unused;
  enum { COUNT = 10000 };
  Outbox outbox = {.newest = NULL};
  int size, seen = 0;
  assert_true(outbox_init(&outbox));
  for (int id = 0; id < COUNT; id++) {
    outbox_add(&outbox, BL_EVENT_FRAME, id, 0, 100);
    outbox_publish(&outbox);
  }
  assert_in_range(outbox.queued_bytes, COUNT * 100, 3 << 20);
  for (const char *batch; (batch = outbox_read(&outbox, &size)); seen++) {
    assert_int_equal(((const BlEvent *)batch)->id, seen);
  }
  assert_int_equal(seen, COUNT);
  assert_int_equal(outbox.queued_bytes, 0);
  outbox_free(&outbox);
}

static void small_events_between_large_frames_take_little_room(void **unused) {
  (void)unused;
  enum { COUNT = 8, LARGE = 1100000 };
  Outbox outbox = {.newest = NULL};
  int size, seen = 0;
  assert_true(outbox_init(&outbox));
  for (int id = 0; id < 2 * COUNT; id++) outbox_add(&outbox, BL_EVENT_FRAME, id, 0, id % 2 * LARGE);
  outbox_publish(&outbox);
  assert_in_range(outbox.queued_bytes, COUNT * LARGE, COUNT * (LARGE + 1000));
  for (const char *batch; (batch = outbox_read(&outbox, &size)); seen++) {
    assert_int_equal(((const BlEvent *)batch)->id, seen);
  }
  assert_int_equal(seen, 2 * COUNT);
  assert_int_equal(outbox.queued_bytes, 0);
  outbox_free(&outbox);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(events_of_any_size_come_in_order_once_published),
      cmocka_unit_test(lone_events_that_lie_unread_take_little_room),
      cmocka_unit_test(small_events_between_large_frames_take_little_room),
      cmocka_unit_test(the_reader_sleeps_only_while_nothing_is_published),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
