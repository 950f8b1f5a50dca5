#include "wire/link/loss.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

/* How long a busy server may take to close a connection that it has done with. */
enum { CLOSING_MS = 250 };
static const double RELEASE_CHECK_S = 0.01;

Loss loss_judge(const Transfer *transfer, int descriptor) {
  if (!transfer->job->request.body) return LOSS_DROPPED; /* as was clear when it was let go */
  struct tcp_info info = {.tcpi_state = TCP_CLOSE};
  int unacknowledged = 0;
  if (descriptor >= 0) {
    getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    ioctl(descriptor, SIOCOUTQ, &unacknowledged);
  }
  if ((size_t)unacknowledged > transfer->job->request.body_size) return LOSS_DEAD;
  /* The connection was still open when the loop last looked, however late we are now. */
  int64_t held_ns = transfer->route->loop->stamps.seen_empty_ns - transfer->progress.attempt_ns;
  if (held_ns > CLOSING_MS * NS_PER_MS + info.tcpi_rtt * NS_PER_US) return LOSS_DROPPED;
  return unacknowledged || info.tcpi_state == TCP_CLOSE ? LOSS_DEAD : LOSS_UNCLEAR;
}

static void check(struct ev_loop *loop, ev_timer *timer, int events) {
  (void)loop, (void)events;
  LossWatch *watch = (LossWatch *)timer;
  Transfer *transfer = watch->transfer;
  Loss loss = loss_judge(transfer, watch->descriptor);
  if (loss == LOSS_DROPPED) {
    transfer_fail(transfer, CAUSE_DROPPED, "");
  } else if (loss == LOSS_DEAD) {
    transfer->route->link->stop(transfer);
    transfer->route->link->start(transfer);
  }
}

void loss_settle(LossWatch *watch, Transfer *transfer, int descriptor) {
  loss_cancel(watch);
  *watch = (LossWatch){.transfer = transfer, .descriptor = descriptor};
  /* A closed socket is always readable, so the reset cannot be waited for. */
  ev_timer_init(&watch->timer, check, 0, 0.001);
  ev_timer_start(transfer->route->loop->ev, &watch->timer);
}

static void try_release(struct ev_loop *loop, ev_timer *timer, int events) {
  (void)events;
  LossWatch *watch = CONTAINER_OF(timer, LossWatch, release);
  Transfer *transfer = watch->transfer;
  if (!transfer->progress.end.status && loss_judge(transfer, watch->descriptor) != LOSS_DROPPED)
    return;
  ev_timer_stop(loop, timer);
  transfers_release_body(transfer->transfers, transfer->job);
}

void loss_release_body(LossWatch *watch, Transfer *transfer, int descriptor) {
  if (!transfer->job->large_body || ev_is_active(&watch->timer)) return;
  watch->transfer = transfer;
  watch->descriptor = descriptor;
  ev_timer_init(&watch->release, try_release, RELEASE_CHECK_S, RELEASE_CHECK_S);
  ev_timer_start(transfer->route->loop->ev, &watch->release);
}

void loss_cancel(LossWatch *watch) {
  if (ev_is_active(&watch->release))
    ev_timer_stop(watch->transfer->route->loop->ev, &watch->release);
  if (!ev_is_active(&watch->timer)) return;
  ev_timer_stop(watch->transfer->route->loop->ev, &watch->timer);
  if (watch->descriptor >= 0) close(watch->descriptor);
}
