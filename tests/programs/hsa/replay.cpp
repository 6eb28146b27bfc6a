// Launches the dispatches of a rocprof-compute workload, for `vgpu --replay` to give values to.
#include <algorithm>
#include <fstream>

#include "scenarios.h"

namespace {

// Reads one CSV record. It is empty at the end of the file.
std::vector<std::string> read_record(std::istream& file) {
  if (file.peek() == EOF) return {};
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (char c; file.get(c) && (quoted || c != '\n');) {
    if (c == '"' && quoted && file.peek() == '"') {
      cells.back() += char(file.get());
    } else if (c == '"') {
      quoted = !quoted;
    } else if (c == ',' && !quoted) {
      cells.emplace_back();
    } else if (c != '\r') {
      cells.back() += c;
    }
  }
  return cells;
}

struct Row {
  const std::vector<std::string>& columns;
  std::vector<std::string> cells;

  // Older recordings have other names for some columns, and lack others.
  std::string text(std::initializer_list<const char*> names) const {
    auto found = std::find_first_of(columns.begin(), columns.end(), names.begin(), names.end());
    return found == columns.end() ? "" : cells.at(found - columns.begin());
  }
  uint32_t number(std::initializer_list<const char*> names) const { return std::strtod(text(names).c_str(), nullptr); }
};

// The tools print the descriptor's suffix in several ways.
std::string kernel_name(std::string name) {
  for (std::string suffix : {" [clone .kd]", " (.kd)", ".kd"}) {
    const size_t stem = name.size() - suffix.size();
    if (name.size() > suffix.size() && name.substr(stem) == suffix) return name.substr(0, stem);
  }
  return name;
}

struct Recorded {
  Code code;
  Size grid, workgroup;
};

std::vector<Recorded> read_dispatches(const std::string& path) {
  std::ifstream file(path);
  if (!file) fail("can't read " + path);
  const auto columns = read_record(file);
  std::map<uint64_t, Recorded> ordered;
  for (Row row{columns, {}}; !(row.cells = read_record(file)).empty();) {
    Code code{kernel_name(row.text({"Kernel_Name"}))};
    code.lds_bytes = row.number({"LDS_Per_Workgroup"});
    code.vgprs = row.number({"Arch_VGPR", "vgpr"});
    code.agprs = row.number({"Accum_VGPR"});
    code.sgprs = row.number({"SGPR"});
    // The long format has a row for each counter of a dispatch.
    const uint64_t place = row.text({"Counter_Name"}).empty() ? ordered.size() : row.number({"Dispatch_ID"});
    ordered.insert({place, {code, {row.number({"Grid_Size", "grd"}), 1, 1}, {row.number({"Workgroup_Size"}), 1, 1}}});
  }
  std::vector<Recorded> dispatches;
  for (auto& [place, recorded] : ordered) dispatches.push_back(recorded);
  return dispatches;
}

}  // namespace

void replay(const Options& options) {
  require(options.has("--workload"), "replay needs --workload");
  const auto dispatches = read_dispatches(options.text("--workload") + "/pmc_perf.csv");
  const uint64_t loops = options.number("--loops", 1);

  // A recording has no code, so kernels count as the same when name and resources are.
  std::map<std::tuple<std::string, uint32_t, uint32_t, uint32_t, uint32_t>, Module> modules;
  Arguments arguments;
  std::vector<Packet> packets;
  for (auto [code, grid, workgroup] : dispatches) {
    code.variant = modules.size();
    auto key = std::tuple(code.name, code.lds_bytes, code.vgprs, code.agprs, code.sgprs);
    const Module& module = modules.try_emplace(key, gpus()[0], code).first->second;
    packets.push_back(dispatch(module, grid, workgroup, arguments.orders));
    printed.launched(code.name, 0, grid, workgroup, loops);
  }

  Queue queue(gpus()[0]);
  for (uint64_t loop = 0; loop < loops; loop++) {
    for (const Packet& packet : packets) queue.submit(packet);
  }
  queue.drain();
  require(arguments.report->finished == loops * packets.size(), "not every launch ran once");
}
