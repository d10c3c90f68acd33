// Taking memory ahead of a change, so that the change itself cannot fail half way.
#pragma once

#include <algorithm>
#include <cstddef>

namespace passgate {

// Unlike `reserve`, it grows by doubling, so it may be called before every change.
template <typename Vector>
void make_room_for(size_t size, Vector& items) {
  if (size > items.capacity()) items.reserve(std::max(size, 2 * items.capacity()));
}

}  // namespace passgate
