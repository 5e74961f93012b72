/* Stands in for libamdhip64 in the program, and sends each call to the simulator.
 *
 * Every export is the same stub, which passes on the words that may hold its arguments in the x86-64 System V
 * convention. The simulator reads and writes the program's memory through the /proc/self/mem that it is given.
 * `exports.h` is generated: it defines NUMBER_name for every call, and has an EXPORT(name) for the plain ones.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef uint64_t word;
enum { ARGUMENT_WORDS = 16, PRINT_BYTES = 4096, MOST_NESTED_LAUNCHES = 16 };
enum action { RETURN, PRINT_OUT, PRINT_ERROR, START_CALLBACKS };
struct request { word number, site, arguments[ARGUMENT_WORDS]; };
struct reply { word action, value; char text[PRINT_BYTES]; };
struct hello { word major, runtime, is_fork, environment; };
struct welcome { word runtime, heap_address, heap_bytes; };
struct configuration { word grid_xy, grid_z, block_xy, block_z, lds_bytes, stream, site; };

extern const int hip_major; /* of the soname that this copy was linked under */

static pthread_mutex_t connecting = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t closes_connection;
static char socket_path[sizeof(((struct sockaddr_un*)0)->sun_path)];
static word runtime, is_fork;
static __thread int connection = -1;
static __thread struct configuration configurations[MOST_NESTED_LAUNCHES];
static __thread unsigned configured;
static __thread word launch_site;

static void give_up(const char* what) {
  fprintf(stderr, "wavesim: the HIP runtime cannot %s: %s\n", what, strerror(errno));
  fflush(NULL);
  _exit(2);
}

static void disconnect(void* unused) {
  if (connection >= 0) close(connection);
  connection = -1;
}

static void after_fork(void) {
  disconnect(NULL);
  pthread_mutex_init(&connecting, NULL);
  is_fork = 1;
}

static void start(void) {
  const char* path = getenv("WAVESIM_HIP_SOCKET");
  snprintf(socket_path, sizeof socket_path, "%s", path ? path : "");
  pthread_key_create(&closes_connection, disconnect);
  pthread_atfork(NULL, NULL, after_fork);
}

/* A library that was built for another ROCm's soname may call in before the constructor has run. */
__attribute__((constructor)) static void start_once(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
}

/* Each thread has a connection of its own. The first brings the heap, which lies at one address on both sides. */
static void greet(void) {
  struct sockaddr_un address = {AF_UNIX};
  memcpy(address.sun_path, socket_path, sizeof socket_path);
  connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr*)&address, sizeof address)))
    give_up("reach the simulator; run the program under `wavesim exec`");
  pthread_setspecific(closes_connection, &connection);

  int own[] = {open("/proc/self/mem", O_RDWR | O_CLOEXEC), open("/proc/self/maps", O_RDONLY | O_CLOEXEC)}, heap;
  if (own[0] < 0 || own[1] < 0) give_up("open /proc/self/mem");
  struct hello hello = {hip_major, runtime, is_fork, (word)&environ};
  struct welcome welcome;
  struct iovec data = {&hello, sizeof hello};
  union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof own)]; } files = {
      {.cmsg_len = CMSG_LEN(sizeof own), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &files, .msg_controllen = sizeof files};
  memcpy(CMSG_DATA(&files.header), own, sizeof own);
  if (TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL)) < 0) give_up("reach the simulator");
  data = (struct iovec){&welcome, sizeof welcome};
  if (TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC)) <= 0) give_up("reach the simulator");
  memcpy(&heap, CMSG_DATA(&files.header), sizeof heap);
  void* wanted = (void*)welcome.heap_address;
  int flags = MAP_SHARED | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  if (!runtime) {
    /* It is there already if the process has loaded the runtime of another ROCm too. */
    if (mmap(wanted, welcome.heap_bytes, PROT_READ | PROT_WRITE, flags, heap, 0) != wanted && errno != EEXIST)
      give_up("map the GPU's memory");
    madvise(wanted, welcome.heap_bytes, MADV_DONTDUMP);
  }
  runtime = welcome.runtime, is_fork = 0;
  close(heap), close(own[0]), close(own[1]);
}

static void* run_callbacks(void*);

static word forward(struct request* request) {
  int programs_errno = errno;
  if (connection < 0) {
    start_once();
    pthread_mutex_lock(&connecting);
    greet();
    pthread_mutex_unlock(&connecting);
  }
  struct reply reply;
  if (TEMP_FAILURE_RETRY(send(connection, request, sizeof *request, MSG_NOSIGNAL)) < 0) give_up("reach the simulator");
  for (;;) {
    if (TEMP_FAILURE_RETRY(recv(connection, &reply, sizeof reply, 0)) <= 0) {
      errno = ECONNRESET;
      give_up("reach the simulator");
    }
    if (reply.action == RETURN) break;
    if (reply.action == START_CALLBACKS) {
      pthread_t thread;
      if ((errno = pthread_create(&thread, NULL, run_callbacks, NULL))) give_up("start a thread for callbacks");
      pthread_detach(thread);
    } else { /* Through the program's own streams, so that a kernel's lines come in order with the host's. */
      FILE* stream = reply.action == PRINT_OUT ? stdout : stderr;
      fwrite(reply.text, 1, reply.value, stream);
      fflush(stream);
    }
  }
  errno = programs_errno;
  return reply.value;
}

static word take_site(void* caller) {
  word site = launch_site ? launch_site : (word)caller;
  launch_site = 0;
  return site;
}

#define EXPORT(name) \
  word name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, \
            word m, word n, word o, word p) { \
    word site = take_site(__builtin_return_address(0)); \
    return forward(&(struct request){NUMBER_##name, site, {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p}}); \
  }
#include "exports.h"

static void* run_callbacks(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  for (;;) {
    struct { void (*function)(word, word, word); word arguments[3]; } next;
    if (forward(&(struct request){NUMBER_nextCallback, 0, {(word)&next}})) return NULL;
    next.function(next.arguments[0], next.arguments[1], next.arguments[2]);
  }
}

__attribute__((destructor)) static void finish(void) {
  if (runtime && !is_fork) forward(&(struct request){NUMBER_finishWork});
}

/* `kernel<<<...>>>` pushes its configuration, and the kernel's stub pops it. A dim3 comes as two words. */
int __hipPushCallConfiguration(word grid_xy, word grid_z, word block_xy, word block_z, word lds_bytes, word stream) {
  word site = (word)__builtin_return_address(0);
  configurations[configured++ % MOST_NESTED_LAUNCHES] =
      (struct configuration){grid_xy, grid_z, block_xy, block_z, lds_bytes, stream, site};
  return 0;
}

int __hipPopCallConfiguration(void* grid, void* block, word* lds_bytes, word* stream) {
  const struct configuration* last = &configurations[--configured % MOST_NESTED_LAUNCHES];
  memcpy(grid, &last->grid_xy, 12);
  memcpy(block, &last->block_xy, 12);
  *lds_bytes = last->lds_bytes, *stream = last->stream, launch_site = last->site;
  return 0;
}

int hipMemPoolExportToShareableHandle(int* file, word pool, word type, word flags) {
  enum { INVALID_VALUE = 1 };
  word site = (word)__builtin_return_address(0);
  int error = forward(&(struct request){NUMBER_hipMemPoolExportToShareableHandle, site, {(word)file, pool, type, flags}});
  if (!error && (*file = memfd_create("hip-pool", 0)) < 0) return INVALID_VALUE;
  return error;
}

int hipGetProcAddress(const char* name, void** function, int version, word flags, int* status) {
  enum { INVALID_VALUE = 1, SYMBOL_NOT_FOUND = 1 };
  if (!name || !*name || !function) return INVALID_VALUE;
  int has_revisions = !strcmp(name, "hipGetDeviceProperties") || !strcmp(name, "hipChooseDevice");
  char symbol[256];
  snprintf(symbol, sizeof symbol, "%s%s", name, has_revisions && version >= 600 ? "R0600" : "");
  Dl_info own;
  dladdr(&runtime, &own);
  *function = strstr(name, "hip") ? dlsym(dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD), symbol) : NULL;
  if (status) *status = *function ? 0 : SYMBOL_NOT_FOUND;
  return *function ? 0 : INVALID_VALUE;
}
