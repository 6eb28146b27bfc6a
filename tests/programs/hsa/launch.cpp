// Plain launches, in every arrangement of GPUs, queues, threads and signals.
#include <algorithm>
#include <deque>
#include <random>
#include <thread>

#include "scenarios.h"

namespace {

Size parse_size(const std::string& text) {
  Size size = {1, 1, 1};
  const auto parts = split(text, 'x');
  require(parts.size() <= size.size(), "a size has at most three parts");
  for (size_t axis = 0; axis < parts.size(); axis++) size[axis] = parse_number(parts[axis]);
  return size;
}

// One GPU's share of the work. The queues go first at the end, and wait for the kernels.
struct Lane {
  std::vector<std::unique_ptr<Kernel>> kernels;
  std::deque<Queue> queues;
};

void launch_from_thread(Lane& lane, size_t turn, const Options& options) {
  // A signal is used again once its kernel has finished.
  std::deque<Signal> signals;
  const size_t in_flight = options.has("--wait") ? 1 : options.has("--signals") ? 256 : 0;
  while (signals.size() < in_flight) signals.emplace_back(0);
  const uint16_t cleared = options.has("--no-barrier") ? kBarrierBit : 0;

  std::vector<Kernel*> order;
  for (auto& kernel : lane.kernels) order.push_back(kernel.get());
  const bool shuffles = options.has("--shuffle");
  std::mt19937 random(options.number("--shuffle", 0));

  for (uint64_t round = options.number("--count", 1); round > 0; round--) {
    if (shuffles) std::shuffle(order.begin(), order.end(), random);
    for (Kernel* kernel : order) {
      hsa_signal_t done{};
      if (in_flight) {
        Signal& signal = signals[turn % in_flight];
        signal.wait_for_zero();
        signal.set(1);
        done = signal.handle;
      }
      Packet packet = dispatch(*kernel, done);
      packet.dispatch.header &= ~cleared;
      lane.queues[turn++ % lane.queues.size()].submit(packet);
    }
  }
  for (Signal& signal : signals) signal.wait_for_zero();
}

}  // namespace

std::unique_ptr<Kernel> parse_kernel(const Gpu& gpu, const std::string& text) {
  const auto parts = split(text, ':');
  require(parts.size() == 3 || parts.size() == 4, "a kernel is NAME:GRID:WORKGROUP[:NANOSECONDS]");
  const uint64_t nanoseconds = parts.size() == 4 ? parse_number(parts[3]) : 0;
  return std::make_unique<Kernel>(gpu, Code{parts[0]}, parse_size(parts[1]), parse_size(parts[2]), nanoseconds);
}

void launch(const Options& options) {
  auto kernels = options.all("--kernel");
  if (kernels.empty()) kernels = {"small:1024:64", "tiled:512x512:16x16", "huge:268435456:256"};
  std::deque<Lane> lanes(options.number("--gpus", gpus().size()));
  require(lanes.size() <= gpus().size(), "there are too few GPUs");
  for (size_t index = 0; index < lanes.size(); index++) {
    Lane& lane = lanes[index];
    for (const std::string& kernel : kernels) lane.kernels.push_back(parse_kernel(gpus()[index], kernel));
    do lane.queues.emplace_back(gpus()[index], options.number("--ring", 1024));
    while (lane.queues.size() < options.number("--queues", 1));
  }

  std::vector<std::thread> threads;
  for (Lane& lane : lanes) {
    for (size_t thread = 0; thread < options.number("--threads", 1); thread++) {
      threads.emplace_back(launch_from_thread, std::ref(lane), thread, std::cref(options));
    }
  }
  for (std::thread& thread : threads) thread.join();
}
