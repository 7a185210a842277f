// Preloaded into a broker, this makes each sync take 20 ms, and hang for as long as the file SYNC_GATE exists.
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int descriptor) {
  const char *gate = getenv("SYNC_GATE");
  do usleep(20000);
  while (access(gate, F_OK) == 0);
  return syscall(call, descriptor);
}

int fsync(int descriptor) { return slowly(SYS_fsync, descriptor); }
int fdatasync(int descriptor) { return slowly(SYS_fdatasync, descriptor); }
