#include <click/config.h>
#include "passportverify.hh"

#include <click/error.hh>

#include "arguments.hh"
#include "core/passport/table_text.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

namespace {

std::pair<uint64_t, Asn> parse_member(std::string_view word) {
  Words sides = split(word, "=");
  std::optional<uint64_t> address = sides.size() == 2 ? parse_ethernet(sides[0]) : std::nullopt;
  if (!address) throw InputError(quoted(word) + " is not of the form ETHERNET=AS");
  return {*address, parse_asn(sides[1])};
}

}  // namespace

int PassportVerify::configure_from(Args& args) {
  passport_ = PassportState::read_from(args);
  ExternalPort port;
  std::vector<std::pair<uint64_t, Asn>> members;
  std::vector<InterfaceAddress> links;
  std::vector<Prefix> customer;
  if (!passport_ ||
      args.read("NEIGHBOR", TextArg{parse_asn}, port.neighbor)
              .read("EXCHANGE", list_arg(parse_member), members)
              .read("RELATION", choice_arg<bool>({{"customer", true}, {"peer", false}, {"provider", false}}),
                    port.faces_customer)
              .read("LINK", list_arg(InterfaceAddress::parse), links)
              .read("CUSTOMER", list_arg(Prefix::parse), customer)
              .complete() < 0) {
    return -1;
  }
  if (port.neighbor == kNoAs && members.empty())
    return args.errh()->error("NEIGHBOR or EXCHANGE is required");

  port.exchange.insert(members.begin(), members.end());
  for (const Prefix& prefix : customer) port.customer.add(prefix);
  for (const InterfaceAddress& link : links) {
    port.link.add(link.subnet);
    passport_->state().settings.links.add(link.subnet);
  }
  for (size_t thread = 0; thread < thread_count(); thread++) {
    verifiers_.push_back(std::make_unique<Verifier>(passport_->state(), port, thread));
  }
  return 0;
}

void PassportVerify::process(Frame* frames, size_t count) {
  if (passport_->state().replay) passport_->clock().set_steady_time(frames, count);
  verifiers_[current_thread()]->verify(frames, count);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportVerify)
