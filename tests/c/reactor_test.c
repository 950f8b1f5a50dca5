/* Deadlines and slots on the real wire thread. Tickets stand for requests, so no server is needed.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <math.h>

#include "wire/wire.h"

static BlWire *wire;
static const char *batch;
static int events_left;

static int open_wire(void **unused) {
  (void)unused;
  events_left = 0;
  wire = bl_wire_open(2, 16, false);
  return !wire;
}

static int close_wire(void **unused) {
  (void)unused;
  bl_wire_close(wire);
  return 0;
}

static void submit(BlJob job) {
  bl_wire_submit(wire, &job, NULL);
}

static void ticket(int id, int gate, int stage, double due_s) {
  submit((BlJob){BL_JOB_TICKET, id, gate, .limit = 1, .stage = stage, .due_s = due_s});
}

/* Checks the next event, and returns its time. */
static double expect(BlEventKind kind, int id) {
  bl_wire_flush(wire);
  while (!events_left) {
    assert_true(bl_wire_now(wire) < 30);
    bl_wire_wait(wire, 1);
    batch = bl_wire_events(wire, &events_left);
  }
  const BlEvent *event = (const BlEvent *)batch;
  batch += event->size;
  events_left--;
  assert_int_equal(event->kind, kind);
  assert_int_equal(event->id, id);
  return event->time_s + bl_wire_event_offset(wire);
}

static void jobs_go_in_the_order_of_their_deadlines_and_never_early(void **unused) {
  (void)unused;
  ticket(1, 0, 1, 0.04);
  ticket(2, 1, 1, 0.02);
  assert_true(fabs(expect(BL_EVENT_SLOT, 2) - 0.02) < 1e-6);
  assert_true(fabs(expect(BL_EVENT_SLOT, 1) - 0.04) < 1e-6);
  assert_true(bl_wire_now(wire) >= 0.04);
}

static void a_freed_slot_goes_to_the_next_job_without_the_script(void **unused) {
  (void)unused;
  submit((BlJob){BL_JOB_BLOCK, .due_s = 0.01});
  ticket(1, 0, 1, 0);
  ticket(2, 0, 1, 0);
  submit((BlJob){BL_JOB_RELEASE, .due_s = 0.03});
  assert_true(fabs(expect(BL_EVENT_SLOT, 1) - 0.01) < 1e-6);
  assert_true(fabs(expect(BL_EVENT_SLOT, 2) - 0.03) < 1e-6);
  assert_true(bl_wire_taken(wire, 0) == 2);
}

static void closing_a_stage_drops_its_waiting_jobs_and_spares_the_next(void **unused) {
  (void)unused;
  submit((BlJob){BL_JOB_BLOCK, .due_s = 0.02});
  ticket(1, 0, 1, 0);
  ticket(2, 0, 2, 0);
  submit((BlJob){BL_JOB_CLOSE, .stage = 1, .due_s = 0.01});
  expect(BL_EVENT_END, 1);
  expect(BL_EVENT_SLOT, 2);
}

static void an_abort_ends_its_own_gates_jobs_and_those_that_follow(void **unused) {
  (void)unused;
  ticket(1, 0, 1, 3600);
  ticket(2, 1, 1, 0.01);
  submit((BlJob){.kind = BL_JOB_ABORT});
  ticket(3, 0, 1, 0);
  expect(BL_EVENT_END, 1);
  expect(BL_EVENT_END, 3);
  expect(BL_EVENT_SLOT, 2);
}

#define ON_A_WIRE(test) cmocka_unit_test_setup_teardown(test, open_wire, close_wire)

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_A_WIRE(jobs_go_in_the_order_of_their_deadlines_and_never_early),
      ON_A_WIRE(a_freed_slot_goes_to_the_next_job_without_the_script),
      ON_A_WIRE(closing_a_stage_drops_its_waiting_jobs_and_spares_the_next),
      ON_A_WIRE(an_abort_ends_its_own_gates_jobs_and_those_that_follow),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
