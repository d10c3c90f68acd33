#include <click/config.h>
#include "puzzlesolver.hh"

#include <csignal>
#include <utility>

#include "clock.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::puzzles;

namespace {

constexpr uint64_t kCollectionInterval = kMillisecond;  // only while a puzzle is being solved

}  // namespace

int PuzzleSolver::configure_from(Args& args) {
  BidderSettings settings;
  args.read("MTU", mtu_arg(), settings.mtu).read("EAGER", settings.eager);
  if (complete_terms(args, settings, 2048, 14) < 0) return -1;
  if (settings.padding > settings.mtu + kEthernetHeaderSize)
    return args.errh()->error("PADDING exceeds the MTU");
  bidder_ = std::make_unique<Bidder>(std::move(settings));
  return 0;
}

int PuzzleSolver::initialize(ErrorHandler* errh) {
  // The worker inherits this mask. A signal that it took would not wake the engine.
  sigset_t all, former;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &former);
  worker_ = std::thread([this] { work(); });
  pthread_sigmask(SIG_SETMASK, &former, nullptr);
  return PuzzleElement::initialize(errh);
}

void PuzzleSolver::process(Frame* frames, size_t count) {
  FrameClock().set_steady_time(frames, count);
  std::optional<Beacons> held = beacons();
  std::unique_lock lock(lock_);
  bidder_->set_active(active());
  for (size_t i = 0; i < count; i++) {
    Buffer inquiry = bidder_->take(frames[i], held ? &*held : nullptr);
    if (!inquiry.empty()) new_frames().push_back({i, Exit::onward, std::move(inquiry)});
  }
  dispatch(std::move(lock));
}

void PuzzleSolver::hear(Frame* frames, size_t count) {
  std::unique_lock lock(lock_);
  for (size_t i = 0; i < count; i++) bidder_->hear(frames[i]);
  dispatch(std::move(lock));
}

void PuzzleSolver::dispatch(std::unique_lock<std::mutex> lock) {
  if (!bidder_->has_work()) return;
  lock.unlock();
  job_added_.notify_one();
  wake_after(kCollectionInterval);
}

std::vector<Buffer> PuzzleSolver::wake() {
  std::unique_lock lock(lock_);
  std::vector<Buffer> paid = std::exchange(paid_, {});
  bool more = bidder_->has_work();
  lock.unlock();
  if (more) wake_after(kCollectionInterval);
  return paid;
}

void PuzzleSolver::work() {
  std::unique_lock lock(lock_);
  while (!stopping_) {
    std::optional<Job> job = bidder_->next_job();
    if (!job) {
      job_added_.wait(lock);
      continue;
    }
    lock.unlock();
    std::optional<Buffer> answer = job->puzzle.solve(&stopping_);
    lock.lock();
    if (!answer) return;
    paid_.insert(paid_.end(), job->copies, bidder_->finish(*job, *answer));
    solved_++;
  }
}

void PuzzleSolver::stop() {
  if (!worker_.joinable()) return;
  {
    std::lock_guard lock(lock_);
    stopping_ = true;
  }
  job_added_.notify_one();
  worker_.join();
}

void PuzzleSolver::add_handlers() {
  PuzzleElement::add_handlers();
  add_read_handler("solved", [](Element* self, void*) {
    return number_text(static_cast<PuzzleSolver*>(self)->solved_.load());
  });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(PuzzleElement)
EXPORT_ELEMENT(PuzzleSolver)
