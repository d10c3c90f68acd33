#include "core/lan/puzzles/square_root.hh"

#include <gmpxx.h>

#include <algorithm>

namespace passgate::puzzles {
namespace {

static_assert(GMP_NUMB_BITS == 64);

constexpr size_t kMaxLimbs = kHardPrimes.back().difficulty / 64 + 1;
using Limbs = std::array<mp_limb_t, kMaxLimbs>;

// Arithmetic modulo p, on `size()` limbs. The form of p makes a reduction one division by a single limb,
// where GMP's general one costs more than the product did. An attacker would use that, so honest clients must
// too.
class Field {
 public:
  explicit Field(const HardPrime& prime) : factor_(prime.factor), size_(prime.difficulty / 64 + 1) {
    std::fill_n(p_.data(), size_, 0);
    p_[0] = 1;
    p_[size_ - 2] = mp_limb_t{1} << 63;  // the factor is odd
    p_[size_ - 1] = factor_ >> 1;
  }

  mp_size_t size() const { return size_; }
  mpz_class modulus() const { return number(p_); }
  bool is_unit(const Limbs& x) const {
    return !mpn_zero_p(x.data(), size_) && mpn_cmp(x.data(), p_.data(), size_) < 0;
  }

  mpz_class number(const Limbs& x) const {
    mpz_class value;
    mpz_import(value.get_mpz_t(), size_, -1, sizeof x[0], 0, 0, x.data());
    return value;
  }
  Limbs element(const mpz_class& value) const {
    mpz_class reduced;
    mpz_mod(reduced.get_mpz_t(), value.get_mpz_t(), modulus().get_mpz_t());
    Limbs x{};
    mpz_export(x.data(), nullptr, -1, sizeof x[0], 0, 0, reduced.get_mpz_t());
    return x;
  }

  // A result may take an operand's place.
  void add(Limbs& out, const Limbs& a, const Limbs& b) const {
    mpn_add_n(out.data(), a.data(), b.data(), size_);
    if (mpn_cmp(out.data(), p_.data(), size_) >= 0) mpn_sub_n(out.data(), out.data(), p_.data(), size_);
  }
  void subtract(Limbs& out, const Limbs& a, const Limbs& b) const {
    if (mpn_sub_n(out.data(), a.data(), b.data(), size_)) mpn_add_n(out.data(), out.data(), p_.data(), size_);
  }

  // With k = difficulty - 1, a product is (q * factor + r) * 2^k + low, and factor * 2^k is -1.
  void multiply(Limbs& out, const Limbs& a, const Limbs& b) const {
    mp_limb_t product[2 * kMaxLimbs];
    if (&a == &b) {
      mpn_sqr(product, a.data(), size_);
    } else {
      mpn_mul_n(product, a.data(), b.data(), size_);
    }
    mp_limb_t high[kMaxLimbs + 2];
    mpn_rshift(high, product + size_ - 2, size_ + 2, 63);
    mp_limb_t rest = mpn_divrem_1(high, 0, high, size_, factor_);
    product[size_ - 2] = (product[size_ - 2] & ~mp_limb_t{0} >> 1) | rest << 63;
    product[size_ - 1] = rest >> 1;
    if (mpn_sub_n(out.data(), product, high, size_)) mpn_add_n(out.data(), out.data(), p_.data(), size_);
  }

 private:
  mp_limb_t factor_;
  mp_size_t size_;
  Limbs p_;
};

// Big-endian bytes into limbs, which `count` fills but for a part of the last.
void load_limbs(Limbs& out, const uint8_t* bytes, size_t count) {
  size_t whole = count / 8;
  for (size_t i = 0; i < whole; i++) out[i] = load64(bytes + count - 8 * (i + 1));
  out[whole] = 0;
  for (size_t i = 0; i < count % 8; i++) out[whole] = out[whole] << 8 | bytes[i];
}

// The first bits() - 1 bits of the chain of hashes that begins with `first`.
void expand(Limbs& d, const HardPrime& prime, const Field& field, Digest first) {
  uint8_t chain[kMaxLimbs * 8 + sizeof first];
  for (size_t at = 0;; first = hash({first})) {
    std::copy(first.begin(), first.end(), chain + at);
    if ((at += sizeof first) >= prime.bytes()) break;
  }
  load_limbs(d, chain, prime.bytes());
  mpn_rshift(d.data(), d.data(), field.size(), 8 * prime.bytes() - (prime.bits() - 1));
}

bool is_square(const mpz_class& a, const mpz_class& p) {
  return mpz_jacobi(a.get_mpz_t(), p.get_mpz_t()) >= 0;
}

// S. Müller, "On the Computation of Square Roots in Finite Fields". Where a*t*t - 4 is no square, the root is
// V / t, for the term (p - 1) / 4 of the Lucas sequence V(0) = 2, V(1) = a*t*t - 2, V(n+1) = V(1)V(n) -
// V(n-1).
mpz_class mueller(const HardPrime& prime, const Field& field, const mpz_class& a, const mpz_class& p) {
  mpz_class t = 1;
  while (is_square(a * t * t - 4, p)) ++t;
  const Limbs two = field.element(2), first = field.element(a * t * t - 2);
  auto twice = [&](Limbs& term) {
    field.multiply(term, term, term);
    field.subtract(term, term, two);
  };

  Limbs term = two, next = first;
  for (int bit = 15; bit >= 0; bit--) {
    bool set = prime.factor >> bit & 1;
    Limbs& odd = set ? term : next;
    field.multiply(odd, term, next);
    field.subtract(odd, odd, first);
    twice(set ? next : term);
  }
  for (unsigned i = 0; i < prime.difficulty - 3u; i++) twice(term);

  mpz_invert(t.get_mpz_t(), t.get_mpz_t(), p.get_mpz_t());
  return field.number(term) * t % p;
}

// The root is (b + w)^((p + 1) / 2), where w * w = b * b - a is no square.
mpz_class cipolla(const Field& field, const mpz_class& a, const mpz_class& p) {
  mpz_class base = 1;
  while (is_square(base * base - a, p)) ++base;
  const Limbs b = field.element(base), w2 = field.element(base * base - a);
  const mpz_class exponent = (p + 1) / 2;

  Limbs u = field.element(1), v{}, term;  // u + v * w
  for (size_t bit = mpz_sizeinbase(exponent.get_mpz_t(), 2); bit-- > 0;) {
    field.multiply(term, v, v);
    field.multiply(term, term, w2);
    field.multiply(v, u, v);
    field.add(v, v, v);
    field.multiply(u, u, u);
    field.add(u, u, term);
    if (!mpz_tstbit(exponent.get_mpz_t(), bit)) continue;
    field.multiply(term, v, w2);
    field.multiply(v, v, b);
    field.add(v, v, u);
    field.multiply(u, u, b);
    field.add(u, u, term);
  }
  return field.number(u);
}

}  // namespace

const HardPrime* find_prime(unsigned difficulty) {
  for (const HardPrime& prime : kHardPrimes) {
    if (prime.difficulty == difficulty) return &prime;
  }
  return nullptr;
}

Buffer solve_square_root(const HardPrime& prime, const Digest& seed, Method method) {
  Field field(prime);
  Limbs d;
  expand(d, prime, field, hash({seed}));
  mpz_class p = field.modulus(), a = field.number(d);
  while (!is_square(a, p)) --a;

  mpz_class root = method == Method::mueller ? mueller(prime, field, a, p) : cipolla(field, a, p);
  if (2 * root > p) root = p - root;
  Buffer answer(prime.bytes());
  mpz_export(answer.data() + answer.size() - mpz_sizeinbase(root.get_mpz_t(), 256), nullptr, 1, 1, 0, 0,
             root.get_mpz_t());
  return answer;
}

bool verify_square_root(const HardPrime& prime, const Digest& seed, const uint8_t* answer) {
  Field field(prime);
  Limbs square, d;
  load_limbs(square, answer, prime.bytes());
  if (!field.is_unit(square)) return false;
  field.multiply(square, square, square);

  // A forgery shows in the top limb, which the first hash settles, but for a borrow.
  Digest first = hash({seed});
  mp_limb_t top = load64(first.data()) >> (64 - (prime.bits() - 1 - prime.difficulty));
  if (top - square[field.size() - 1] > 1) return false;

  expand(d, prime, field, first);
  if (mpn_sub_n(d.data(), d.data(), square.data(), field.size())) return false;
  return d[0] < kMaxOffset && mpn_zero_p(d.data() + 1, field.size() - 1);
}

}  // namespace passgate::puzzles
