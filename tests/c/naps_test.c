/* A nap bounds the error of frames that merge during it, so its length is checked without a clock.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "wire/naps.h"

static const int64_t CALM_NS = NS_PER_MS, WARY_NS = 250 * NS_PER_US;

typedef struct {
  Naps naps;
  int64_t now_ns, merged_ns;
} Load;

/* Each millisecond has so many frames, and so many ends of replies that had `length` frames. */
static int64_t run(Load *load, int ms, int streams, int frames, int ends, int length) {
  for (; ms > 0; ms--) {
    load->now_ns += NS_PER_MS;
    for (int i = 0; i < frames; i++) naps_note_frame(&load->naps);
    for (int i = 0; i < ends; i++) naps_note_end(&load->naps, length);
    naps_note_turn(&load->naps, load->now_ns, streams, load->merged_ns);
  }
  return naps_length_ns(&load->naps, load->now_ns);
}

static int64_t stream(Load *load, int ms) {
  return run(load, ms, 1000, 25, 0, 0);
}

static void a_nap_is_a_twentieth_of_a_streams_gap_and_a_millisecond_at_most(void **unused) {
  (void)unused;
  Load load = {0};
  assert_int_equal(stream(&load, 200), CALM_NS);
  assert_int_equal(run(&load, 200, 100, 20, 0, 0), 5 * NS_PER_MS / 20);
}

static void few_frames_or_short_replies_are_read_at_once(void **unused) {
  (void)unused;
  Load load = {0};
  assert_int_equal(run(&load, 200, 1000, 0, 0, 0), 0);
  assert_int_equal(run(&load, 200, 1000, 1, 0, 0), 0);
  assert_int_equal(run(&load, 200, 1000, 24, 8, 3), 0);
}

static void one_long_reply_does_not_make_the_short_ones_wait(void **unused) {
  (void)unused;
  Load load = {0};
  run(&load, 220, 100, 10, 4, 1);
  naps_note_end(&load.naps, 4000);
  assert_int_equal(run(&load, 40, 100, 10, 4, 1), 0);
}

static void a_mix_of_lengths_goes_by_its_mean(void **unused) {
  (void)unused;
  Load load = {0};
  int64_t nap_ns = 0;
  for (int ms = 0; ms < 200; ms++) {
    naps_note_end(&load.naps, 1);
    nap_ns = run(&load, 1, 500, 21, 1, 20);
  }
  assert_int_equal(nap_ns, 0);
}

static void the_naps_end_as_soon_as_the_streams_have(void **unused) {
  (void)unused;
  Load load = {0};
  assert_int_equal(stream(&load, 210), CALM_NS);
  assert_int_equal(run(&load, 1, 1, 0, 0, 0), 0);
}

static void long_replies_that_end_together_keep_their_naps_unless_frames_merge(void **unused) {
  (void)unused;
  Load load = {0};
  assert_int_equal(run(&load, 200, 1000, 24, 8, 50), CALM_NS);
  load.merged_ns = load.now_ns;
  assert_int_equal(run(&load, 60, 1000, 24, 8, 50), 0);
}

static void merges_that_recur_keep_the_naps_short_for_a_second(void **unused) {
  (void)unused;
  Load load = {0};
  stream(&load, 2000);
  load.merged_ns = load.now_ns;
  stream(&load, 900);
  for (int i = 0; i < 20; i++) {
    load.merged_ns = load.now_ns;
    assert_int_equal(stream(&load, 1), WARY_NS);
  }
  assert_int_equal(stream(&load, 990), WARY_NS);
  assert_int_equal(stream(&load, 20), CALM_NS);
}

static void waves_of_merges_that_are_far_apart_shorten_only_their_own_naps(void **unused) {
  (void)unused;
  Load load = {0};
  for (int wave = 0; wave < 3; wave++) {
    assert_int_equal(stream(&load, 1500), CALM_NS);
    for (int i = 0; i < 5; i++) {
      load.merged_ns = load.now_ns;
      assert_int_equal(stream(&load, 90), WARY_NS);
    }
    assert_int_equal(stream(&load, 20), CALM_NS);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_nap_is_a_twentieth_of_a_streams_gap_and_a_millisecond_at_most),
      cmocka_unit_test(few_frames_or_short_replies_are_read_at_once),
      cmocka_unit_test(one_long_reply_does_not_make_the_short_ones_wait),
      cmocka_unit_test(a_mix_of_lengths_goes_by_its_mean),
      cmocka_unit_test(the_naps_end_as_soon_as_the_streams_have),
      cmocka_unit_test(long_replies_that_end_together_keep_their_naps_unless_frames_merge),
      cmocka_unit_test(merges_that_recur_keep_the_naps_short_for_a_second),
      cmocka_unit_test(waves_of_merges_that_are_far_apart_shorten_only_their_own_naps),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
