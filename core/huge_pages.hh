// Memory for tables that packets read at random. With 4 KiB pages nearly every such read would miss the TLB
// too.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace passgate {

inline constexpr size_t kHugePageSize = size_t{2} << 20;

// Zeros, which take no memory until they are used. Linux backs them with huge pages where it is allowed to.
void* map_huge(size_t size);
void unmap_huge(void* memory, size_t size);

template <typename T>
struct HugeAllocator {
  using value_type = T;

  HugeAllocator() = default;
  template <typename Other>
  explicit HugeAllocator(const HugeAllocator<Other>&) {}

  static bool worth_it(size_t count) { return count * sizeof(T) >= kHugePageSize / 2; }
  T* allocate(size_t count) {
    return worth_it(count) ? static_cast<T*>(map_huge(count * sizeof(T)))
                           : std::allocator<T>().allocate(count);
  }
  void deallocate(T* items, size_t count) {
    worth_it(count) ? unmap_huge(items, count * sizeof(T)) : std::allocator<T>().deallocate(items, count);
  }

  bool operator==(const HugeAllocator&) const { return true; }
  bool operator!=(const HugeAllocator&) const { return false; }
};

template <typename T>
using HugeVector = std::vector<T, HugeAllocator<T>>;

}  // namespace passgate
