// Memory runs out at each allocation of an update in turn. The tables must then be as they were, or, with two
// copies, may have the whole change.
#include <gtest/gtest.h>

#include <cstdlib>

#include "core/fpac/testing.hh"
#include "core/passport/table_text.hh"
#include "core/piskes/key_update.hh"

namespace {

thread_local long allocations_left = -1;  // without end

void* allocate(size_t size, size_t alignment) {
  void* memory = nullptr;
  if (allocations_left == 0 || posix_memalign(&memory, alignment, size) != 0) throw std::bad_alloc();
  if (allocations_left > 0) allocations_left--;
  return memory;
}

}  // namespace

void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return allocate(size, std::max(static_cast<size_t>(alignment), alignof(std::max_align_t)));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }
// A sanitizer has its own of these, which would not match the ones above.
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }

namespace passgate {
namespace {

using fpac::kOtherSecret;
using fpac::kSecret;

template <typename Action>
bool succeeds_within(long allocations, Action action) {
  allocations_left = allocations;
  try {
    action();
  } catch (const std::bad_alloc&) {
    allocations_left = -1;
    return false;
  }
  allocations_left = -1;
  return true;
}

struct Router {
  static passport::Settings settings(size_t threads) {
    passport::Settings settings;
    settings.as = 1;
    settings.threads = threads;
    return settings;
  }

  explicit Router(size_t threads) : state(settings(threads)) {
    update.stage_routes("route 10.2.0.0/16 2\nroute 10.2.3.0/25 2 3\nroute 10.5.0.0/16 5\nroute 8.0.0.0/6 5");
    update.stage_keys("peer 2 stamp0=" + kSecret + " confirmed\npeer 3\npeer 5");
    key_update.stage("secret 1 0 1000 " + kSecret + "\nkey 2 1 1 0 1000 " + kSecret);
    commit();
  }

  void stage(const std::string& start) {
    update.stage_routes(start +
                        "withdraw 10.5.0.0/16\nroute 10.2.0.0/16 3 4 5 6 7 8 9 10 11 2\nroute 8.0.0.0/6 6\n"
                        "route 2001:db8::1/128 4200000000\nroute 10.2.3.0/25 5");
    for (int i = 0; i < 8; i++)
      update.stage_routes("route 10.2.3." + std::to_string(128 + i) + "/32 " + std::to_string(6 + i));
    update.stage_keys(start + "forget 2\npeer 2\nforget 3\npeer 6\npeer 70000\npeer 4200000000\nparity 1");
    key_update.stage(start + "secret 1 1000 2000 " + kSecret + "\nkey 2 1 1 1000 2000 " + kSecret +
                     "\nkey 3 1 1 0 1000 " + kSecret);
  }

  void commit() {
    key_update.commit([this] { update.commit(); });
  }

  std::string contents() {
    const passport::Tables& tables = state.tables.live();
    std::string text;
    for (size_t count :
         {tables.routes.size(), tables.routes.distinct_routes(), tables.keys.size(), size_t{tables.parity},
          keys.keys.live().key_count(), keys.keys.live().secrets(1).size()})
      text += std::to_string(count) + ' ';
    for (const char* address :
         {"10.2.0.1", "10.2.3.1", "10.2.3.128", "10.2.3.135", "10.5.0.1", "2001:db8::1"}) {
      passport::RouteTable::Id id = tables.routes.ids().lookup(Address::parse(address));
      passport::PeerId peer = tables.origins[id].peer();
      text += '\n' + describe(tables.routes[id], 1) + ", peer " + std::to_string(tables.keys.as(peer));
      text += tables.keys.confirmed(peer) ? " confirmed" : "";
    }
    return text;
  }

  passport::State state;
  passport::TableUpdate update{state};
  piskes::State keys{state};
  piskes::KeyUpdate key_update{keys};
};

class Scarcity : public testing::TestWithParam<std::tuple<size_t, const char*>> {};

// One router meets all the failures, so whatever one leaves behind shows in the end.
TEST_P(Scarcity, ACommitChangesEveryTableOrNone) {
  auto [threads, start] = GetParam();
  Router router(threads), unhindered(1);
  std::string before = router.contents();
  unhindered.stage(start);
  unhindered.commit();
  ASSERT_NE(unhindered.contents(), before);

  // Room that a failed commit has made stays, so the next gets further with as many allocations.
  long repeats = *start ? 2 : 16, allocations = 0;
  for (long tries = 0;; allocations = ++tries / repeats) {
    router.stage(start);
    if (succeeds_within(allocations, [&] { router.commit(); })) break;
    router.update.abort();
    ASSERT_EQ(router.contents(), before) << "after " << allocations;
  }
  EXPECT_GT(allocations, 5);

  // With two copies, the second had no memory. Each of these commits shows the other one.
  for (int turn = 0; turn < 3; turn++) {
    EXPECT_EQ(router.contents(), unhindered.contents());
    router.key_update.stage("expire 1");
    router.commit();
  }
}

INSTANTIATE_TEST_SUITE_P(, Scarcity, testing::Combine(testing::Values(1, 2), testing::Values("", "clear\n")));

TEST(ScarcityInStaging, NothingStaysStaged) {
  Router router(1);
  std::string before = router.contents();
  auto stage = [&] { router.update.stage_routes("withdraw 10.5.0.0/16\nroute 10.2.0.0/16 7"); };
  for (long allocations = 0; !succeeds_within(allocations, stage); allocations++) {
    router.commit();
    ASSERT_EQ(router.contents(), before);
  }
  router.commit();
  EXPECT_NE(router.contents(), before);
}

TEST(ScarcityInFpac, AFailedCommitLeavesTheRatesAndCounts) {
  fpac::Node node(fpac::with_secret());
  std::string before = node.table.status();
  long allocations = 0;
  for (;; allocations++) {
    node.table.stage(fpac::with_secret("count=500 secret1=" + kOtherSecret));
    if (succeeds_within(allocations, [&] { node.table.commit(); })) break;
    node.table.commit();
    ASSERT_EQ(node.table.status(), before);
  }
  EXPECT_GT(allocations, 5);
  EXPECT_NE(node.table.status(), before);
}

}  // namespace
}  // namespace passgate
