/* Bytes that are read late keep the time at which they came, or say how wrong it may be. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/clock.h"
#include "wire/link/socket.h"
#include "wire/stamps.h"

enum { PAUSE_US = 20000 };

static Stamps stamps;
static SocketStamps of_socket;
static int reader, writer;

static int connect_pair(void **unused) {
  (void)unused;
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  reader = socket_open(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
      getsockname(listener, (struct sockaddr *)&address, &size) ||
      connect(reader, (struct sockaddr *)&address, size)) {
    return -1;
  }
  writer = accept(listener, NULL, NULL);
  setsockopt(writer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  close(listener);
  usleep(10 * PAUSE_US); /* the kernel takes a moment to start stamping */
  of_socket = (SocketStamps){0};
  stamps_sync_clocks(&stamps);
  stamps.seen_empty_ns = clock_now_ns();
  return 0;
}

static int close_pair(void **unused) {
  (void)unused;
  buffer_free(&stamps.frames);
  return close(reader) | close(writer);
}

/* Returns when the write began. */
static int64_t write_and_pause(void) {
  int64_t before_ns = clock_now_ns();
  assert_int_equal(write(writer, "x", 1), 1);
  usleep(PAUSE_US);
  return before_ns;
}

/* Each byte stands for a frame. */
static void read_frames(BlEvent *frames, int count) {
  char bytes[8];
  assert_int_equal(stamps_read(&stamps, &of_socket, reader, bytes, sizeof bytes), count);
  for (int i = 0; i < count; i++) {
    frames[i] = (BlEvent){.time_s = (double)stamps_arrival(&stamps, 0) / 1e9};
    stamps_note_frame(&stamps, &frames[i], 0);
  }
  stamps_settle(&stamps);
}

static void a_lone_segment_keeps_its_time_exactly(void **unused) {
  (void)unused;
  BlEvent frame;
  int64_t written_ns = write_and_pause(), read_ns = clock_now_ns();
  read_frames(&frame, 1);
  assert_in_range(frame.time_s * 1e9, written_ns - NS_PER_MS, read_ns - PAUSE_US * NS_PER_US / 2);
  assert_true(frame.error_s == 0);
}

static void merged_segments_have_an_error_that_covers_the_truth(void **unused) {
  (void)unused;
  BlEvent frames[2];
  int64_t first_ns = write_and_pause();
  write_and_pause();
  read_frames(frames, 2);
  assert_true(frames[0].time_s - frames[0].error_s <= (double)first_ns / 1e9);
}

static void a_stamp_from_before_a_step_of_the_wall_clock_is_not_trusted(void **unused) {
  (void)unused;
  BlEvent frame;
  write_and_pause();
  stamps.wall_to_monotonic_ns += NS_PER_S;
  int64_t read_ns = stamps_sync_clocks(&stamps);
  read_frames(&frame, 1);
  assert_true(frame.time_s >= (double)read_ns / 1e9);
  assert_true(frame.error_s >= PAUSE_US / 1e6);
}

#define ON_A_PAIR(test) cmocka_unit_test_setup_teardown(test, connect_pair, close_pair)

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_A_PAIR(a_lone_segment_keeps_its_time_exactly),
      ON_A_PAIR(merged_segments_have_an_error_that_covers_the_truth),
      ON_A_PAIR(a_stamp_from_before_a_step_of_the_wall_clock_is_not_trusted),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
