#include "core/huge_pages.hh"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace passgate {
namespace {

size_t whole_pages(size_t size) { return (size + kHugePageSize - 1) / kHugePageSize * kHugePageSize; }

}  // namespace

void* map_huge(size_t size) {
  size = whole_pages(size);
  // Only an aligned range gets huge pages, so this maps one too many and gives back both ends.
  void* mapped =
      mmap(nullptr, size + kHugePageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePageSize;
  char* memory = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(memory + size, kHugePageSize - lead);
  madvise(memory, size, MADV_HUGEPAGE);  // a refusal costs only speed
  return memory;
}

void unmap_huge(void* memory, size_t size) { munmap(memory, whole_pages(size)); }

void copy_huge(void* to, const void* from, size_t size) {
  static constexpr char kZeros[4096] = {};
  for (size_t at = 0; at < size; at += sizeof kZeros) {
    const char* page = static_cast<const char*>(from) + at;
    size_t length = std::min(sizeof kZeros, size - at);
    if (std::memcmp(page, kZeros, length) != 0) std::memcpy(static_cast<char*>(to) + at, page, length);
  }
}

}  // namespace passgate
