#include <click/config.h>
#include "cllstate.hh"

#include <click/handler.hh>

#include "cllfiles.hh"
#include "clock.hh"
#include "core/lan/cll/link.hh"
#include "arguments.hh"

CLICK_DECLS

using namespace passgate;
using cll::Link;

namespace {

using Reader = std::string (*)(Link& link, uint64_t now);
using Writer = void (*)(Link& link, uint64_t now, std::string_view text);

String call_reader(Element* element, void* reader) {
  return to_click(static_cast<CLLState*>(element)->with_link(reinterpret_cast<Reader>(reader)));
}

int call_writer(const String& text, Element* element, void* writer, ErrorHandler* errh) {
  return attempt(errh, [&] {
    static_cast<CLLState*>(element)->with_link(
        [&](Link& link, uint64_t now) { reinterpret_cast<Writer>(writer)(link, now, to_view(text)); });
  });
}

std::string delays_text(Link& link, uint64_t) {
  std::string text;
  for (uint64_t delay : link.stats().delays) text += std::to_string(delay / kMicrosecond) + '\n';
  return text;
}

auto duration_arg(uint32_t longest_seconds) {
  return TextArg{[=](std::string_view word) { return parse_duration_up_to(word, longest_seconds); }};
}

// Runs `action` on a file's path, and puts the keyword and the path before its error.
template <typename Action>
auto using_file(const char* keyword, const String& name, Action action) {
  std::string path(to_view(name));
  try {
    return action(path);
  } catch (const InputError& error) {
    throw InputError(keyword + (' ' + path) + ": " + error.what());
  }
}

}  // namespace

CLLState::CLLState() = default;
CLLState::~CLLState() = default;

int CLLState::configure(Vector<String>& conf, ErrorHandler* errh) {
  String authority, key, certificate, state;
  cll::Settings settings;
  uint32_t peers = 1024;
  auto checks = number_arg(0, 1'000'000, "a number of checks a second");
  if (Args(conf, this, errh)
          .read_m("AUTHORITY", StringArg(), authority)
          .read_m("KEY", StringArg(), key)
          .read("CERTIFICATE", StringArg(), certificate)
          .read("STATE", StringArg(), state)
          .read("ENCRYPT", settings.encrypt)
          .read("MTU", number_arg(1280, 65535, "an MTU"), settings.mtu)
          .read("LEGACY", TextArg{cll::LegacyHost::parse_list}, settings.legacy)
          .read("LEGACY_BROADCAST", settings.legacy_broadcast)
          .read("ROLLOVER", duration_arg(86400), settings.rollover)
          .read("RETRY", duration_arg(60), settings.retry)
          .read("TRIES", number_arg(1, 1000, "a number of tries"), settings.tries)
          .read("SKEW", duration_arg(86400), settings.skew)
          .read("PEERS", number_arg(1, 65536, "a number of peers"), peers)
          .read("CHECKS", checks, settings.checks)
          .read("BROADCAST_CHECKS", checks, settings.broadcast_checks)
          .read("DISABLE", TextArg{cll::Defences::without}, settings.defences)
          .complete() < 0) {
    return -1;
  }
  return attempt(errh, [&] {
    cll::Key trusted = using_file(
        "AUTHORITY", authority, [](auto& path) { return cll::parse_authority(read_cll_file(path, false)); });
    cll::SigningKey own =
        using_file("KEY", key, [](auto& path) { return cll::parse_signing_key(read_cll_file(path, true)); });
    file_ =
        using_file("STATE", state, [&](auto& path) { return std::make_unique<CllStateFile>(path, peers); });
    auto link = std::make_unique<Link>(settings, trusted, own, file_->memory());
    using_file("CERTIFICATE", certificate, [&](auto& path) {
      if (!path.empty()) link->install(cll::parse_credential(read_cll_file(path, false)));
    });
    link_ = std::move(link);
  });
}

CLLState* CLLState::read_from(Args& args) {
  auto* state = read_state_arg<CLLState>(args, "CLLState");
  return state && state->link_ ? state : nullptr;
}

uint64_t CLLState::unix_time() {
  Frame frame{};
  FrameClock().set_unix_time(&frame, 1);
  return frame.time;
}

void CLLState::add_handlers() {
  auto add_reader_handler = [this](const char* name, Reader reader) {
    add_read_handler(name, call_reader, reinterpret_cast<void*>(reader));
  };
  auto add_writer_handler = [this](const char* name, Writer writer) {
    add_write_handler(name, call_writer, reinterpret_cast<void*>(writer), Handler::f_raw);
  };
  add_reader_handler("stats", [](Link& link, uint64_t) { return link.stats_text(); });
  add_reader_handler("delays", delays_text);
  add_reader_handler("peers", [](Link& link, uint64_t now) { return link.peers_text(now); });
  add_reader_handler("address", [](Link& link, uint64_t) { return link.address_text(); });
  add_reader_handler("certificate", [](Link& link, uint64_t) {
    return link.credential().empty() ? "" : cll::credential_text(link.credential());
  });
  add_writer_handler("certificate", [](Link& link, uint64_t, std::string_view text) {
    link.install(cll::parse_credential(text));
  });
  add_writer_handler("connect", [](Link& link, uint64_t now, std::string_view text) {
    Words words = split(text);
    link.connect(cll::parse_ipv4(words.size() == 1 ? words[0] : text), now);
  });
  add_writer_handler("rollover", [](Link& link, uint64_t now, std::string_view) { link.roll_over(now); });
  add_writer_handler("forget", [](Link& link, uint64_t, std::string_view) { link.forget(); });
  add_writer_handler("reset", [](Link& link, uint64_t, std::string_view) { link.stats() = {}; });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(CllFiles)
EXPORT_ELEMENT(CLLState)
