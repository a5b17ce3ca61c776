/* Preloaded, this gives the extension's calls the behaviour of macOS, where that differs from
   Linux's. The extension must have the feature simulate-macos, with which it makes every call
   through the C library, as it does there. Ruby's own calls are left alone. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define FROM_EXTENSION is_in_extension(__builtin_return_address(0))

static int is_in_extension(void *address) {
  Dl_info found;
  return dladdr(address, &found) && strstr(found.dli_fname, "sbloomfilter.so");
}

static int fail(int error) {
  errno = error;
  return -1;
}

/* There is no such call. rustix's stand-in sets the file's length, even to a shorter one. */
int fallocate64(int fd, int mode, off64_t offset, off64_t len) { return ftruncate(fd, offset + len); }

int fallocate(int fd, int mode, off_t offset, off_t len) { return fallocate64(fd, mode, offset, len); }

static int is_named_pipe(int fd) {
  struct stat file;
  struct statfs system;
  return !fstat(fd, &file) && S_ISFIFO(file.st_mode) && !fstatfs(fd, &system) && system.f_type != PIPEFS_MAGIC;
}

/* poll does not report the end of a named pipe. */
int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
  struct timespec left = timeout ? *timeout : (struct timespec){0};
  int ready = syscall(SYS_ppoll, fds, count, timeout ? &left : NULL, mask, _NSIG / 8);
  if (ready != 1 || count != 1 || fds->revents != POLLHUP || !FROM_EXTENSION || !is_named_pipe(fds->fd)) return ready;
  fds->revents = 0;
  return syscall(SYS_ppoll, NULL, 0L, timeout ? &left : NULL, mask, _NSIG / 8);
}

/* flock and the locks on bytes are one list, in which flock covers every byte. Each of these two
   takes its own lock, and gives it up if it then finds one of the other sort. */
int flock(int fd, int operation) {
  struct flock bytes = {.l_type = operation & LOCK_EX ? F_WRLCK : F_RDLCK};
  if (syscall(SYS_flock, fd, operation)) return -1;
  if (operation & LOCK_UN || (!syscall(SYS_fcntl, fd, F_OFD_GETLK, &bytes) && bytes.l_type == F_UNLCK)) return 0;
  syscall(SYS_flock, fd, LOCK_UN);
  return fail(EWOULDBLOCK);
}

static int has_exclusive_flock(int fd) {
  char name[32];
  snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
  int other = open(name, O_RDONLY | O_CLOEXEC);
  int is_held = other >= 0 && syscall(SYS_flock, other, LOCK_SH | LOCK_NB);
  if (other >= 0) close(other);
  return is_held;
}

int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  struct flock *bytes = va_arg(rest, struct flock *);
  va_end(rest);
  int result = syscall(SYS_fcntl, fd, command, bytes);
  if (result || command != F_OFD_SETLK || bytes->l_type == F_UNLCK || !has_exclusive_flock(fd)) return result;
  struct flock undo = *bytes;
  undo.l_type = F_UNLCK;
  syscall(SYS_fcntl, fd, command, &undo);
  return fail(EAGAIN);
}
