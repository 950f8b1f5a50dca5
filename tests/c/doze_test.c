/* Which transfers may wait for a doze, on a clock of the test's own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <unistd.h>

#include "base/clock.h"
#include "wire/doze.h"
#include "wire/naps.h"

enum { STREAMS = 200, FRAMES = 1000, GAP_MS = 20 };

static Doze doze;
static Pace paces[STREAMS];
static int64_t now_ns;
static int pipe_ends[2];

static void start(Pace *pace, int frames) {
  doze_note_start(&doze, pace, frames);
  pace->descriptor = pipe_ends[0];
}

static void frames(Pace *first, int streams, int count, int gap_ms) {
  for (int i = 0; i < count; i++) {
    now_ns += gap_ms * NS_PER_MS;
    for (Pace *pace = first; pace < first + streams; pace++) doze_note_frame(&doze, pace, now_ns);
  }
}

static int start_steady_streams(void **unused) {
  (void)unused;
  now_ns = NS_PER_S;
  if (!doze_init(&doze) || pipe(pipe_ends)) return 1;
  for (int i = 0; i < STREAMS; i++) start(&paces[i], FRAMES);
  frames(paces, STREAMS, 3, GAP_MS);
  return !doze_is_safe(&doze, now_ns);
}

static int close_all(void **unused) {
  (void)unused;
  doze_free(&doze);
  return close(pipe_ends[0]) || close(pipe_ends[1]);
}

static int64_t wary_ms(void) {
  int64_t ms = 0;
  while (!doze_is_safe(&doze, now_ns + ms * NS_PER_MS) && ms < 100000) ms++;
  return ms;
}

static void a_reply_is_watched_at_its_start_and_before_its_end(void **unused) {
  (void)unused;
  Pace pace;
  char seen[9] = "";
  start(&pace, 8);
  for (int i = 0; i < 8; i++) {
    seen[i] = pace.steady ? '-' : 'w';
    frames(&pace, 1, 1, GAP_MS);
  }
  doze_note_end(&doze, &pace, now_ns);
  assert_string_equal(seen, "www---ww");
  assert_int_equal(wary_ms(), 0);
  assert_int_equal(doze.watched_count, 0);
  assert_int_equal(doze.steady_count, STREAMS);
}

static void a_fast_reply_and_one_of_unknown_length_stay_watched(void **unused) {
  (void)unused;
  Pace fast, open_ended;
  start(&fast, FRAMES);
  start(&open_ended, 0);
  frames(&fast, 1, 10, 11);
  frames(&open_ended, 1, 10, GAP_MS);
  assert_int_equal(doze.watched_count, 2);
  assert_int_equal(wary_ms(), 0);
}

static void nobody_dozes_beside_a_transfer_that_cannot_be_watched(void **unused) {
  (void)unused;
  Pace pace;
  doze_note_start(&doze, &pace, FRAMES);
  frames(&pace, 1, 10, GAP_MS);
  assert_false(doze_is_safe(&doze, now_ns));
  doze_note_end(&doze, &pace, now_ns);
  assert_true(doze_is_safe(&doze, now_ns));
}

static void nobody_dozes_with_many_to_watch(void **unused) {
  (void)unused;
  Pace more[STREAMS];
  int count = 0;
  while (count < STREAMS && doze_is_safe(&doze, now_ns)) start(&more[count++], FRAMES);
  assert_int_equal(count, 33);
}

static void a_burst_a_large_piece_or_an_early_end_stops_the_dozing(void **unused) {
  (void)unused;
  frames(&paces[0], 1, 1, 1);
  assert_false(paces[0].steady);
  assert_int_equal(wary_ms(), 250);
  now_ns += NS_PER_S;
  doze_note_bytes(&doze, &paces[1], 65536, now_ns);
  assert_int_equal(wary_ms(), 250);
  frames(&paces[1], 1, 10, GAP_MS);
  assert_false(paces[1].steady);
  now_ns += NS_PER_S;
  doze_note_end(&doze, &paces[2], now_ns);
  assert_int_equal(wary_ms(), 250);
}

static void each_doze_that_is_caught_out_doubles_the_pause_once(void **unused) {
  (void)unused;
  for (int round = 0; round < 4; round++) {
    doze_for(&doze, 0);
    for (int i = 0; i < 10; i++) doze_note_end(&doze, &paces[10 * round + i], now_ns);
    assert_int_equal(wary_ms(), 500 << round);
  }
}

static bool returns_early(void) {
  int64_t began_ns = clock_now_ns();
  doze_for(&doze, 60 * NS_PER_S);
  return clock_now_ns() - began_ns < 30 * NS_PER_S;
}

static void watched_bytes_or_the_script_end_a_doze_and_steady_bytes_do_not(void **unused) {
  (void)unused;
  assert_int_equal(write(pipe_ends[1], "x", 1), 1);
  doze_interrupt(&doze);
  assert_true(returns_early());
  int64_t began_ns = clock_now_ns();
  doze_for(&doze, DOZE_NS);
  assert_true(clock_now_ns() - began_ns >= DOZE_NS);
  Pace pace;
  start(&pace, FRAMES);
  assert_true(returns_early());
}

static void naps_and_dozes_fit_the_rate_of_frames(void **unused) {
  (void)unused;
  Naps usual = naps_measure(NS_PER_S, 5000, 100, 100);
  assert_int_equal(naps_nap_ns(usual, true), NS_PER_MS);
  assert_int_equal(naps_nap_ns(usual, false), 0);
  assert_int_equal(naps_doze_ns(usual), 4 * NS_PER_MS);
  Naps many = naps_measure(NS_PER_S, 25000, 500, 1000);
  assert_int_equal(naps_nap_ns(many, false), 250 * NS_PER_US);
  assert_int_equal(naps_doze_ns(many), 2560 * NS_PER_US);
  assert_int_equal(naps_doze_ns(naps_measure(NS_PER_S, 100000, 2000, 4000)), 0);
  assert_int_equal(naps_doze_ns(naps_measure(NS_PER_S, 200, 4, 1)), 0);
  assert_int_equal(naps_doze_ns(naps_measure(NS_PER_S, 0, 0, 100)), 0);
  assert_int_equal(naps_nap_ns(naps_measure(NS_PER_S, 25000, 5000, 1000), true), 0);
}

#define AMONG_STREAMS(test) cmocka_unit_test_setup_teardown(test, start_steady_streams, close_all)

int main(void) {
  const struct CMUnitTest tests[] = {
      AMONG_STREAMS(a_reply_is_watched_at_its_start_and_before_its_end),
      AMONG_STREAMS(a_fast_reply_and_one_of_unknown_length_stay_watched),
      AMONG_STREAMS(nobody_dozes_beside_a_transfer_that_cannot_be_watched),
      AMONG_STREAMS(nobody_dozes_with_many_to_watch),
      AMONG_STREAMS(a_burst_a_large_piece_or_an_early_end_stops_the_dozing),
      AMONG_STREAMS(each_doze_that_is_caught_out_doubles_the_pause_once),
      AMONG_STREAMS(watched_bytes_or_the_script_end_a_doze_and_steady_bytes_do_not),
      cmocka_unit_test(naps_and_dozes_fit_the_rate_of_frames),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
