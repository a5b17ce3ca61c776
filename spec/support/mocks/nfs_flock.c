/* Preloaded, this turns flock into a lock on all of a file's bytes, as NFS does. An exclusive lock
   then needs a descriptor that is open for writing. Rust makes the call without the C library, so
   it is caught in the kernel, which hands it back as a signal. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#if defined(__x86_64__)
#define FIRST(context) (context).gregs[REG_RDI]
#define SECOND(context) (context).gregs[REG_RSI]
#define RESULT(context) (context).gregs[REG_RAX]
#else
#define FIRST(context) (context).regs[0]
#define SECOND(context) (context).regs[1]
#define RESULT(context) (context).regs[0]
#endif

static void lock_all_bytes(int signal, siginfo_t *info, void *state) {
  ucontext_t *call = state;
  int saved = errno, operation = SECOND(call->uc_mcontext);
  struct flock bytes = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
  if (operation & LOCK_SH) bytes.l_type = F_RDLCK;
  if (operation & LOCK_EX) bytes.l_type = F_WRLCK;
  int command = operation & LOCK_NB ? F_OFD_SETLK : F_OFD_SETLKW;
  int failed = fcntl(FIRST(call->uc_mcontext), command, &bytes);
  RESULT(call->uc_mcontext) = failed ? -errno : 0;
  errno = saved;
}

__attribute__((constructor)) static void catch_flock(void) {
  struct sigaction action = {.sa_sigaction = lock_all_bytes, .sa_flags = SA_SIGINFO};
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_flock, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
  };
  struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
  if (sigaction(SIGSYS, &action, NULL) != 0) abort();
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) abort();
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) abort();
}
