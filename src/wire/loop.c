#include "wire/loop.h"

#include "base/clock.h"

static const int64_t HANDSHAKE_BUDGET_NS = 500 * NS_PER_US;

bool loop_puts_off_handshake(Loop *loop, HandshakeWait *wait) {
  int64_t now_ns = clock_now_ns();
  if (loop->handshake_turn != ev_iteration(loop->ev)) {
    loop->handshake_turn = ev_iteration(loop->ev);
    loop->handshakes_until_ns = now_ns + HANDSHAKE_BUDGET_NS;
  }
  loop->handshakes_wait = now_ns > loop->handshakes_until_ns;
  if (wait->since_ns) wait->total_ns += now_ns - wait->since_ns;
  wait->since_ns = loop->handshakes_wait ? now_ns : 0;
  return loop->handshakes_wait;
}

bool loop_is_behind(const Loop *loop) {
  return loop->handshakes_wait && loop->handshake_turn == ev_iteration(loop->ev);
}
