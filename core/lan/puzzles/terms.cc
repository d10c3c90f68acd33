#include "core/lan/puzzles/terms.hh"

#include "core/lan/puzzles/square_root.hh"
#include "core/text.hh"

namespace passgate::puzzles {

void Terms::complete(uint16_t usual_square_root, uint16_t usual_hash) {
  constexpr uint16_t kUsualMaxHashBits = 24;  // a second or two
  bool roots = scheme == Scheme::square_root;
  if (!difficulty) {
    difficulty = roots ? usual_square_root : usual_hash;
    if (max_difficulty) difficulty = std::min(difficulty, max_difficulty);
  }
  if (!max_difficulty)
    max_difficulty = roots ? kHardPrimes.back().difficulty : std::max(difficulty, kUsualMaxHashBits);

  std::string choices = "1 to " + std::to_string(kMaxHashBits) + " bits";
  if (roots) {
    choices = "one of";
    for (const HardPrime& prime : kHardPrimes) choices += " " + std::to_string(prime.difficulty);
  }
  for (uint16_t given : {difficulty, max_difficulty}) {
    if (!answer_size(scheme, given)) {
      throw InputError(std::to_string(given) + " is no difficulty of this scheme: give " + choices);
    }
  }
  if (difficulty > max_difficulty) throw InputError("DIFFICULTY is above MAX_DIFFICULTY");
  if (service.ports.empty() && !service.addresses.empty()) throw InputError("ADDRESSES needs PORTS");
}

}  // namespace passgate::puzzles
