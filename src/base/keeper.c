#include "base/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum { EXIT_NOT_STARTED = 127, GRACE_MS = 3000, GIVE_UP_MS = 60000, POLL_MS = 10 };

typedef struct {
  pid_t id;
  int code; /* -1 while it runs */
} Server;

/* The server must not hold benchlua's locks, sockets or terminal. */
static void close_inherited(void) {
  DIR *folder = opendir("/proc/self/fd");
  for (struct dirent *entry; folder && (entry = readdir(folder));) {
    int descriptor = (int)strtol(entry->d_name, NULL, 10);
    if (descriptor > STDERR_FILENO && descriptor != dirfd(folder)) close(descriptor);
  }
  if (folder) closedir(folder);
}

static bool follow_orders(void) {
  FILE *orders = fdopen(dup(STDERR_FILENO), "r");
  char *order = NULL;
  size_t size = 0;
  if (!orders) return false;
  int log = getdelim(&order, &size, 0, orders) > 0 ? open(order, O_WRONLY | O_APPEND) : -1;
  /* The log may hold keys. benchlua has it open, and keeps a masked copy. */
  if (log >= 0) unlink(order);
  while (getdelim(&order, &size, 0, orders) > 0) {
    char *value = strchr(order, '=');
    if (!value) continue;
    *value = 0;
    setenv(order, value + 1, 1);
  }
  free(order);
  fclose(orders);
  bool done = log >= 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
              freopen("/dev/null", "r", stdin);
  close_inherited();
  return done;
}

static void become_server(char **argv) {
  sigset_t none;
  sigemptyset(&none);
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  sigprocmask(SIG_SETMASK, &none, NULL);
  execvp(argv[0], argv);
  dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], strerror(errno));
  _exit(EXIT_NOT_STARTED);
}

/* Returns whether any child is left. */
static bool reap(Server *server) {
  int status = 0;
  pid_t id;
  while ((id = waitpid(-1, &status, WNOHANG)) > 0) {
    if (id == server->id)
      server->code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return id == 0;
}

/* A process that has left the server's group becomes our child once its own parent is gone. */
static void signal_all(const Server *server, int number) {
  FILE *children = fopen("/proc/thread-self/children", "r");
  char *word = NULL;
  size_t size = 0;
  kill(-server->id, number);
  while (children && getdelim(&word, &size, ' ', children) > 0) {
    pid_t child = (pid_t)strtol(word, NULL, 10);
    if (child > 0 && getpgid(child) != server->id) kill(child, number);
  }
  free(word);
  if (children) fclose(children);
}

static void end_all(Server *server) {
  int64_t start_ns = clock_now_ns();
  signal_all(server, SIGTERM);
  for (int64_t waited_ms = 0; reap(server) && waited_ms < GIVE_UP_MS;) {
    if (waited_ms >= GRACE_MS) signal_all(server, SIGKILL);
    usleep(POLL_MS * 1000);
    waited_ms = (clock_now_ns() - start_ns) / NS_PER_MS;
  }
}

int keeper_main(char **argv) {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGTERM);
  sigaddset(&awaited, SIGINT);
  sigaddset(&awaited, SIGHUP);
  sigaddset(&awaited, SIGCHLD);
  sigprocmask(SIG_SETMASK, &awaited, NULL);
  signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, "server-keeper");
  Server server = {.id = follow_orders() ? fork() : -1, .code = -1};
  if (server.id < 0) return EXIT_NOT_STARTED;
  if (server.id == 0) become_server(argv);
  /* A script that starts the server in the background and exits with 0 has not failed. */
  while (reap(&server) && server.code <= 0) {
    int number = sigwaitinfo(&awaited, NULL);
    if (number > 0 && number != SIGCHLD) break;
  }
  end_all(&server);
  return server.code;
}
