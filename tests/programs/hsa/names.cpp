// Code whose name or address could mislead a tool.
#include <thread>

#include "scenarios.h"

// The grid of churn_N is 64 N, so a dispatch under the wrong name shows.
void churn(const Options& options) {
  const Gpu& gpu = gpus()[0];
  std::atomic<bool> over{false};
  std::thread steady([&] {
    Kernel kernel(gpu, {"steady"}, {65536, 1, 1});
    Queue queue(gpu);
    do {
      for (int i = 0; i < 4; i++) queue.submit(dispatch(kernel));
      queue.drain();
    } while (!over);
  });

  std::set<uint64_t> addresses;
  const uint32_t rounds = options.number("--count", 50);
  for (uint32_t round = 1; round <= rounds; round++) {
    Kernel kernel(gpu, {"churn_" + std::to_string(round), uint16_t(round)}, {64 * round, 1, 1});
    addresses.insert(kernel.module.kernel_object);
    Queue queue(gpu, 64);
    for (int i = 0; i < 3; i++) queue.submit(dispatch(kernel));
  }
  over = true;
  steady.join();
  printed.number("addresses_reused", rounds - addresses.size());
}

void same_name(const Options& options) {
  const Gpu& gpu = gpus()[0];
  Kernel fast(gpu, {"tuned", 1}, {4096, 1, 1}, {64, 1, 1}, 10'000),
      slow(gpu, {"tuned", 2}, {4096, 1, 1}, {64, 1, 1}, 30'000);
  Queue queue(gpu);
  for (uint64_t round = options.number("--count", 10); round > 0; round--) {
    queue.submit(dispatch(fast));
    queue.submit(dispatch(slow));
  }
}

// The Nth name's grid is 64 N, by which a test can find it whatever became of the name.
void hostile_names(const Options&) {
  const std::string names[] = {
      "say \"hi\", twice",
      "two\nlines\r\tand a tab",
      "<script>alert(1)</script>&amp;",
      "\x1b[31mred\x1b]0;title\x07",
      "not\xff\xfe\xc3(utf8",
      "=1+1|back\\slash'{}%s%n",
      "\xe6\xa0\xb8\xe2\x80\xae_right_to_left\xe2\x80\xac",
      "_Z999broken_mangling",
      std::string(20'000, 'x'),
  };
  Queue queue(gpus()[0]);
  uint32_t grid = 0;
  for (const std::string& name : names) {
    Kernel kernel(gpus()[0], {name}, {grid += 64, 1, 1});
    queue.submit(dispatch(kernel));
    queue.drain();
  }
}
