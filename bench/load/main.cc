// Sends part of a capture through a router, and prints JSON for `passgate bench`.
//
//   passgate-bench-load MODE CAPTURE FIRST COUNT [TO=ETHERNET] [RATE=N]
//
//   flood     sends as fast as it can
//   windows   sends a window of frames, and waits until the router has passed them on
//   probes    sends one frame at a time, and gives each one's delay
//   paced     sends RATE frames a second, and stops early when its standard input is closed
//
// The frames have made-up sources, so the devices are no arguments: only the benchmark's namespaces have
// them.
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <optional>
#include <system_error>

#include "core/script.hh"
#include "core/time.hh"

namespace passgate::bench {
namespace {

using Bytes = std::vector<uint8_t>;
using Frames = std::vector<Bytes>;

constexpr const char* kSource = "load-source";
constexpr const char* kSink = "load-sink";
constexpr size_t kBurst = 32;
// Fits into a packet socket's default buffer, which is all that Click has.
constexpr size_t kWindow = 128;
constexpr uint16_t kMarkerType = ETH_P_802_EX1;

uint64_t nanoseconds(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }

uint64_t now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return nanoseconds(time);
}

bool readable_within(int descriptor, uint64_t wait) {
  pollfd watched{descriptor, POLLIN, 0};
  timespec timeout{static_cast<time_t>(wait / kSecond), static_cast<long>(wait % kSecond)};
  return ppoll(&watched, 1, &timeout, nullptr) > 0;
}

// A packet socket that hears one EtherType, so that other frames cost the router nothing on its account.
class Port {
 public:
  Port(const char* device, uint16_t type) : device_(device), socket_(socket(AF_PACKET, SOCK_RAW, 0)) {
    sockaddr_ll address{};
    address.sll_family = AF_PACKET;
    address.sll_protocol = htons(type);
    address.sll_ifindex = static_cast<int>(if_nametoindex(device));
    check(socket_ >= 0 && address.sll_ifindex != 0 &&
          bind(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  }
  Port(const Port&) = delete;
  ~Port() { close(socket_); }

  void stamp_arrivals() {
    int on = 1;
    check(setsockopt(socket_, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on) == 0);
  }

  void send(const Bytes* frames, size_t count) {
    std::array<iovec, kBurst> buffers{};
    std::array<mmsghdr, kBurst> messages{};
    while (count > 0) {
      size_t burst = std::min(count, kBurst);
      for (size_t i = 0; i < burst; i++) {
        buffers[i] = {const_cast<uint8_t*>(frames[i].data()), frames[i].size()};
        messages[i].msg_hdr = {nullptr, 0, &buffers[i], 1, nullptr, 0, 0};
      }
      int sent = sendmmsg(socket_, messages.data(), burst, 0);
      check(sent > 0);
      frames += sent;
      count -= sent;
    }
  }

  struct Arrival {
    std::array<uint8_t, ETH_ZLEN> start;
    uint64_t time;  // zero without stamp_arrivals
  };

  std::optional<Arrival> receive(uint64_t patience) {
    if (!readable_within(socket_, patience)) return std::nullopt;
    Arrival arrival{};
    iovec buffer{arrival.start.data(), arrival.start.size()};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(timespec))];
    msghdr message{nullptr, 0, &buffer, 1, control, sizeof control, 0};
    check(recvmsg(socket_, &message, 0) >= 0);
    timespec time{};
    if (cmsghdr* stamp = CMSG_FIRSTHDR(&message)) std::memcpy(&time, CMSG_DATA(stamp), sizeof time);
    arrival.time = nanoseconds(time);
    return arrival;
  }

 private:
  void check(bool worked) const {
    if (!worked) throw std::system_error(errno, std::generic_category(), device_);
  }

  const char* device_;
  int socket_;
};

// The capture is the workload's own, so it is classic pcap in this machine's byte order.
Frames read_frames(const std::string& path, size_t first, size_t count) {
  constexpr int kFileHeaderBytes = 24;
  struct {
    uint32_t seconds, fraction, captured, length;
  } record{};
  std::ifstream file(path, std::ios::binary);
  file.ignore(kFileHeaderBytes);
  Frames frames;
  Bytes frame;
  for (size_t number = 0; number < first + count; number++) {
    file.read(reinterpret_cast<char*>(&record), sizeof record);
    frame.resize(std::min<uint32_t>(record.captured, ETH_FRAME_LEN));
    file.read(reinterpret_cast<char*>(frame.data()), static_cast<std::streamsize>(frame.size()));
    if (!file || record.captured < ETH_ZLEN || record.captured > ETH_FRAME_LEN)
      throw InputError(path + ": packet " + std::to_string(number + 1) + " is missing or no Ethernet frame");
    if (number >= first) frames.push_back(frame);
  }
  return frames;
}

// A frame that is not IP follows each window, and tells when it is through.
void send_windows(Port& source, const Frames& frames) {
  Port sink(kSink, kMarkerType);
  Bytes marker(ETH_ZLEN);
  marker[2 * ETH_ALEN] = kMarkerType >> 8;
  marker[2 * ETH_ALEN + 1] = kMarkerType & 0xff;
  for (size_t sent = 0; sent < frames.size(); sent += kWindow) {
    source.send(&frames[sent], std::min(kWindow, frames.size() - sent));
    source.send(&marker, 1);
    if (!sink.receive(20 * kSecond)) throw std::runtime_error("the router has stopped forwarding");
  }
}

// From just before the system call until Linux stamps the frame at the sink. A forged frame never arrives.
std::vector<uint64_t> send_probes(Port& source, const Frames& frames) {
  constexpr size_t kSourceAddress = ETH_HLEN + 12;
  constexpr useconds_t kIdleMicroseconds = 200;  // so that each finds the router asleep
  Port sink(kSink, ETH_P_IP);
  sink.stamp_arrivals();
  std::vector<uint64_t> delays;
  for (const Bytes& frame : frames) {
    usleep(kIdleMicroseconds);
    uint64_t start = now(CLOCK_REALTIME);
    source.send(&frame, 1);
    while (auto arrival = sink.receive(kSecond / 10)) {
      if (std::memcmp(&arrival->start[kSourceAddress], &frame[kSourceAddress], sizeof(in_addr)) != 0)
        continue;
      delays.push_back(arrival->time - start);
      break;
    }
  }
  return delays;
}

// Goes round the frames until `limit` have been sent, and returns how many were. It does not catch up after
// it has been held up itself, because the burst would be blamed on the router.
size_t send_paced(Port& source, const Frames& frames, uint64_t rate, size_t limit) {
  size_t sent = 0;
  for (uint64_t due = 0; sent < limit;) {
    uint64_t time = now(CLOCK_MONOTONIC);
    due = std::max(due, time);
    if (readable_within(STDIN_FILENO, due - time)) break;
    size_t next = sent % frames.size();
    size_t burst = std::min(kBurst, frames.size() - next);
    source.send(&frames[next], burst);
    sent += burst;
    due += burst * kSecond / rate;
  }
  return sent;
}

void run(const Words& words) {
  constexpr uint64_t kMostFrames = 1 << 26;
  constexpr uint64_t kLongestSeconds = 120;
  if (words.size() < 4) throw InputError("expected MODE CAPTURE FIRST COUNT [TO=ETHERNET] [RATE=N]");
  Frames frames =
      read_frames(std::string(words[1]), parse_number(words[2], 0, kMostFrames, "a frame's number"),
                  parse_number(words[3], 1, kMostFrames, "a number of frames"));
  uint64_t rate = 1000;
  for (std::string_view word : Words(words.begin() + 4, words.end())) {
    auto [name, value] = split_property(word);
    uint8_t address[ETH_ALEN];
    if (name == "RATE") {
      rate = parse_number(value, 1, 1'000'000, "a rate");
    } else if (name == "TO" && parse_hex(value, address, sizeof address)) {
      for (Bytes& frame : frames) std::memcpy(frame.data(), address, sizeof address);
    } else {
      throw InputError(quoted(word) + " is not RATE=N, or TO= with twelve hexadecimal digits");
    }
  }

  Port source(kSource, 0);
  size_t sent = frames.size();
  std::string delays;
  uint64_t start = now(CLOCK_THREAD_CPUTIME_ID);
  if (words[0] == "flood") {
    source.send(frames.data(), frames.size());
  } else if (words[0] == "windows") {
    send_windows(source, frames);
  } else if (words[0] == "probes") {
    for (uint64_t delay : send_probes(source, frames))
      delays.append(delays.empty() ? "" : ", ").append(std::to_string(delay));
  } else if (words[0] == "paced") {
    sent = send_paced(source, frames, rate, rate * kLongestSeconds);
  } else {
    throw InputError(quoted(words[0]) + " is not flood, windows, probes or paced");
  }
  std::printf("{\"sent\": %zu, \"cpu_ns\": %s, \"delays_ns\": [%s]}\n", sent,
              std::to_string(now(CLOCK_THREAD_CPUTIME_ID) - start).c_str(), delays.c_str());
}

}  // namespace
}  // namespace passgate::bench

int main(int count, char** arguments) {
  try {
    passgate::bench::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "passgate-bench-load: %s\n", error.what());
    return 2;
  }
}
