/* A streaming OpenAI-style server with a set pace, which shares no code with benchlua and keeps its
 * own record of what it did.
 *
 *   referee PORT TTFT_MS ITL_MS PEM    listens on loopback, for plain HTTP and for TLS; PEM holds
 *                                      a certificate and its key
 *   GET /truth    a line for each finished request: its arrival, its first and last token, and how
 *                 long writing the first took (seconds)
 *   GET /gaps     the median and the 99th percentile of the gaps between tokens (milliseconds)
 *
 * Each GET clears what it reports. Arrivals are the kernel's receive times, so a busy referee does
 * not pass its own delay off as the client's. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PEERS = 1 << 16, QUEUE_SIZE = 1 << 18, GAP_MICROS = 1 << 22, BATCH = 64 };

typedef struct {
  SSL *tls;
  char *input;
  size_t size, capacity;
  unsigned generation;
  int tokens, sent;
  bool chat, known; /* known: whether it speaks TLS */
  double arrival, first, last, first_write;
} Peer;

typedef struct {
  double due;
  int descriptor;
  unsigned generation;
} Turn;

/* All turns of a queue wait equally long, so each queue is in order without any sorting. */
typedef struct {
  Turn turns[QUEUE_SIZE];
  size_t head, tail;
  double delay;
} Queue;

static Peer peers[MAX_PEERS];
static SSL_CTX *tls_context;
static Queue first_tokens, later_tokens;
static unsigned gap_counts[GAP_MICROS];
static FILE *truth;
static char *truth_text;
static size_t truth_size;

static double seconds(struct timespec time) {
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The wall clock, as the kernel's stamps are; from the first call, to keep a double's digits. */
static double since_start(struct timespec time) {
  static time_t start;
  if (!start) start = time.tv_sec;
  time.tv_sec -= start;
  return seconds(time);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return since_start(time);
}

static void enqueue(Queue *queue, int descriptor, double from) {
  queue->turns[queue->tail++ % QUEUE_SIZE] =
      (Turn){from + queue->delay, descriptor, peers[descriptor].generation};
}

static double next_due(const Queue *queue) {
  return queue->head == queue->tail ? 1e18 : queue->turns[queue->head % QUEUE_SIZE].due;
}

static void send_all(int descriptor, const char *bytes, size_t size) {
  if (peers[descriptor].tls) {
    SSL_write(peers[descriptor].tls, bytes, (int)size);
    return;
  }
  for (ssize_t sent; size && (sent = send(descriptor, bytes, size, MSG_NOSIGNAL)) > 0;
       size -= sent) {
    bytes += sent;
  }
}

static void respond(int descriptor, int status, const char *body) {
  char head[128];
  const char *format =
      "HTTP/1.1 %d -\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n";
  send_all(descriptor, head, snprintf(head, sizeof head, format, status, strlen(body)));
  send_all(descriptor, body, strlen(body));
}

static char *put_chunk(char *out, const char *format, const char *first, const char *second) {
  char event[512];
  int size = snprintf(event, sizeof event, format, first, second);
  return out + snprintf(out, sizeof event + 16, "%x\r\n%s\r\n", size, event);
}

#define EVENT_START(object)                                                                        \
  "data: {\"id\":\"cmpl-0b7c41d6a2e94f58b3c07d19e6a45f82\",\"object\":\"" object                   \
  "\",\"created\":1790000000,\"model\":\"m\",\"choices\":["

static void send_token(Turn turn) {
  static const char *const WORDS[] = {" red", " green", " blue", " and", " white"};
  static const char CHAT[] =
      EVENT_START("chat.completion.chunk") "{\"index\":0,\"delta\":{\"content\":\"%s\"},"
                                           "\"logprobs\":null,\"finish_reason\":%s}]}\n\n";
  static const char TEXT[] =
      EVENT_START("text_completion") "{\"index\":0,\"text\":\"%s\",\"logprobs\":null,\"finish_"
                                     "reason\":%s,\"stop_reason\":null}],\"usage\":null}\n\n";
  static const char USAGE[] =
      EVENT_START("text_completion") "],\"usage\":{\"prompt_tokens\":32,\"completion_tokens\":%s,"
                                     "\"total_tokens\":%s}}\n\n";
  Peer *peer = &peers[turn.descriptor];
  char bytes[2048], *end = bytes;
  bool first = peer->sent++ == 0, last = peer->sent == peer->tokens;
  if (first) {
    end = stpcpy(end, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                      "Transfer-Encoding: chunked\r\n\r\n");
  }
  end =
      put_chunk(end, peer->chat ? CHAT : TEXT, WORDS[peer->sent % 5], last ? "\"length\"" : "null");
  if (last) {
    char output[16], total[16];
    snprintf(output, sizeof output, "%d", peer->tokens);
    snprintf(total, sizeof total, "%d", peer->tokens + 32);
    end = stpcpy(put_chunk(end, USAGE, output, total), "e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n");
  }
  double time = now();
  send_all(turn.descriptor, bytes, end - bytes);
  if (first) {
    peer->first = time;
    peer->first_write = now() - time;
  } else {
    size_t micros = (size_t)((time - peer->last) * 1e6);
    gap_counts[micros < GAP_MICROS ? micros : GAP_MICROS - 1]++;
  }
  peer->last = time;
  if (last) {
    fprintf(truth, "%.7f %.7f %.7f %.7f\n", peer->arrival, peer->first, time, peer->first_write);
  } else {
    enqueue(&later_tokens, turn.descriptor, turn.due);
  }
}

static double gap_percentile_ms(double share) {
  double total = 0, below = 0;
  for (int micros = 0; micros < GAP_MICROS; micros++) total += gap_counts[micros];
  for (int micros = 0; micros < GAP_MICROS; micros++) {
    below += gap_counts[micros];
    if (below >= share * total) return (micros + 0.5) / 1000;
  }
  return 0;
}

static int asked_tokens(const char *body) {
  const char *field = strstr(body, "\"max_completion_tokens\"");
  if (!field) field = strstr(body, "\"max_tokens\"");
  const char *colon = field ? strchr(field, ':') : NULL;
  long tokens = colon ? strtol(colon + 1, NULL, 10) : 0;
  return tokens > 0 ? (int)tokens : 16;
}

static bool starts(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

static void serve(int descriptor, const char *body) {
  Peer *peer = &peers[descriptor];
  peer->chat = starts(peer->input, "POST /v1/chat/completions");
  if (peer->chat || starts(peer->input, "POST /v1/completions")) {
    peer->tokens = asked_tokens(body);
    peer->sent = 0;
    enqueue(&first_tokens, descriptor, now());
  } else if (starts(peer->input, "GET /truth")) {
    fclose(truth);
    respond(descriptor, 200, truth_text);
    free(truth_text);
    truth = open_memstream(&truth_text, &truth_size);
  } else if (starts(peer->input, "GET /gaps")) {
    char text[64];
    snprintf(text, sizeof text, "%.4f %.4f\n", gap_percentile_ms(0.5), gap_percentile_ms(0.99));
    memset(gap_counts, 0, sizeof gap_counts);
    respond(descriptor, 200, text);
  } else if (starts(peer->input, "GET /v1/models") || starts(peer->input, "GET /health")) {
    respond(descriptor, 200,
            "{\"object\":\"list\",\"data\":[{\"id\":\"m\",\"object\":\"model\"}]}");
  } else {
    respond(descriptor, 404, "{\"detail\":\"no such route\"}");
  }
}

static void detect_tls(Peer *peer, int descriptor, char first_byte) {
  enum { HANDSHAKE_RECORD = 22 };
  peer->known = true;
  if (first_byte != HANDSHAKE_RECORD) return;
  peer->tls = SSL_new(tls_context);
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  SSL_set_fd(peer->tls, descriptor);
  SSL_set_accept_state(peer->tls);
}

static void receive(int descriptor) {
  Peer *peer = &peers[descriptor];
  if (peer->capacity < peer->size + 8192) {
    peer->capacity = 2 * peer->size + 8192;
    char *larger = realloc(peer->input, peer->capacity);
    if (!larger) abort();
    peer->input = larger;
  }
  alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
  struct iovec room = {peer->input + peer->size, peer->capacity - peer->size - 1};
  struct msghdr message = {
      .msg_iov = &room, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  bool peeks = peer->tls || !peer->known; /* for the stamp, and the first byte */
  ssize_t got = recvmsg(descriptor, &message, peeks ? MSG_PEEK : 0);
  if (got > 0 && !peer->known) {
    detect_tls(peer, descriptor, peer->input[0]);
    return;
  }
  if (got > 0 && peer->tls) {
    got = SSL_read(peer->tls, room.iov_base, (int)room.iov_len);
    if (SSL_get_error(peer->tls, (int)got) == SSL_ERROR_WANT_READ) return;
  }
  if (got <= 0) {
    SSL_free(peer->tls);
    peer->tls = NULL;
    peer->known = false;
    peer->generation++;
    peer->size = 0;
    close(descriptor);
    return;
  }
  const struct cmsghdr *stamp = CMSG_FIRSTHDR(&message);
  if (!peer->size)
    peer->arrival = stamp ? since_start(*(const struct timespec *)CMSG_DATA(stamp)) : now();
  peer->size += got;
  peer->input[peer->size] = '\0';
  char *blank = strstr(peer->input, "\r\n\r\n");
  if (!blank) return;
  *blank = '\0';
  const char *length = strcasestr(peer->input, "\ncontent-length:");
  *blank = '\r';
  long body_size = length ? strtol(strchr(length, ':') + 1, NULL, 10) : 0;
  if (peer->input + peer->size - (blank + 4) < body_size) return;
  peer->size = 0;
  serve(descriptor, blank + 4);
}

static void watch(int poll, int descriptor) {
  epoll_ctl(poll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){EPOLLIN, {.fd = descriptor}});
}

static int listen_on(int port) {
  int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), on = 1;
  /* Accepted sockets inherit these. */
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  bool failed =
      bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, MAX_PEERS);
  return failed ? -1 : listener;
}

static void send_due_tokens(Queue *queue) {
  for (int i = 0; i < BATCH && next_due(queue) <= now(); i++) {
    Turn turn = queue->turns[queue->head++ % QUEUE_SIZE];
    if (turn.generation == peers[turn.descriptor].generation) send_token(turn);
  }
}

int main(int argc, char **argv) {
  if (argc != 5) {
    fputs("usage: referee PORT TTFT_MS ITL_MS PEM\n", stderr);
    return 2;
  }
  signal(SIGPIPE, SIG_IGN);
  tls_context = SSL_CTX_new(TLS_server_method());
  SSL_CTX_use_certificate_chain_file(tls_context, argv[4]);
  SSL_CTX_use_PrivateKey_file(tls_context, argv[4], SSL_FILETYPE_PEM);
  first_tokens.delay = strtod(argv[2], NULL) / 1000;
  later_tokens.delay = strtod(argv[3], NULL) / 1000;
  truth = open_memstream(&truth_text, &truth_size);
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max < MAX_PEERS ? limit.rlim_max : MAX_PEERS;
  setrlimit(RLIMIT_NOFILE, &limit);
  prctl(PR_SET_TIMERSLACK, 1);
  int listener = listen_on((int)strtol(argv[1], NULL, 10)), poll = epoll_create1(0);
  if (listener < 0) {
    perror("referee");
    return 1;
  }
  watch(poll, listener);
  for (;;) {
    double first = next_due(&first_tokens), later = next_due(&later_tokens);
    double wait = (first < later ? first : later) - now();
    struct timespec timeout = {.tv_nsec = wait < 0     ? 0
                                          : wait < 0.5 ? (long)(wait * 1e9)
                                                       : 500000000};
    struct epoll_event ready[BATCH];
    for (int count = epoll_pwait2(poll, ready, BATCH, &timeout, NULL); count-- > 0;) {
      if (ready[count].data.fd != listener) {
        receive(ready[count].data.fd);
        continue;
      }
      for (int i = 0, peer; i < BATCH && (peer = accept(listener, NULL, NULL)) >= 0; i++)
        watch(poll, peer);
    }
    send_due_tokens(&first_tokens);
    send_due_tokens(&later_tokens);
  }
}
