/* Preloaded, this answers as FUSE does for a file system with no hard links. */
#include <errno.h>

int linkat(void) {
  errno = ENOSYS;
  return -1;
}
