#include "runtime/push_loops.hh"

#include <sys/resource.h>

#include <algorithm>

#include "runtime/router.hh"

namespace engine {
namespace {

// Half of the stack, or of what Linux gives by default.
uintptr_t share_of_stack() {
  rlimit limit{8 << 20, 0};
  getrlimit(RLIMIT_STACK, &limit);
  return std::min<rlim_t>(limit.rlim_cur, 8 << 20) / 2;
}

}  // namespace

// Searches depth first. A connection closes a loop if it leads back to an element on the current path.
std::vector<bool> find_loop_closers(const Graph& graph, const std::vector<bool>& pull) {
  enum class Visit { not_yet, on_path, done };
  std::vector<Visit> visits(graph.nodes.size(), Visit::not_yet);
  std::vector<std::vector<size_t>> unfollowed(graph.nodes.size());
  for (size_t i = 0; i < pull.size(); i++) {
    if (!pull[i]) unfollowed[graph.connections[i].from.element].push_back(i);
  }
  std::vector<bool> closers(pull.size());
  for (size_t start = 0; start < visits.size(); start++) {
    for (std::vector<size_t> path{start}; !path.empty();) {
      size_t at = path.back();
      if (unfollowed[at].empty()) {
        visits[at] = Visit::done;
        path.pop_back();
        continue;
      }
      visits[at] = Visit::on_path;
      size_t connection = unfollowed[at].back();
      unfollowed[at].pop_back();
      size_t next = graph.connections[connection].to.element;
      closers[connection] = visits[next] == Visit::on_path;
      if (visits[next] == Visit::not_yet) path.push_back(next);
    }
  }
  return closers;
}

template <typename Packets, typename Pass>
void LoopGuard::descend(Packets* packets, Pass pass) {
  static const uintptr_t most = share_of_stack();
  auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (descent_.depth == 0) descent_.first_frame = frame;
  if (!descent_.too_deep && descent_.first_frame - frame > most) {
    descent_.too_deep = true;
    target_->router()->fail(target_, "packets keep coming back here; give the loop a Queue, or a way out");
  }
  if (descent_.too_deep) return packets->kill();
  descent_.depth++;
  (output(0).*pass)(packets);
  descent_.depth--;
}

void LoopGuard::push(int, Packet* packet) { descend(packet, &Port::push); }

void LoopGuard::push_batch(int, PacketBatch* batch) { descend(batch, &Port::push_batch); }

}  // namespace engine
