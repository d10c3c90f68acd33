#include <click/config.h>
#include "replayfilter.hh"

#include <cstdio>
#include <new>
#include <optional>
#include <string>

#include "passportstate.hh"
#include "arguments.hh"

CLICK_DECLS

using namespace passgate;

namespace {

constexpr uint32_t kMaxSources = 16'000'000;
constexpr uint32_t kLookSeconds = 1;
constexpr uint32_t kQuietSeconds = 60;  // after a warning

}  // namespace

int ReplayFilter::configure(Vector<String>& conf, ErrorHandler* errh) {
  seed_.note_arguments(conf);
  Args args(conf, this, errh);
  PassportState* owner = PassportState::read_from(args);
  if (!owner) return -1;
  passport::State& state = owner->state();
  if (state.replay) return errh->error("%s has a ReplayFilter already", owner->name().c_str());

  clock_ = owner->clock();

  using Settings = replay::Settings;
  Settings settings;
  settings.interval = state.settings.interval;
  settings.delay = settings.interval / 10;
  uint32_t sources = replay::kDefaultSources;
  String path;
  Block secret = random_block();
  if (args.read("RATE", number_arg(1, UINT32_MAX, "a number of packets per second"), settings.rate)
              .read("JITTER", TextArg{parse_duration}, settings.jitter)
              .read("DELAY", TextArg{parse_duration}, settings.delay)
              .read("WINDOW", number_arg(1, Settings::kMaxWindow, "a window's length"), settings.window)
              .read("FILTERS", number_arg(2, Settings::kMaxFilters, "a number of filters"), settings.filters)
              .read("ROTATION", TextArg{parse_duration}, settings.rotation)
              .read("BLOCKS", number_arg(1, Settings::kMaxBlocks, "a number of blocks"), settings.blocks)
              .read("HASHES", number_arg(1, Settings::kMaxHashes, "a number of hashes"), settings.hashes)
              .read("SOURCES", number_arg(1, kMaxSources, "a number of sources"), sources)
              .read("FILE", StringArg(), path)
              .read("SEED", Seed::arg(), secret)
              .complete() < 0 ||
      attempt(errh, [&] { settings.check(); }) < 0) {
    return -1;
  }

  auto start = [&] {
    memory_ = std::make_unique<WindowFile>(path.c_str(), sources);
    try {
      suppressor_ = std::make_unique<replay::Suppressor>(settings, secret, memory_->slots(),
                                                         memory_->slot_count(), state.settings.threads);
    } catch (const std::bad_alloc&) {
      throw InputError("there is no memory for " + std::to_string(settings.filters) + " filters of " +
                       std::to_string(settings.blocks) + " blocks");
    }
    state.replay = suppressor_.get();
  };
  return attempt(errh, start, path.empty() ? "" : path.c_str() + std::string(": "));
}

int ReplayFilter::initialize(ErrorHandler*) {
  warning_timer_.initialize(this);
  warning_timer_.schedule_after(Timestamp::make_nsec(kLookSeconds, 0));
  return 0;
}

void ReplayFilter::run_timer(Timer* timer) {
  uint64_t overloads = suppressor_->gauges().overloads;
  bool overloaded = overloads > overloads_reported_;
  if (overloaded) {
    std::fprintf(stderr,
                 "%s: warning: traffic exceeds the planned RATE, so more honest packets are dropped\n",
                 name().c_str());
  }
  overloads_reported_ = overloads;
  timer->schedule_after(Timestamp::make_nsec(overloaded ? kQuietSeconds : kLookSeconds, 0));
}

template <auto gauge>
String ReplayFilter::read_gauge(Element* element, void*) {
  auto& self = *static_cast<ReplayFilter*>(element);
  Frame now{};  // its time stays zero, which changes nothing, where the packets are the clock
  self.clock_.set_steady_time(&now, 1);
  return number_text(self.suppressor_->gauges(now.time).*gauge);
}

void ReplayFilter::add_handlers() {
  seed_.hide_in(this);
  using Gauges = replay::Suppressor::Gauges;
  add_read_handler("checked", read_gauge<&Gauges::checked>);
  add_read_handler("fill", read_gauge<&Gauges::fill>);
  add_read_handler("load", read_gauge<&Gauges::load>);
  add_read_handler("overloads", read_gauge<&Gauges::overloads>);
  add_read_handler("sources", read_gauge<&Gauges::sources>);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(WindowFile)
EXPORT_ELEMENT(ReplayFilter)
