// Makes a process a client of rocprofiler-SDK that asks for nothing, as PyTorch is while it doesn't profile.
#include <cstdint>

extern "C" void* rocprofiler_configure(uint32_t, const char*, uint32_t, void*) { return nullptr; }
