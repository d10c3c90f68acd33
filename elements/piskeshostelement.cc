#include <click/config.h>
#include "piskeshostelement.hh"

#include <click/error.hh>

#include "arguments.hh"
#include "core/passport/shim.hh"
#include "core/passport/table_text.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::piskes;

namespace {

std::vector<Address> parse_public(std::string_view text) {
  std::vector<Address> addresses;
  for (std::string_view word : split(text)) {
    Address address = Address::parse(word);
    if (first_of_family(addresses, address.v6)) throw InputError("takes one address of each family at most");
    addresses.push_back(address);
  }
  return addresses;
}

}  // namespace

int PiskesHostElement::configure_from(Args& args) {
  piskes_ = PiskesState::read_from(args);
  return piskes_ ? configure_with_state(args) : -1;
}

PrefixSet PiskesHostElement::read_prefixes(Args& args, const char* keyword, bool mandatory) {
  std::vector<Prefix> prefixes;
  auto parser = list_arg(Prefix::parse);
  (mandatory ? args.read_m(keyword, parser, prefixes) : args.read(keyword, parser, prefixes)).execute();
  PrefixSet set;
  for (const Prefix& prefix : prefixes) set.add(prefix);
  return set;
}

std::vector<Address> PiskesHostElement::read_public(Args& args) {
  std::vector<Address> addresses;
  args.read("PUBLIC", TextArg{parse_public}, addresses).execute();
  return addresses;
}

Middlebox PiskesHostElement::read_middlebox(Args& args) {
  Middlebox box{read_prefixes(args, "HOSTS", true), read_prefixes(args, "PEERS", true),
                read_prefixes(args, "EXCEPT", false), read_public(args)};
  args.read("MTU", mtu_arg(), box.mtu).execute();
  return box;
}

uint32_t PiskesHostElement::read_nonce(Args& args, uint32_t largest) {
  uint32_t nonce = load32(random_block().data()) & largest;
  args.read("NONCE", number_arg(0, largest, "a counter value"), nonce).execute();
  return nonce;
}

uint8_t PiskesHostElement::read_shim_protocol(Args& args) {
  uint8_t number = passport::kDefaultProtocol;
  args.read("PROTOCOL", TextArg{passport::parse_shim_protocol}, number).execute();
  return number;
}

Freshness* PiskesHostElement::complete_with_freshness(Args& args, uint32_t rate) {
  Freshness::Settings settings;
  settings.rate = rate;
  if (args.read("WINDOW", TextArg{parse_duration}, settings.window)
          .read("RATE", number_arg(1, UINT32_MAX, "a number of packets"), settings.rate)
          .complete() < 0) {
    return nullptr;
  }
  try {
    seen_ = std::make_unique<Freshness>(settings, 1);
  } catch (const InputError& error) {
    args.errh()->error("RATE: %s", error.what());
    return nullptr;
  } catch (const std::bad_alloc&) {
    args.errh()->error("there is too little memory for this RATE and WINDOW");
    return nullptr;
  }
  Frame start{};
  piskes_->clock().set_unix_time(&start, 1);
  seen_->refuse_before(start.time);
  return seen_.get();
}

void PiskesHostElement::process(Frame* frames, size_t count) {
  std::lock_guard lock(lock_);
  piskes_->clock().set_unix_time(frames, count);
  HostView view(piskes_->state(), current_thread());
  for (size_t i = 0; i < count; i++) step(view, frames[i], i);
}

void PiskesHostElement::add_handlers() {
  FrameElement::add_handlers();
  if (!seen_) return;
  add_read_handler("load", [](Element* element, void*) {
    auto* self = static_cast<PiskesHostElement*>(element);
    std::lock_guard lock(self->lock_);
    return number_text(self->seen_->load());
  });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
ELEMENT_PROVIDES(PiskesHostElement)
