#include "mock/mock.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/openssl.h"
#include "base/rng.h"
#include "mock/call.h"
#include "mock/listener.h"
#include "mock/routes.h"

enum { EXIT_USAGE = 2 };
#define PARENT_CHECK_S 0.1

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events) {
  (void)watcher, (void)events;
  ev_break(loop, EVBREAK_ALL);
}

/* Polled, because PR_SET_PDEATHSIG follows the thread that started us rather than the process. */
static void on_parent_check(struct ev_loop *loop, ev_timer *watcher, int events) {
  (void)events;
  if (getppid() != *(const pid_t *)watcher->data) ev_break(loop, EVBREAK_ALL);
}

static bool serve(Server *server, struct ev_loop *loop, pid_t parent) {
  ev_signal interrupt, terminate;
  ev_signal_init(&interrupt, on_signal, SIGINT);
  ev_signal_init(&terminate, on_signal, SIGTERM);
  /* Ctrl-C reaches the parent too, which may still want replies while it winds down. */
  if (server->options.exit_with_parent) {
    signal(SIGINT, SIG_IGN);
  } else {
    ev_signal_start(loop, &interrupt);
  }
  ev_signal_start(loop, &terminate);
  ev_timer parent_check;
  ev_timer_init(&parent_check, on_parent_check, PARENT_CHECK_S, PARENT_CHECK_S);
  parent_check.data = &parent;
  if (server->options.exit_with_parent) ev_timer_start(loop, &parent_check);

  server->peers =
      (Peers){.loop = loop, .timers = &server->timers, .on_request = routes_serve, .user = server};
  server->started_ns = clock_now_ns();
  server->token_secret = rng_mix((uint64_t)server->started_ns);
  Listener listener;
  bool listening = listener_open(&listener, &server->options, &server->peers);
  if (listening) {
    ev_run(loop, 0);
    listener_close(&listener);
    peers_close_all(&server->peers);
  }
  ev_timer_stop(loop, &parent_check);
  ev_signal_stop(loop, &interrupt);
  ev_signal_stop(loop, &terminate);
  return listening;
}

static bool run(Server *server, pid_t parent) {
  descriptors_raise();
  prctl(PR_SET_TIMERSLACK, 1);
  signal(SIGPIPE, SIG_IGN);
  struct ev_loop *loop = ev_loop_new(EVFLAG_AUTO);
  if (!loop || !timers_init(&server->timers, loop)) {
    fprintf(stderr, "benchlua mock: cannot start an event loop: %s\n", strerror(errno));
    return false;
  }
  engine_init(&server->engine, &server->options);
  if (server->options.step_ns) batch_init(&server->batch, &server->engine, &server->timers);
  bool served = serve(server, loop, parent);
  engine_free(&server->engine);
  timers_free(&server->timers, loop);
  ev_loop_destroy(loop);
  return served;
}

static bool open_log(Server *server) {
  const char *path = server->options.log_path;
  if (!path) return true;
  server->log = fopen(path, "ae");
  if (!server->log)
    fprintf(stderr, "benchlua mock: cannot write the --log file %s: %s\n", path, strerror(errno));
  return server->log != NULL;
}

int mock_main(int argc, char **argv) {
  pid_t parent = getppid();
  Server server = {0};
  MockOptionsResult result = mock_options_read(&server.options, argc, argv);
  if (result != MOCK_OPTIONS_RUN) return result == MOCK_OPTIONS_HELPED ? 0 : EXIT_USAGE;
  openssl(); /* no reply must wait for it to load */
  server.vocabulary = vocabulary_open(server.options.tokenizer_path);
  bool served = server.vocabulary && open_log(&server) && run(&server, parent);
  if (server.log) fclose(server.log);
  vocabulary_close(server.vocabulary);
  buffer_free(&server.out);
  return served ? 0 : EXIT_USAGE;
}
