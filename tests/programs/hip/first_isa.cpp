// Lets HIP 6.3 run on ROCr 7, which lists a generic ISA after a GPU's own: HIP refuses an agent
// with two. Linked into a program, this definition comes before the runtime's.
#include <dlfcn.h>
#include <hsa/hsa.h>

using OnIsa = hsa_status_t (*)(hsa_isa_t, void*);

extern "C" hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent, OnIsa callback, void* data) {
  auto real = reinterpret_cast<decltype(&hsa_agent_iterate_isas)>(dlsym(RTLD_NEXT, "hsa_agent_iterate_isas"));
  OnIsa take_first = [](hsa_isa_t isa, void* out) {
    *static_cast<hsa_isa_t*>(out) = isa;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_isa_t first;
  hsa_status_t status = real(agent, take_first, &first);
  return status == HSA_STATUS_INFO_BREAK ? callback(first, data) : status;
}
