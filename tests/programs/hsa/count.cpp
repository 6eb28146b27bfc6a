// The smallest use of aqlprofile, with which the simulator and the stand-in are themselves tested.
#include <dlfcn.h>

#include <cstring>
#include <utility>

#include "scenarios.h"

namespace {

struct AgentInfo {
  const char* arch;
  uint32_t xccs, engines, compute_units, arrays_per_engine;
};
struct Event {
  uint32_t instance, id, flags, block;
};
struct Profile {
  uint64_t agent;
  const Event* events;
  uint32_t count;
};
struct BlockQuery {
  const char* name;
  uint32_t id, instances;
};
struct Packets {
  Packet start, stop, read;
};

template <typename... Parameters>
hsa_status_t aqlprofile(const std::string& name, Parameters... arguments) {
  static void* library = dlopen("libhsa-amd-aqlprofile64.so.1", RTLD_NOW);
  if (!library) fail(dlerror());
  void* function = dlsym(library, ("aqlprofile_" + name).c_str());
  if (!function) fail(dlerror());
  return reinterpret_cast<hsa_status_t (*)(Parameters...)>(function)(arguments...);
}

uint64_t register_agent(const Gpu& gpu, bool as_one_xcc) {
  // The older runtime and its headers don't know of XCCs.
  const int kXccs = 0xA111;
  auto ask = [&](int attribute) {
    uint32_t value = 1;
    hsa_agent_get_info(gpu.agent, hsa_agent_info_t(attribute), &value);
    return value;
  };
  AgentInfo info{gpu.arch.c_str(), ask(kXccs), ask(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES),
                 ask(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT), ask(HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE)};
  if (as_one_xcc) info.engines /= std::exchange(info.xccs, 1);
  uint64_t agent;
  CHECK(aqlprofile("register_agent", &agent, &info));
  return agent;
}

// One group of counters, and a transcript of all that the library said about it.
struct Group {
  uint64_t agent, handle = 0;
  std::vector<Event> counters, events;
  Packets packets{};
  uint64_t results = 0;
  std::vector<uint64_t> totals;
  std::string transcript;

  void note(std::initializer_list<uint64_t> numbers) {
    for (uint64_t number : numbers) transcript += std::to_string(number) + " ";
  }

  void add(const std::string& text) {
    const uint32_t kBlockCounters = 4, kBlockId = 5, kEveryCycle = 2;
    const auto parts = split(text, ':');
    require(parts.size() >= 2, "a counter is BLOCK:EVENT[:accumulated]");
    Profile profile{agent, nullptr, 0};
    BlockQuery block{parts[0].c_str(), 0, 0};
    CHECK(aqlprofile("get_pmc_info", &profile, kBlockId, &block));
    Event event{0, uint32_t(parse_number(parts[1])), parts.size() > 2 ? kEveryCycle : 0, block.id};
    counters.push_back(event);
    for (; event.instance < block.instances; event.instance++) events.push_back(event);

    uint32_t slots = 0;
    bool one_more_is_valid = false;
    profile = {agent, &counters.back(), 1};
    CHECK(aqlprofile("get_pmc_info", &profile, kBlockCounters, &slots));
    const hsa_status_t status = aqlprofile("validate_pmc_event", agent, &event, &one_more_is_valid);
    note({block.id, block.instances, slots, status, one_more_is_valid});
  }

  void create_packets() {
    auto allocate = +[](void** memory, uint64_t bytes, uint32_t flags, Group* group) {
      // ROCr 7.0 wants this flag for executable memory; the older runtimes ignore or refuse it.
      const uint32_t kExecutable = HSA_AMD_INTERFACE_VERSION_MINOR >= 7 ? 1 << 2 : 0;
      *memory = allocate_shared(bytes, kExecutable);
      if (!group->results) group->results = uint64_t(*memory);
      group->note({bytes, flags});
      return HSA_STATUS_SUCCESS;
    };
    auto release = +[](void* memory, Group*) { CHECK(hsa_amd_memory_pool_free(memory)); };
    auto copy = +[](void* to, const uint32_t* from, size_t bytes, Group* group) {
      std::memcpy(to, from, bytes);
      group->note_commands(from, from + bytes / 4);
      return HSA_STATUS_SUCCESS;
    };
    const Profile profile{agent, events.data(), uint32_t(events.size())};
    CHECK(aqlprofile("pmc_create_packets", &handle, &packets, profile, allocate, release, copy, this));
    for (Packet* packet : {&packets.start, &packets.stop, &packets.read}) {
      uint32_t words[16];
      std::memcpy(words, packet, sizeof words);
      note({words[0], words[1], words[4], words[5]});
      packet->barrier.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC | kBarrierBit;
    }
  }

  // Addresses are noted relative to the result buffer, so that two runs can be compared.
  void note_commands(const uint32_t* next, const uint32_t* end) {
    const uint32_t kCopyData = 0x40, kAcquireMemory = 0x58;
    while (next < end) {
      std::vector<uint32_t> command(next, next + (*next >> 16 & 0x3fff) + 2);
      next += command.size();
      const uint32_t opcode = command[0] >> 8 & 0xff;
      if (opcode == kCopyData) command[4] -= results, command[5] = 0;
      if (opcode == kAcquireMemory) command[4] -= results >> 8, command[5] = 0;
      for (uint32_t word : command) note({word});
    }
  }

  void collect() {
    totals.assign(counters.size(), 0);
    auto on_value = +[](Event event, uint64_t id, uint64_t value, Group* group) {
      auto on_coordinate =
          +[](int position, int dimension, int extent, int coordinate, const char* name, Group* group) {
            group->note({uint64_t(position), uint64_t(dimension), uint64_t(extent), uint64_t(coordinate)});
            group->transcript += name;
            return HSA_STATUS_SUCCESS;
          };
      group->note({event.block, event.instance, event.id, event.flags, id, value});
      for (size_t i = 0; i < group->counters.size(); i++) {
        const Event& counter = group->counters[i];
        if (counter.block == event.block && counter.id == event.id && counter.flags == event.flags)
          group->totals[i] += value;
      }
      return aqlprofile("iterate_event_coord", group->agent, event, id, on_coordinate, group);
    };
    CHECK(aqlprofile("pmc_iterate_data", handle, on_value, this));
  }

  void note_dimensions() {
    std::map<int, std::string> dimensions;
    auto on_dimension = +[](int id, const char* name, std::map<int, std::string>* found) {
      (*found)[id] = name;
      return HSA_STATUS_SUCCESS;
    };
    CHECK(aqlprofile("iterate_event_ids", on_dimension, &dimensions));
    for (auto& [id, name] : dimensions) transcript += std::to_string(id) + name;
  }
};

// Returns the time from the start packet to the stop packet, less the kernel's.
uint64_t take_sample(Group& group, Kernel& kernel, Queue& queue, const std::string& mistake) {
  Signal started, stopped;
  Packets packets = group.packets;
  packets.start.barrier.completion_signal = started.handle;
  packets.stop.barrier.completion_signal = stopped.handle;
  std::vector<Packet> batch = {packets.start, dispatch(kernel), packets.read, packets.stop};
  if (mistake == "early-read") {
    batch[2].barrier.header &= ~kBarrierBit;
  } else if (mistake == "second-start") {
    batch.insert(batch.begin() + 2, group.packets.start);
  } else if (mistake == "other-queue") {
    queue.submit(batch[0]);
    queue.drain();
    Queue(kernel.module.gpu).submit(batch[1]);
    batch.erase(batch.begin(), batch.begin() + 2);
  } else {
    require(mistake.empty() || mistake == "one-xcc", "there is no such mistake");
  }
  queue.submit(batch.data(), batch.size());
  stopped.wait_for_zero();

  hsa_amd_profiling_dispatch_time_t first, last;
  CHECK(hsa_amd_profiling_get_dispatch_time(kernel.module.gpu.agent, started.handle, &first));
  CHECK(hsa_amd_profiling_get_dispatch_time(kernel.module.gpu.agent, stopped.handle, &last));
  return last.end - first.start - (kernel.report->end - kernel.report->start);
}

std::string json_list(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) list += (list.empty() ? "" : ",") + item;
  return "[" + list + "]";
}

}  // namespace

void count(const Options& options) {
  const Gpu& gpu = gpus()[0];
  const std::string mistake = options.text("--mistake");
  Group group{};
  group.agent = register_agent(gpu, mistake == "one-xcc");
  for (const std::string& counter : options.all("--counter")) group.add(counter);
  group.create_packets();
  group.note_dimensions();

  auto kernel = parse_kernel(gpu, options.text("--kernel"));
  Queue queue(gpu);
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue.handle, 1));
  std::vector<std::string> samples, durations;
  uint64_t cost = 0;
  for (uint64_t round = options.number("--count", 1); round > 0; round--) {
    cost = take_sample(group, *kernel, queue, mistake);
    group.collect();
    std::vector<std::string> totals;
    for (uint64_t total : group.totals) totals.push_back(std::to_string(total));
    samples.push_back(json_list(totals));
    durations.push_back(std::to_string(kernel->report->end - kernel->report->start));
  }
  aqlprofile("pmc_delete_packets", group.handle);
  printed.json("totals", json_list(samples));
  printed.json("durations_ns", json_list(durations));
  printed.number("cost_ns", cost);
  printed.number("transcript_hash", std::hash<std::string>{}(group.transcript));
}
