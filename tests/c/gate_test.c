/* When a request is ready decides its lag, so the arithmetic is checked here without a clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/heap.h"
#include "base/rng.h"
#include "wire/gate.h"

/* When the job is ready; -1 if it has to wait. */
static int64_t offer(Gate *gate, Job *job, int64_t due_ns, int limit) {
  *job = (Job){.due_ns = due_ns, .spec.limit = limit};
  gate_join(gate, job);
  return gate_admit(gate) ? job->ready_ns : -1;
}

static void a_job_is_ready_when_it_is_due_and_a_slot_has_freed(void **unused) {
  (void)unused;
  Gate gate;
  Job jobs[5];
  gate_init(&gate);
  assert_int_equal(offer(&gate, &jobs[0], 10, 2), 10);
  assert_int_equal(offer(&gate, &jobs[1], 20, 2), 20);
  assert_int_equal(offer(&gate, &jobs[2], 30, 2), -1);
  gate_release(&gate, 50);
  assert_int_equal(gate_admit(&gate)->ready_ns, 50);
  /* Slots that stood empty are owed from when they freed, the oldest first. */
  gate_release(&gate, 60);
  gate_release(&gate, 70);
  assert_int_equal(offer(&gate, &jobs[3], 0, 2), 60);
  assert_int_equal(offer(&gate, &jobs[4], 0, 2), 70);
  gate_free(&gate);
}

static int ends_until_refill(int ready) {
  Gate gate;
  gate_init(&gate);
  gate.waiting_count = ready;
  while (!gate_note_end(&gate)) gate.waiting_count -= gate.waiting_count > 0;
  return gate.ends;
}

static void each_gate_asks_for_requests_long_before_its_own_run_out(void **unused) {
  (void)unused;
  assert_int_equal(ends_until_refill(0), 8);
  assert_int_equal(ends_until_refill(128), 15);
  assert_int_equal(ends_until_refill(4096), 456);
}

static void a_lowered_limit_waits_for_the_surplus_to_end(void **unused) {
  (void)unused;
  Gate gate;
  Job jobs[4];
  gate_init(&gate);
  for (int i = 0; i < 3; i++) offer(&gate, &jobs[i], 0, 3);
  assert_int_equal(offer(&gate, &jobs[3], 5, 1), -1);
  gate_release(&gate, 10);
  gate_release(&gate, 20);
  assert_null(gate_admit(&gate));
  gate_release(&gate, 30);
  assert_int_equal(gate_admit(&gate)->ready_ns, 30);
  gate_free(&gate);
}

static void deadlines_leave_in_order_and_ties_as_they_came(void **unused) {
  (void)unused;
  enum { COUNT = 1000 };
  static HeapNode nodes[COUNT];
  Heap heap = {0};
  for (int i = 0; i < COUNT; i++) {
    nodes[i].key = (int64_t)(bl_rng_draw(1, i) * 50);
    heap_push(&heap, &nodes[i]);
  }
  for (int i = 0; i < COUNT; i += 2) heap_remove(&heap, &nodes[i]);
  int left = 0;
  for (HeapNode *node, *last = NULL; (node = heap_top(&heap)); last = node, left++) {
    assert_true(!last || last->key < node->key || (last->key == node->key && last < node));
    heap_remove(&heap, node);
  }
  assert_int_equal(left, COUNT / 2);
  heap_free(&heap);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_job_is_ready_when_it_is_due_and_a_slot_has_freed),
      cmocka_unit_test(each_gate_asks_for_requests_long_before_its_own_run_out),
      cmocka_unit_test(a_lowered_limit_waits_for_the_surplus_to_end),
      cmocka_unit_test(deadlines_leave_in_order_and_ties_as_they_came),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
