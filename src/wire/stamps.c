#include "wire/stamps.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/clock.h"

/* Asking the kernel for its segment count costs a system call, so below this the whole span is
 * reported as the error instead. */
static const int64_t WORTH_ASKING_NS = 100 * NS_PER_US;
/* A read of one frame and nothing else is taken as one segment, unless the loop was away for longer
 * than this. */
static const int64_t ALWAYS_ASK_NS = 5 * NS_PER_MS;
static const int64_t CLOCK_STEP_NS = 50 * NS_PER_US, CLOCK_READ_NS = 10 * NS_PER_US;

typedef struct {
  BlEvent *event;
  int64_t sent_ns;
} NotedFrame;

int64_t stamps_sync_clocks(Stamps *stamps) {
  int64_t before_ns, wall_ns, after_ns;
  int tries = 0;
  do {
    before_ns = clock_now_ns();
    wall_ns = clock_read_ns(CLOCK_REALTIME);
    after_ns = clock_now_ns();
  } while (after_ns - before_ns > CLOCK_READ_NS && ++tries < 4);
  int64_t offset_ns = before_ns + (after_ns - before_ns) / 2 - wall_ns;
  if (llabs(offset_ns - stamps->wall_to_monotonic_ns) > CLOCK_STEP_NS) {
    stamps->wall_stepped_ns = after_ns;
  }
  stamps->wall_to_monotonic_ns = offset_ns;
  return after_ns;
}

static int64_t empty_ns(const Stamps *stamps, const SocketStamps *socket) {
  return socket && socket->unread_since_ns ? socket->unread_since_ns : stamps->seen_empty_ns;
}

static void take_stamp(Stamps *stamps, SocketStamps *socket, int descriptor,
                       const struct cmsghdr *header) {
  if (!header || header->cmsg_type != SCM_TIMESTAMPNS) return;
  /* Bytes from before a step of the wall clock carry the old clock's time. */
  if (stamps->wall_stepped_ns >= empty_ns(stamps, socket)) return;
  struct timespec wall;
  memcpy(&wall, CMSG_DATA(header), sizeof wall);
  int64_t wall_ns = clock_timespec_ns(wall);
  int64_t stamp_ns = wall_ns + stamps->wall_to_monotonic_ns;
  if (stamp_ns > clock_now_ns()) return;
  if (wall_ns != socket->last_stamp_ns) socket->stamps_seen++;
  socket->last_stamp_ns = wall_ns;
  stamps->socket = socket;
  stamps->descriptor = descriptor;
  stamps->stamp_ns = stamp_ns;
}

static ssize_t receive(Stamps *stamps, SocketStamps *socket, int descriptor, struct iovec room,
                       int flags) {
  alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
  struct msghdr message = {
      .msg_iov = &room, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  ssize_t size = recvmsg(descriptor, &message, flags | MSG_DONTWAIT);
  if (size > 0) take_stamp(stamps, socket, descriptor, CMSG_FIRSTHDR(&message));
  return size;
}

void stamps_peek(Stamps *stamps, SocketStamps *socket, int descriptor) {
  char byte;
  receive(stamps, socket, descriptor, (struct iovec){&byte, 1}, MSG_PEEK);
}

ssize_t stamps_read(Stamps *stamps, SocketStamps *socket, int descriptor, void *bytes,
                    size_t size) {
  return receive(stamps, socket, descriptor, (struct iovec){bytes, size}, 0);
}

int64_t stamps_arrival(Stamps *stamps, int64_t sent_ns) {
  /* On a shared connection, the first byte may be older than this request. */
  if (stamps->socket && stamps->stamp_ns < sent_ns) stamps->socket = NULL;
  return stamps->socket ? stamps->stamp_ns : clock_now_ns();
}

void stamps_note_frame(Stamps *stamps, BlEvent *frame, int64_t sent_ns) {
  stamps->pieces++;
  buffer_append(&stamps->frames, &(NotedFrame){frame, sent_ns}, sizeof(NotedFrame));
}

void stamps_note_other_bytes(Stamps *stamps) {
  stamps->pieces++;
}

/* Whether each read since the last question took a segment of its own. */
static bool segments_came_singly(SocketStamps *socket, int descriptor) {
  struct tcp_info info = {0};
  socklen_t size = offsetof(struct tcp_info, tcpi_data_segs_out);
  if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size)) return false;
  uint32_t arrived = info.tcpi_data_segs_in - socket->segments, seen = socket->stamps_seen;
  socket->segments = info.tcpi_data_segs_in;
  socket->stamps_seen = 0;
  return info.tcpi_data_segs_in && arrived <= seen;
}

static bool stamp_is_exact(Stamps *stamps, int64_t since_ns, int64_t now_ns) {
  SocketStamps *socket = stamps->socket;
  if (!socket) return false;
  int64_t span_ns = now_ns - since_ns;
  if (!socket->unread_since_ns) {
    bool lone = stamps->pieces <= 1 && !socket->by_record;
    if (lone && span_ns < ALWAYS_ASK_NS) return true;
    if (span_ns < WORTH_ASKING_NS) return false;
    if (segments_came_singly(socket, stamps->descriptor)) {
      if (stamps->frames.size) stamps->single_ns = stamps->stamp_ns;
      return true;
    }
  }
  /* What is left unread is as uncertain as this read was. Anything that has come since is not. */
  int unread = 0;
  ioctl(stamps->descriptor, FIONREAD, &unread);
  bool continues = unread > 0 && span_ns >= ALWAYS_ASK_NS;
  socket->unread_since_ns = continues ? since_ns : 0;
  return false;
}

void stamps_settle(Stamps *stamps) {
  size_t count = stamps->frames.size / sizeof(NotedFrame);
  if (count || stamps->socket) {
    int64_t now_ns = clock_now_ns(), since_ns = empty_ns(stamps, stamps->socket);
    if (stamps->socket && stamps->stamp_ns < since_ns) since_ns = stamps->stamp_ns;
    const NotedFrame *frames = (const NotedFrame *)stamps->frames.data;
    if (!stamp_is_exact(stamps, since_ns, now_ns)) {
      if (count && now_ns - since_ns >= WORTH_ASKING_NS) stamps->merged_ns = now_ns;
      for (size_t i = 0; i < count; i++) {
        int64_t earliest_ns = frames[i].sent_ns > since_ns ? frames[i].sent_ns : since_ns;
        double stamp_s = frames[i].event->time_s;
        double early_s = stamp_s - (double)earliest_ns / 1e9,
               late_s = (double)now_ns / 1e9 - stamp_s;
        frames[i].event->error_s = early_s > late_s ? early_s : late_s;
      }
    }
  }
  stamps->socket = NULL;
  stamps->pieces = 0;
  stamps->frames.size = 0;
}
