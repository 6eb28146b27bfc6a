// Forks, ranks, and ways to end.
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.h"

namespace {

uint64_t from_launcher(const char* open_mpi, const char* torchrun) {
  const char* value = std::getenv(open_mpi) ? std::getenv(open_mpi) : std::getenv(torchrun);
  require(value, "a rank needs a launcher");
  return parse_number(value);
}

// How often any rank has arrived, in a file that all of them map.
std::atomic<uint64_t>& arrivals(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT, 0600);
  require(file >= 0 && ftruncate(file, sizeof(uint64_t)) == 0, "the ranks' file can't be made");
  void* memory = mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require(memory != MAP_FAILED, "the ranks' file can't be mapped");
  return *static_cast<std::atomic<uint64_t>*>(memory);
}

int status_of(pid_t child) {
  int status = 0;
  require(child > 0 && waitpid(child, &status, 0) == child, "a child was lost");
  return status;
}

}  // namespace

void forks(const Options& options) {
  Kernel kernel(gpus()[0], {"parent"}, {4096, 1, 1});
  Queue queue(gpus()[0]);
  for (uint64_t round = options.number("--count", 100); round > 0; round--) {
    for (int i = 0; i < 10; i++) queue.submit(dispatch(kernel));
    const bool killed = round % 2;
    const pid_t child = fork();
    if (child == 0 && killed) raise(SIGKILL);
    if (child == 0) std::exit(0);
    require(status_of(child) == (killed ? SIGKILL : 0), "a child failed");
  }
}

// Rank N's grid is 4096 (N + 1), so a dispatch under the wrong rank shows.
void rank(const Options& options) {
  const uint32_t rank = from_launcher("OMPI_COMM_WORLD_RANK", "RANK");
  const uint64_t ranks = from_launcher("OMPI_COMM_WORLD_SIZE", "WORLD_SIZE"), steps = options.number("--count", 20);
  std::atomic<uint64_t>& arrived = arrivals(options.text("--meeting"));
  const Gpu& gpu = gpus()[rank % gpus().size()];
  Kernel kernel(gpu, {"step"}, {4096 * (rank + 1), 1, 1}, {64, 1, 1}, 1'000'000);
  Queue queue(gpu);
  for (uint64_t step = 1; step <= steps; step++) {
    queue.submit(dispatch(kernel));
    queue.drain();
    for (arrived++; arrived < step * ranks;) usleep(200);
  }
}

void spawn_ranks(const Options& options) {
  Kernel kernel(gpus()[0], {"parent"}, {4096, 1, 1});
  Queue queue(gpus()[0]);
  queue.submit(dispatch(kernel));
  queue.drain();
  // A process counts as being on the GPU for a moment after its last kernel.
  usleep(500'000);

  const uint64_t ranks = options.number("--ranks", 8);
  const std::string meeting = options.text("--meeting"), steps = std::to_string(options.number("--count", 20));
  setenv("WORLD_SIZE", std::to_string(ranks).c_str(), 1);
  std::vector<pid_t> children;
  while (children.size() < ranks) {
    setenv("RANK", std::to_string(children.size()).c_str(), 1);
    children.push_back(fork());
    if (children.back() != 0) continue;
    execl("/proc/self/exe", "hsa", "rank", "--meeting", meeting.c_str(), "--count", steps.c_str(), nullptr);
    std::_Exit(1);
  }
  for (pid_t child : children) require(status_of(child) == 0, "a rank failed");
  queue.submit(dispatch(kernel));
}

// `exit` runs no destructor of a local, so the queue, the code and the runtime are all still there.
void last_moment(const Options& options) {
  Kernel kernel(gpus()[0], {"last"}, {4096, 1, 1});
  Queue queue(gpus()[0]);
  Signal done;
  queue.submit(dispatch(kernel, done.handle));
  done.wait_for_zero();
  std::exit(options.number("--status", 0));
}
