// Memory for tables that packets read at random. With 4 KiB pages nearly every such read would miss the TLB
// too.
#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace passgate {

inline constexpr size_t kHugePageSize = size_t{2} << 20;

// Zeros, which take no memory until they are used. Linux backs them with huge pages where it is allowed to.
void* map_huge(size_t size);
void unmap_huge(void* memory, size_t size);
// Into fresh zeros. It leaves alone the pages that would stay so.
void copy_huge(void* to, const void* from, size_t size);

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

// A fixed number of items that start as zero bytes. Only the parts in use take memory.
template <typename T>
class HugeArray {
 public:
  explicit HugeArray(size_t size) : items_(static_cast<T*>(map_huge(size * sizeof(T)))), size_(size) {}
  HugeArray(const HugeArray& other) : HugeArray(other.size_) {
    copy_huge(items_, other.items_, size_ * sizeof(T));
  }
  HugeArray(HugeArray&& other) noexcept : items_(std::exchange(other.items_, nullptr)), size_(other.size_) {}
  HugeArray& operator=(HugeArray other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~HugeArray() {
    if (items_) unmap_huge(items_, size_ * sizeof(T));
  }

  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }

 private:
  T* items_;
  size_t size_;
};

}  // namespace passgate
