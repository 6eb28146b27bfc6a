// Code objects written at run time, so that a kernel can have any name on any architecture.
#pragma once

#include <cstdint>
#include <string>

// A kernel that does nothing, but declares these resources.
struct Code {
  std::string name;
  // Kernels of different variants have different instructions.
  uint16_t variant = 0;
  uint32_t lds_bytes = 0;
  uint32_t vgprs = 8;
  uint32_t agprs = 0;
  uint32_t sgprs = 16;
};

// The bytes of a version 4 code object for `arch`, such as "gfx942".
std::string code_object(const Code& code, const std::string& arch, uint32_t argument_bytes);
