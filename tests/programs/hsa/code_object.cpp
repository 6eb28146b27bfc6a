// The layout follows LLVM's "User Guide for AMDGPU Backend".
#include "code_object.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "../printed.h"

namespace {

struct KernelDescriptor {
  uint32_t lds_bytes, scratch_bytes, argument_bytes, reserved;
  int64_t entry_offset;
  uint32_t more_reserved[5];
  uint32_t resources3, resources1, resources2;
  uint64_t properties;
};
static_assert(sizeof(KernelDescriptor) == 64);

enum Section {
  kNone,
  kNote,
  kSymbols,
  kHash,
  kStrings,
  kReadOnly,
  kText,
  kDynamic,
  kAllSymbols,
  kAllStrings,
  kSectionNames,
  kSections
};

template <typename T>
std::string bytes(const T& value) {
  return std::string(reinterpret_cast<const char*>(&value), sizeof value);
}

void pad(std::string& data, size_t alignment) { data.resize((data.size() + alignment - 1) / alignment * alignment); }

uint32_t blocks(uint32_t count, uint32_t size) { return (std::max(count, 1u) + size - 1) / size - 1; }

bool is_rdna(const std::string& arch) { return arch.rfind("gfx1", 0) == 0; }

KernelDescriptor descriptor(const Code& code, const std::string& arch, uint32_t argument_bytes) {
  KernelDescriptor kernel{};
  kernel.lds_bytes = code.lds_bytes;
  kernel.argument_bytes = argument_bytes;
  if (is_rdna(arch)) {
    const uint64_t kWave32 = 1 << 10;
    kernel.properties = kWave32;
    kernel.resources1 = blocks(code.vgprs, 8);
    return kernel;
  }
  // From gfx90a on the two kinds of vector register share a file, the accumulators last.
  if (arch == "gfx908" || arch == "gfx90c") {
    kernel.resources1 = blocks(std::max(code.vgprs, code.agprs), 4);
  } else {
    kernel.resources3 = blocks(code.vgprs, 4);
    kernel.resources1 = blocks(4 * (kernel.resources3 + 1) + code.agprs, 8);
  }
  kernel.resources1 |= blocks(code.sgprs, 8) << 6;
  return kernel;
}

// Where a GPU has XNACK (0x100) or SRAM ECC (0x400), both settings suit the code.
uint32_t machine_flags(const std::string& arch) {
  const std::map<std::string, uint32_t> machines = {{"gfx908", 0x530}, {"gfx90a", 0x53f}, {"gfx90c", 0x132},
                                                    {"gfx942", 0x54c}, {"gfx950", 0x54f}, {"gfx1100", 0x41},
                                                    {"gfx1151", 0x4a}};
  if (!machines.count(arch)) fail("no code can be written for " + arch);
  return machines.at(arch);
}

// MessagePack, with every length and number in its 32-bit form.
std::string packed(uint8_t tag, uint32_t number) { return char(tag) + bytes(__builtin_bswap32(number)); }
std::string packed(const std::string& text) { return packed(0xdb, text.size()) + text; }

std::string metadata(const Code& code, const std::string& arch, uint32_t argument_bytes) {
  const uint8_t kNumber = 0xce, kArray = 0xdd, kMap = 0xdf;
  const std::pair<const char*, uint32_t> numbers[] = {
      {".agpr_count", code.agprs},
      {".group_segment_fixed_size", code.lds_bytes},
      {".kernarg_segment_align", 8},
      {".kernarg_segment_size", argument_bytes},
      {".max_flat_workgroup_size", 1024},
      {".private_segment_fixed_size", 0},
      {".sgpr_count", code.sgprs},
      {".vgpr_count", arch == "gfx908" ? std::max(code.vgprs, code.agprs) : code.vgprs + code.agprs},
      {".wavefront_size", is_rdna(arch) ? 32u : 64u},
  };
  std::string map =
      packed(kMap, 2) + packed("amdhsa.kernels") + packed(kArray, 1) + packed(kMap, std::size(numbers) + 2);
  for (auto [key, value] : numbers) map += packed(key) + packed(kNumber, value);
  map += packed(".name") + packed(code.name) + packed(".symbol") + packed(code.name + ".kd");
  map += packed("amdhsa.version") + packed(kArray, 2) + packed(kNumber, 1) + packed(kNumber, 1);

  const uint32_t kMetadataNote = 32;
  std::string note = bytes(Elf64_Nhdr{7, uint32_t(map.size()), kMetadataNote}) + std::string("AMDGPU\0", 8) + map;
  pad(note, 4);
  return note;
}

// A file in which every section's address is its offset.
struct Image {
  static constexpr size_t kSegments = 3;
  std::string data = std::string(sizeof(Elf64_Ehdr) + kSegments * sizeof(Elf64_Phdr), 0);
  std::string names = std::string(1, 0);
  Elf64_Shdr sections[kSections] = {};

  uint64_t add(Section index, const char* name, uint32_t type, size_t alignment, const std::string& content) {
    pad(data, alignment);
    uint32_t name_offset = names.size();
    names += name + std::string(1, 0);
    const std::string& body = index == kSectionNames ? names : content;
    sections[index] = {name_offset, type, SHF_ALLOC, data.size(), data.size(), body.size(), 0, 0, alignment, 0};
    data += body;
    return sections[index].sh_offset;
  }

  void overwrite(uint64_t offset, const std::string& content) { data.replace(offset, content.size(), content); }

  Elf64_Phdr segment(uint32_t type, Section index) const {
    const Elf64_Shdr& section = sections[index];
    return {type,
            PF_R,
            section.sh_offset,
            section.sh_addr,
            section.sh_addr,
            section.sh_size,
            section.sh_size,
            section.sh_addralign};
  }
};

}  // namespace

std::string code_object(const Code& code, const std::string& arch, uint32_t argument_bytes) {
  const uint32_t kMoveConstant = 0xb0000000, kEndProgram = 0xbf810000;
  const uint32_t instructions[] = {kMoveConstant | code.variant, kEndProgram};
  // One bucket, which chains the kernel's two symbols.
  const uint32_t hash_table[] = {1, 3, 1, 0, 2, 0};
  const std::string strings = '\0' + code.name + '\0' + code.name + ".kd" + '\0';

  Image image;
  image.add(kNote, ".note", SHT_NOTE, 4, metadata(code, arch, argument_bytes));
  uint64_t symbols = image.add(kSymbols, ".dynsym", SHT_DYNSYM, 8, std::string(3 * sizeof(Elf64_Sym), 0));
  uint64_t hash = image.add(kHash, ".hash", SHT_HASH, 4, bytes(hash_table));
  uint64_t names = image.add(kStrings, ".dynstr", SHT_STRTAB, 1, strings);
  uint64_t kernel = image.add(kReadOnly, ".rodata", SHT_PROGBITS, 64, bytes(KernelDescriptor{}));
  uint64_t entry = image.add(kText, ".text", SHT_PROGBITS, 256, bytes(instructions));
  const Elf64_Dyn dynamic[] = {{DT_SYMTAB, {symbols}}, {DT_SYMENT, {sizeof(Elf64_Sym)}},
                               {DT_STRTAB, {names}},   {DT_STRSZ, {strings.size()}},
                               {DT_HASH, {hash}},      {DT_NULL, {0}}};
  image.add(kDynamic, ".dynamic", SHT_DYNAMIC, 8, bytes(dynamic));
  const uint64_t loaded_bytes = image.data.size();
  uint64_t all_symbols = image.add(kAllSymbols, ".symtab", SHT_SYMTAB, 8, std::string(3 * sizeof(Elf64_Sym), 0));
  image.add(kAllStrings, ".strtab", SHT_STRTAB, 1, strings);
  image.add(kSectionNames, ".shstrtab", SHT_STRTAB, 1, "");

  Elf64_Shdr* sections = image.sections;
  sections[kText].sh_flags |= SHF_EXECINSTR;
  for (Section unloaded : {kAllSymbols, kAllStrings, kSectionNames})
    sections[unloaded].sh_flags = sections[unloaded].sh_addr = 0;
  sections[kSymbols].sh_link = sections[kDynamic].sh_link = kStrings;
  sections[kAllSymbols].sh_link = kAllStrings;
  sections[kSymbols].sh_info = sections[kAllSymbols].sh_info = 1;
  sections[kSymbols].sh_entsize = sections[kAllSymbols].sh_entsize = sizeof(Elf64_Sym);
  sections[kDynamic].sh_entsize = sizeof(Elf64_Dyn);
  sections[kHash].sh_link = kSymbols;
  sections[kHash].sh_entsize = 4;

  KernelDescriptor described = descriptor(code, arch, argument_bytes);
  described.entry_offset = entry - kernel;
  image.overwrite(kernel, bytes(described));
  const Elf64_Sym table[] = {
      {},
      {1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_PROTECTED, kText, entry, sizeof instructions},
      {uint32_t(code.name.size() + 2), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_PROTECTED, kReadOnly, kernel,
       sizeof described},
  };
  image.overwrite(symbols, bytes(table));
  image.overwrite(all_symbols, bytes(table));

  pad(image.data, 8);
  const unsigned char kHsaAbi = 64, kVersion4 = 2;
  Elf64_Ehdr header = {{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, kHsaAbi, kVersion4},
                       ET_DYN,
                       EM_AMDGPU,
                       EV_CURRENT,
                       0,
                       sizeof header,
                       image.data.size(),
                       machine_flags(arch),
                       sizeof header,
                       sizeof(Elf64_Phdr),
                       Image::kSegments,
                       sizeof(Elf64_Shdr),
                       kSections,
                       kSectionNames};
  const Elf64_Phdr segments[Image::kSegments] = {
      {PT_LOAD, PF_R | PF_X, 0, 0, 0, loaded_bytes, loaded_bytes, 4096},
      image.segment(PT_DYNAMIC, kDynamic),
      image.segment(PT_NOTE, kNote),
  };
  image.overwrite(0, bytes(header) + bytes(segments));
  return image.data + bytes(image.sections);
}
