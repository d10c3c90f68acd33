// Control handlers: ControlSocket's protocol, and every table language and write handler behind it.
//
// The first piece's low three bits choose a config. With the next bit, the other pieces are what a client
// sends, one at a time. Without it each is a handler's name, a newline, and the text to write or the
// parameter to read with.
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>

#include "core/lan/cll/testing.hh"
#include "core/text.hh"
#include "fuzz/native/frames.hh"
#include "fuzz/native/sandbox.hh"
#include "runtime/descriptor.hh"
#include "runtime/router.hh"

namespace passgate::fuzz::control {
namespace {

using engine::Status;

// The element under test is `it`. The readings must show every table that its handlers can change.
struct Setup {
  const char* config;
  const char* readings;
};

constexpr Setup kSetups[] = {
    {"it :: PassportState(1, PREFIXES 10.1.0.0/24);",
     "route_count,peers,mode,lease,lookup 10.5.0.1,lookup 2001:db8:5::1"},
    {"it :: PiskesState(64500);", "route_count,key_count,epochs"},
    {"it :: FpacState;", "status"},
    {"it :: CLLState(AUTHORITY authority, KEY key, PEERS 2);", "certificate,address,stats"},
    {"it :: PuzzleBeacons;", "current"},
    {"Idle -> it :: PuzzleGuard(PORTS 53) -> Discard;", "active,count"},
    {"it :: FromDump(empty.pcap, ACTIVE false) -> counter :: Counter -> queue :: Queue -> Discard;", "count"},
};
constexpr size_t kLinkSetup = 3, kCaptureSetup = 6;

engine::Graph graph_of(size_t setup, bool with_socket) {
  static std::map<std::pair<size_t, bool>, engine::Graph> parsed;
  auto [entry, is_new] = parsed.try_emplace({setup, with_socket});
  if (is_new) {
    std::string socket = with_socket ? "ControlSocket(UNIX, socket);" : "";
    Sandbox::write_file("config", "require(passgate);" + socket + kSetups[setup].config);
    entry->second = engine::load_graph("config", {});
  }
  return entry->second;
}

void write_files(size_t setup) {
  if (setup == kCaptureSetup) {
    constexpr uint32_t kHeader[] = {0xA1B2C3D4, 0x00040002, 0, 0, 65535, 1};
    Sandbox::write_file("empty.pcap", {reinterpret_cast<const char*>(kHeader), sizeof kHeader});
  } else if (setup == kLinkSetup) {
    static const std::string authority = [] {
      passgate::cll::Key key = passgate::cll::SigningKey(passgate::cll::kAuthoritySeed).public_key();
      std::string text = passgate::cll::credential_text({key.begin(), key.end()});
      return "passgate-cll-authority" + text.substr(text.find(' '));
    }();
    Sandbox::write_file("authority", authority);
    Sandbox::write_file("key", "passgate-cll-key 1 01" + std::string(62, '0'));
  }
}

std::string read_tables(engine::Router& router, const Setup& setup) {
  std::string all;
  for (std::string_view reading : split(setup.readings, ",")) {
    Words words = split(reading);
    String text = std::string(words.size() > 1 ? words[1] : "");
    require(router.call("it." + std::string(words[0]), Handler::f_read, text) == Status::ok,
            "a table can be read");
    all.append(text.str()).append("\n");
  }
  return all;
}

void require_fit_to_show(const std::string& message) {
  constexpr size_t kKeyDigits = 32;
  size_t run = 0;
  for (unsigned char c : message) {
    run = std::isxdigit(c) ? run + 1 : 0;
    require(c >= ' ' && run < kKeyDigits, "a refusal is one line, and shows nothing like a key");
  }
  require(!message.empty(), "a refusal names its cause");
}

void call_handlers(engine::Router& router, const Setup& setup, const Pieces& input) {
  for (size_t i = 1; i < input.size(); i++) {
    size_t end = std::min(input[i].find('\n'), input[i].size());
    std::string name(input[i].substr(0, end));
    std::string given(input[i].substr(std::min(end + 1, input[i].size())));
    String text = given;
    if (router.call("it." + name, Handler::f_read, text) == Status::no_handler) continue;

    std::string before = read_tables(router, setup);
    text = given;
    Status status = router.call("it." + name, Handler::f_write, text);
    if (status == Status::ok) note_reached(name);
    if (status != Status::refused) continue;
    note_reached("refused");
    require_fit_to_show(text.str());
    // A table's refusal also discards all that was staged.
    text = "";
    if (name == "routes" || name == "keys" || name == "reservations")
      router.call("it.commit", Handler::f_write, text);
    require(read_tables(router, setup) == before, "a refused write changes nothing");
  }
}

// A greeting, and then status lines, each of which may announce data.
void require_well_formed(std::string_view replies) {
  for (bool first = true; !replies.empty(); first = false) {
    size_t end = replies.find("\r\n");
    require(end != std::string_view::npos && replies.find('\n') == end + 1, "a reply's line ends in CR LF");
    std::string_view line = replies.substr(0, end);
    replies.remove_prefix(end + 2);
    size_t number = 0;
    if (line.substr(0, 5) == "DATA ") {
      std::from_chars(line.begin() + 5, line.end(), number);
      require(number <= replies.size(), "all the data that was announced comes");
      replies.remove_prefix(number);
    } else if (!first) {
      require(std::from_chars(line.begin(), line.end(), number).ptr == line.begin() + 3,
              "a reply has a code");
      note_reached(line.substr(0, 3));
    }
  }
}

void converse(engine::Router& router, const Pieces& input) {
  engine::Descriptor client(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{AF_UNIX, "socket"};
  require(connect(client, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "the socket listens");

  size_t next = 1;
  bool closed = false;
  std::string replies;
  router.loop().add_source([&] {
    advance_clock(kMillisecond);
    if (next < input.size()) send(client, input[next].data(), input[next].size(), MSG_NOSIGNAL);
    if (next++ == input.size()) shutdown(client, SHUT_WR);
    char buffer[4096];
    ssize_t size = 0;
    while ((size = recv(client, buffer, sizeof buffer, 0)) > 0) replies.append(buffer, size);
    closed = size == 0 || errno != EAGAIN;
    if (closed) router.loop().stop();
    return true;
  });
  router.loop().run();
  if (closed) require_well_formed(replies);  // else the client has written `stop`
}

const bool added = add_target("control", [](const Pieces& input) {
  Choices choices(input);
  size_t setup = choices.number(3) % std::size(kSetups);
  bool by_socket = choices.flag();
  Sandbox sandbox;
  write_files(setup);
  engine::Router router(graph_of(setup, by_socket));
  by_socket ? converse(router, input) : call_handlers(router, kSetups[setup], input);
});

}  // namespace
}  // namespace passgate::fuzz::control
