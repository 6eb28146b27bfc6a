// What an app can do with its queues, and expects to stay as it was under a tool.
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "scenarios.h"

void queue_settings(const Options&) {
  const Gpu& gpu = gpus()[0];
  Kernel kernel(gpu, {"probe"}, {64, 1, 1});
  auto run_on = [&](Queue& queue) {
    queue.submit(dispatch(kernel));
    queue.drain();
    return std::pair(kernel.report->priority, kernel.report->compute_units);
  };
  Queue plain(gpu), changed(gpu);
  const uint32_t sixteen_units = 0xffff;
  CHECK(hsa_amd_queue_set_priority(changed.handle, HSA_AMD_QUEUE_PRIORITY_HIGH));
  CHECK(hsa_amd_queue_cu_set_mask(changed.handle, 32, &sixteen_units));
  const uint32_t normal_priority = run_on(plain).first;
  const auto [priority, compute_units] = run_on(changed);
  require(priority > normal_priority, "the queue lost its priority");
  require(compute_units == 16, "the queue lost its compute unit mask");
}

void wrapping_batch(const Options& options) {
  Kernel kernel(gpus()[0], {"batched"}, {4096, 1, 1});
  Queue queue(gpus()[0], options.number("--ring", 64));
  std::vector<Packet> batch(options.number("--batch", 50));
  for (uint64_t round = options.number("--count", 20); round > 0; round--) {
    for (Packet& packet : batch) packet = dispatch(kernel);
    queue.submit(batch.data(), batch.size());
  }
}

void own_signal(const Options& options) {
  const Gpu& gpu = gpus()[0];
  Kernel kernel(gpu, {"timed"}, {4096, 1, 1}, {64, 1, 1}, options.number("--nanoseconds", 250'000));
  Signal done;
  Queue queue(gpu);
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue.handle, 1));
  queue.submit(dispatch(kernel, done.handle));
  done.wait_for_zero();

  // The simulated system clock counts nanoseconds.
  hsa_amd_profiling_dispatch_time_t time;
  CHECK(hsa_amd_profiling_get_dispatch_time(gpu.agent, done.handle, &time));
  printed.number("kernel_ns", time.end - time.start);
  if (time.start != kernel.report->start || time.end != kernel.report->end) {
    fail("the signal gives " + std::to_string(time.end - time.start) + " ns from " + std::to_string(time.start) +
         " for a kernel of " + std::to_string(kernel.report->end - kernel.report->start) + " ns from " +
         std::to_string(kernel.report->start));
  }
}

void cooperative(const Options& options) {
  Kernel kernel(gpus()[0], {"cooperative"}, {4096, 1, 1});
  for (uint64_t round = options.number("--count", 5); round > 0; round--) {
    Queue queue(gpus()[0], 1024, HSA_QUEUE_TYPE_COOPERATIVE);
    queue.submit(dispatch(kernel));
  }
}

void forks(const Options& options) {
  Kernel kernel(gpus()[0], {"parent"}, {4096, 1, 1});
  Queue queue(gpus()[0]);
  for (uint64_t round = options.number("--count", 100); round > 0; round--) {
    for (int i = 0; i < 10; i++) queue.submit(dispatch(kernel));
    const pid_t child = fork();
    if (child == 0) std::exit(0);
    int status = -1;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a child failed");
  }
}

void copies(const Options&) {
  const Gpu& gpu = gpus()[0];
  hsa_amd_memory_pool_t pool;
  auto take_first = [](hsa_amd_memory_pool_t first, void* out) {
    *static_cast<hsa_amd_memory_pool_t*>(out) = first;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(gpu.agent, take_first, &pool);
  const size_t kWords = 1 << 18, kBytes = 4 * kWords;
  char* device;
  CHECK(hsa_amd_memory_pool_allocate(pool, 3 * kBytes, 0, reinterpret_cast<void**>(&device)));

  // Copies within the GPU use the runtime's kernels, one of which is for misaligned addresses.
  CHECK(hsa_amd_memory_fill(device, 0x04030201, kWords));
  CHECK(hsa_memory_copy(device + kBytes, device, kBytes));
  CHECK(hsa_memory_copy(device + 2 * kBytes, device + kBytes + 1, kBytes - 1));
  std::vector<char> host(kBytes - 1);
  CHECK(hsa_memory_copy(host.data(), device + 2 * kBytes, host.size()));
  for (size_t i = 0; i < host.size(); i++) require(host[i] == char((i + 1) % 4 + 1), "the copies changed the data");
  CHECK(hsa_amd_memory_pool_free(device));
  printed.number("copied_bytes", host.size());
}
