// Elements that receive and send on a network device: in through a ring, and out a batch per system call.
//
// Sending has no ring. A packet socket's costs as much as sendmmsg does, because the kernel still makes a
// buffer for each frame. AF_XDP is faster, but goes round the device's queueing discipline and tcpdump, which
// Click's frames pass through.
#include <click/timer.hh>
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <sys/socket.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <iostream>

#include "runtime/descriptor.hh"
#include "runtime/elements/ring.hh"
#include "runtime/elements/standard.hh"
#include "runtime/router.hh"

namespace engine {

// A packet socket on one device. It survives the link going down, and works again when it comes up.
class DeviceElement : public StandardElement {
 protected:
  static constexpr size_t kMaxBurst = 64;

  // Reads the arguments that both directions have, and completes them.
  int finish_configuring(Args& args, ErrorHandler* errh) {
    int burst = 1;
    if (args.read("METHOD", WordArg(), method_).read("BURST", burst).complete() < 0) return -1;
    if (method_ != "LINUX" && method_ != "PCAP") return errh->error("METHOD: expected LINUX or PCAP");
    if (burst < 1) return errh->error("BURST: must be at least 1");
    burst_ = std::min<size_t>(burst, kMaxBurst);
    return 0;
  }

  // The socket hears nothing until it is bound to a protocol, so no other device's frame slips in.
  bool open_socket() {
    index_ = static_cast<int>(if_nametoindex(device_.c_str()));
    if (index_ != 0) socket_.reset(socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    return socket_ >= 0;
  }

  bool bind_socket(uint16_t protocol) {
    sockaddr_ll address{};
    address.sll_family = AF_PACKET;
    address.sll_protocol = htons(protocol);
    address.sll_ifindex = index_;
    return bind(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  }

  template <typename T>
  bool set_option(int level, int name, const T& value) {
    return setsockopt(socket_, level, name, &value, sizeof value) == 0;
  }

  int system_error(ErrorHandler* errh) const {
    return errh->error("%s: %s", device_.c_str(), std::strerror(errno));
  }

  String device_;
  String method_ = "PCAP";
  size_t burst_ = 1;
  int index_ = 0;
  Descriptor socket_;
};

// FromDevice(DEVNAME [, PROMISC, SNAPLEN, HEADROOM, METHOD, BURST, TIMESTAMP, SNIFFER, OUTBOUND]): gives the
// frames that arrive at a device, and never those that leave by it.
class FromDevice : public DeviceElement {
 public:
  const char* class_name() const override { return "FromDevice"; }
  const char* port_count() const override { return PORTS_0_1; }
  const char* processing() const override { return PUSH; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    bool sniffer = true;
    bool outbound = false;
    Args args(conf, this, errh);
    args.read_mp("DEVNAME", device_)
        .read_p("PROMISC", promiscuous_)
        .read_p("SNAPLEN", snapshot_length_)
        .read("HEADROOM", headroom_)
        .read("TIMESTAMP", timestamp_)
        .read("SNIFFER", sniffer)
        .read("OUTBOUND", outbound);
    if (finish_configuring(args, errh) < 0) return -1;
    if (snapshot_length_ < ETH_HLEN) return errh->error("SNAPLEN: must be at least %d", ETH_HLEN);
    if (headroom_ > kMaxHeadroom) return errh->error("HEADROOM: must be at most %u", kMaxHeadroom);
    if (!sniffer || outbound)
      return errh->error("the builtin engine knows only SNIFFER true and OUTBOUND false");
    return 0;
  }

  void add_handlers() override {
    add_number_handler("count", count_);
    add_action_handler("reset_counts", [this] { count_ = 0; });
    // Click's kernel_drops starts again at each read. The second name tells a client that this one does not.
    for (const char* name : {"kernel_drops", "total_kernel_drops"}) {
      handler(name).read = [this](String& text, ErrorHandler*) {
        text = std::to_string(ring_.drops());
        return 0;
      };
    }
  }

  int initialize(ErrorHandler* errh) override {
    if (!open_socket() || !ring_.attach(socket_)) return system_error(errh);
    // These only save work and loss, so a kernel may refuse them.
    set_option(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
    if (!set_option(SOL_SOCKET, SO_RCVBUFFORCE, kSocketBuffer))
      set_option(SOL_SOCKET, SO_RCVBUF, kSocketBuffer);
    if (!bind_socket(ETH_P_ALL)) return system_error(errh);
    packet_mreq membership{index_, PACKET_MR_PROMISC, 0, {}};
    if (promiscuous_ && !set_option(SOL_PACKET, PACKET_ADD_MEMBERSHIP, membership)) return system_error(errh);

    router()->loop().add_source([this] { return receive(); });
    router()->loop().watch(socket_, POLLIN, [this] {
      if (!ring_.front()) clear_error();
    });
    return 0;
  }

 private:
  static constexpr uint32_t kMaxHeadroom = 8190;
  // For jumbo frames, which wait outside the ring. It takes memory only while they do.
  static constexpr int kSocketBuffer = 2 << 20;

  bool receive() {
    // Linux takes a frame's VLAN tag off. Click puts it back only with PCAP.
    bool keep_tags = ring_.front() && method_.str() == "PCAP";
    PacketList batch;
    size_t taken = 0;
    for (; taken < burst_ && ring_.front(); taken++, ring_.pop()) {
      const tpacket2_hdr& slot = *ring_.front();
      WritablePacket* packet = ring_.copy_front(headroom_, snapshot_length_);
      if (!packet) continue;
      if (timestamp_) packet->set_timestamp_anno(Timestamp::make_nsec(slot.tp_sec, slot.tp_nsec));
      batch.add(keep_tags ? restore_vlan_tag(packet, slot) : packet);
    }
    count_ += batch.count();
    send(0, batch);
    return taken > 0;
  }

  // A link that goes down is reported as an error, which ends every poll until it has been read.
  void clear_error() {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket_, SOL_SOCKET, SO_ERROR, &error, &size);
  }

  static Packet* restore_vlan_tag(WritablePacket* packet, const tpacket2_hdr& slot) {
    if (!(slot.tp_status & TP_STATUS_VLAN_VALID) || packet->length() < ETH_HLEN) return packet;
    const uint16_t tag[] = {htons(slot.tp_vlan_tpid), htons(slot.tp_vlan_tci)};
    packet = packet->push(sizeof tag);
    std::memmove(packet->data(), packet->data() + sizeof tag, 2 * ETH_ALEN);
    std::memcpy(packet->data() + 2 * ETH_ALEN, tag, sizeof tag);
    return packet;
  }

  bool promiscuous_ = false;
  bool timestamp_ = true;
  uint16_t snapshot_length_ = 2046;
  uint32_t headroom_ = 256;
  ReceiveRing ring_;
  uint64_t count_ = 0;
};

// ToDevice(DEVNAME [, METHOD, BURST]): pulls frames and sends them. It waits for a busy device. Sent frames
// leave by output 0, and those that the device cannot send by output 1, where these exist.
class ToDevice : public DeviceElement {
 public:
  const char* class_name() const override { return "ToDevice"; }
  const char* port_count() const override { return "1/0-2"; }
  const char* processing() const override { return PULL_TO_PUSH; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    Args args(conf, this, errh);
    return finish_configuring(args.read_mp("DEVNAME", device_), errh);
  }

  int initialize(ErrorHandler* errh) override {
    start_pulling(task_);
    timer_.initialize(this);
    return open_socket() && bind_socket(0) ? 0 : system_error(errh);
  }

  void cleanup(CleanupStage) override {
    for (Packet* packet : held_) packet->kill();
  }

  bool run_task(Task*) override {
    if (timer_.scheduled() || awaiting_room_) return false;
    size_t before = held_.size();
    while (held_.size() < burst_) {
      Packet* packet = input(0).pull();
      if (!packet) break;
      held_.push_back(packet);
    }
    if (held_.empty()) return false;
    // Other tasks give one packet at each turn, so a batch grows for as long as turns bring more.
    if (held_.size() == before || held_.size() == burst_) transmit();
    task_.reschedule();
    return true;
  }

 private:
  enum Output { kSent, kFailed };

  // ENOBUFS means a full device queue, but also a veth whose peer is down or has a smaller MTU.
  static constexpr int kMaxRetries = 7;
  static constexpr int64_t kFirstRetryMicroseconds = 100;

  void transmit() {
    for (size_t i = 0; i < held_.size(); i++) {
      buffers_[i] = {const_cast<unsigned char*>(held_[i]->data()), held_[i]->length()};
      messages_[i].msg_hdr = {nullptr, 0, &buffers_[i], 1, nullptr, 0, 0};
    }
    int sent = sendmmsg(socket_, messages_.data(), held_.size(), 0);
    int error = errno;
    if (sent > 0) {
      retries_ = 0;
      release(sent, kSent);
    } else if (error == EAGAIN) {
      await_room();
    } else if (error == ENOBUFS && retries_ < kMaxRetries) {
      timer_.schedule_after(Timestamp::make_usec(kFirstRetryMicroseconds << retries_++));
    } else {
      // The retries stay used up until a frame gets through, so that a dead link holds no stale packets.
      if (std::exchange(reported_, error) != error) {
        std::cerr << "warning: ToDevice(" << device_.str() << "): " << std::strerror(error) << '\n';
      }
      release(1, kFailed);
    }
  }

  void await_room() {
    awaiting_room_ = true;
    router()->loop().watch(socket_, POLLOUT, [this] {
      awaiting_room_ = false;
      task_.reschedule();
      router()->loop().unwatch(socket_);
    });
  }

  void release(size_t count, Output output) {
    PacketList batch;
    for (size_t i = 0; i < count; i++) batch.add(held_[i]);
    held_.erase(held_.begin(), held_.begin() + count);
    send(output, batch);
  }

  std::array<mmsghdr, kMaxBurst> messages_{};
  std::array<iovec, kMaxBurst> buffers_{};
  Task task_{this};
  Timer timer_{&task_};
  std::vector<Packet*> held_;
  bool awaiting_room_ = false;
  int retries_ = 0;
  int reported_ = 0;
};

EXPORT_ELEMENT(FromDevice)
EXPORT_ELEMENT(ToDevice)

}  // namespace engine
