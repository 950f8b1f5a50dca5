#include "base/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"

enum { EXIT_INTERRUPTED = 130, PATIENCE_S = 5 };

/* A terminal signals the whole group, and a parent may pass the same signal on. */
static const int64_t SAME_INTERRUPT_NS = 300 * NS_PER_MS;

static atomic_int interrupts, deferrals;
static atomic_bool noticed;
static _Atomic int64_t first_ns;

static void stop_now(void) {
  static const char message[] =
      "\nbenchlua: stopped at once; `benchlua report DIR` reads what was written\n";
  if (deferrals) (void)!write(STDERR_FILENO, message, sizeof message - 1);
  _exit(EXIT_INTERRUPTED);
}

static void on_interrupt(int number) {
  if (!deferrals) stop_now();
  if (atomic_fetch_add(&interrupts, 1) == 0) {
    first_ns = clock_now_ns();
    alarm(PATIENCE_S);
  } else if (number != SIGHUP && clock_now_ns() - first_ns > SAME_INTERRUPT_NS) {
    /* A hangup is never impatience: the shell and the kernel each send one. */
    stop_now();
  }
}

static void on_alarm(int number) {
  (void)number;
  if (!noticed) stop_now();
}

void signals_ignore_broken_pipes(void) {
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
}

void signals_install(void) {
  struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  /* `nohup` asks for the run to go on. */
  if (signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, NULL);
  action.sa_handler = on_alarm;
  sigaction(SIGALRM, &action, NULL);
  signals_ignore_broken_pipes();
}

int bl_interrupted(void) {
  int count = interrupts;
  if (count) noticed = true;
  return count;
}

void bl_defer_interrupts(bool defer) {
  deferrals += defer ? 1 : -1;
}
