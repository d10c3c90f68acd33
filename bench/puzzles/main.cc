// Times solving and verifying puzzles, for `passgate bench` and `passgate puzzle calibrate`.
//
//     passgate-bench-puzzles ROUNDS peers|alone
//
// Prints a JSON object: for each task, the nanoseconds of processor time that it took in each round.
#define OPENSSL_SUPPRESS_DEPRECATED  // the peer gets OpenSSL's fastest way to hash

#include <gmpxx.h>
#include <openssl/sha.h>

#include <cstdio>
#include <ctime>
#include <map>
#include <string>
#include <utility>

#include "core/lan/puzzles/format.hh"
#include "core/lan/puzzles/square_root.hh"
#include "core/text.hh"

namespace {

using namespace passgate;
using namespace passgate::puzzles;

constexpr uint16_t kRequestSize = 290;  // a handshake of the link layer
constexpr double kSliceNanoseconds = 2e6;

double processor_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

class Times {
 public:
  // Repeats the task for a slice of time. It returns whether its result was right.
  template <typename Task>
  void measure(const std::string& name, Task task) {
    double began = processor_time(), spent = 0;
    size_t done = 0;
    for (size_t batch = 1; spent < kSliceNanoseconds; batch *= 2) {
      for (size_t i = 0; i < batch; i++) {
        if (!task()) throw std::runtime_error(name + " gave a wrong result");
      }
      done += batch;
      spent = processor_time() - began;
    }
    rounds_[name].push_back(spent / done);
  }

  void print() const {
    const char* opening = "{";
    for (const auto& [name, rounds] : rounds_) {
      std::printf("%s\"%s\": ", std::exchange(opening, ",\n"), name.c_str());
      for (size_t i = 0; i < rounds.size(); i++) std::printf("%s%.1f", i ? ", " : "[", rounds[i]);
      std::printf("]");
    }
    std::printf("}\n");
  }

 private:
  std::map<std::string, std::vector<double>> rounds_;
};

// A request under a beacon, different in each round.
struct Sample {
  Buffer bytes;
  Footer footer;
  Digest beacon{1};

  Sample(Scheme scheme, uint16_t difficulty, uint8_t round)
      : bytes(kRequestSize, round), footer{kRequestSize, difficulty, 0, scheme, Freshness::beacon} {}

  Puzzle puzzle() const { return footer.puzzle(Request{{}, {}, bytes}.id(), beacon); }
};

void bare_hash(const uint8_t* data, size_t size, uint8_t* out) {
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, data, size);
  SHA256_Final(out, &context);
}

// What any verifier must do, straight on the libraries.
void time_peers(Times& times, const HardPrime& prime, const Sample& sample, const Buffer& answer) {
  std::string suffix = "-" + std::to_string(prime.difficulty);
  mpz_class p = (mpz_class(prime.factor) << (prime.difficulty - 1)) + 1, x, square, rest;
  mpz_import(x.get_mpz_t(), answer.size(), 1, 1, 0, 0, answer.data());
  const mpz_class expected = x * x % p;
  times.measure("squaring" + suffix, [&] {
    mpz_mul(square.get_mpz_t(), x.get_mpz_t(), x.get_mpz_t());
    mpz_tdiv_r(rest.get_mpz_t(), square.get_mpz_t(), p.get_mpz_t());
    return mpz_getlimbn(rest.get_mpz_t(), 0) == mpz_getlimbn(expected.get_mpz_t(), 0);
  });

  Buffer request(2), material(kFooterSize + 2 * sizeof(Digest));
  request.insert(request.end(), sample.bytes.begin(), sample.bytes.end());
  store_raw(material.data(), sample.footer.bytes());
  store_raw(&material[kFooterSize], sample.beacon);
  const Digest seed = sample.puzzle().seed;
  times.measure("hashing" + suffix, [&] {
    Digest link;
    bare_hash(request.data(), request.size(), &material[kFooterSize + sizeof link]);
    bare_hash(material.data(), material.size(), link.data());
    bool right = link == seed;
    for (unsigned bits = 0; bits < prime.bits() - 1; bits += 256)
      bare_hash(link.data(), link.size(), link.data());
    return right;
  });

  times.measure("cipolla" + suffix,
                [&] { return solve_square_root(prime, seed, Method::cipolla) == answer; });
}

void time_square_root(Times& times, const HardPrime& prime, uint8_t round, bool peers) {
  std::string suffix = "-" + std::to_string(prime.difficulty);
  Sample sample(Scheme::square_root, prime.difficulty, round);
  Buffer answer;
  times.measure("mueller" + suffix, [&] {
    answer = solve_square_root(prime, sample.puzzle().seed);
    return true;  // the next task checks it
  });
  times.measure("verify" + suffix, [&] { return sample.puzzle().verify(answer); });
  if (!peers) return;
  time_peers(times, prime, sample, answer);
  answer.back() ^= 1;
  times.measure("refuse" + suffix, [&] { return !sample.puzzle().verify(answer); });
}

void time_hash_reversal(Times& times, uint8_t round) {
  Sample sample(Scheme::hash, 12, round);
  const Puzzle puzzle = sample.puzzle();
  const Buffer answer = puzzle.solve().value_or(Buffer());
  times.measure("hash-verify", [&] { return sample.puzzle().verify(answer); });
  times.measure("hash-try", [&] { return puzzle.verify(answer); });
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) throw InputError("usage: passgate-bench-puzzles ROUNDS peers|alone");
  Times times;
  for (uint64_t round = parse_number(words[1], 1, 255, "a number of rounds"); round > 0; round--) {
    for (const HardPrime& prime : kHardPrimes)
      time_square_root(times, prime, round, words[2] == std::string("peers"));
    time_hash_reversal(times, round);
  }
  times.print();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
