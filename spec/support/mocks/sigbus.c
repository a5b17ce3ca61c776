/* A Ruby extension that sets what SIGBUS does, as the variable PREVIOUS says. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void say_so(int signal) {
  if (write(STDOUT_FILENO, "handled ", 8) < 0) abort();
}

void Init_sigbus(void) {
  const char *name = getenv("PREVIOUS");
  struct sigaction action = {.sa_handler = say_so};
  if (strcmp(name, "plain")) action.sa_handler = strcmp(name, "ignore") ? SIG_DFL : SIG_IGN;
  sigaction(SIGBUS, &action, NULL);
}
