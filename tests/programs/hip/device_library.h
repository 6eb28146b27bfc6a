// The few device functions that the programs need, so that plain clang builds them without ROCm's
// device libraries.
#pragma once

#define DEVICE_FUNCTION extern "C" __attribute__((device, always_inline)) inline unsigned long
#define BY_AXIS(builtin) (axis == 0 ? builtin##_x() : axis == 1 ? builtin##_y() : builtin##_z())

DEVICE_FUNCTION __ockl_get_local_id(unsigned axis) { return BY_AXIS(__builtin_amdgcn_workitem_id); }
DEVICE_FUNCTION __ockl_get_group_id(unsigned axis) { return BY_AXIS(__builtin_amdgcn_workgroup_id); }
DEVICE_FUNCTION __ockl_get_local_size(unsigned axis) { return BY_AXIS(__builtin_amdgcn_workgroup_size); }

// Older HIP headers build __syncthreads on this. The strongest fence serves for all of them.
extern "C" __attribute__((device, weak)) void any_fence(unsigned, int, int) __asm__("__atomic_work_item_fence");
extern "C" __attribute__((device, weak)) void any_fence(unsigned, int, int) {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}
