/* A batch is read job by job, and nothing else about its order changes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "wire/grouping.h"

enum { SIZE = sizeof(BlEvent) };

static void a_jobs_events_move_to_the_place_of_its_last(void **unused) {
  (void)unused;
  const int ids[] = {7, 1, 7, 5000, 1, 2, 7}, wanted[] = {3, 1, 4, 5, 0, 2, 6};
  enum { COUNT = sizeof ids / sizeof *ids };
  BlEvent events[COUNT];
  for (int i = 0; i < COUNT; i++) events[i] = (BlEvent){.id = ids[i], .size = SIZE};
  Grouping grouping = {.room = 0};
  for (int round = 0; round < 2; round++) {
    assert_int_equal(grouping_order(&grouping, (const char *)events, sizeof events), COUNT);
    for (int i = 0; i < COUNT; i++) assert_int_equal(grouping.order[i], wanted[i] * SIZE);
  }
  grouping_free(&grouping);
}

static void a_large_batch_keeps_each_event_once_and_each_job_in_order(void **unused) {
  (void)unused;
  enum { JOBS = 100, EACH = 30 };
  static BlEvent events[JOBS * EACH];
  for (int i = 0; i < JOBS * EACH; i++) events[i] = (BlEvent){.id = i % JOBS, .size = SIZE};
  Grouping grouping = {.room = 0};
  assert_int_equal(grouping_order(&grouping, (const char *)events, sizeof events), JOBS * EACH);
  for (int i = 0; i < JOBS * EACH; i++)
    assert_int_equal(grouping.order[i], (i % EACH * JOBS + i / EACH) * SIZE);
  grouping_free(&grouping);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_jobs_events_move_to_the_place_of_its_last),
      cmocka_unit_test(a_large_batch_keeps_each_event_once_and_each_job_in_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
