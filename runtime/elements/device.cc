// Elements that receive and send on a network device, a batch per system call.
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
  int open_socket(uint16_t protocol, ErrorHandler* errh) {
    index_ = static_cast<int>(if_nametoindex(device_.c_str()));
    if (index_ == 0) return system_error(errh);
    socket_.reset(socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    sockaddr_ll address{};
    address.sll_family = AF_PACKET;
    address.sll_protocol = htons(protocol);
    address.sll_ifindex = index_;
    if (socket_ < 0 || bind(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) < 0)
      return system_error(errh);
    return 0;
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
  std::array<mmsghdr, kMaxBurst> messages_{};
  std::array<iovec, kMaxBurst> buffers_{};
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
    handler("kernel_drops").read = [this](String& text, ErrorHandler* errh) {
      tpacket_stats since_last_read{};
      socklen_t size = sizeof since_last_read;
      if (getsockopt(socket_, SOL_PACKET, PACKET_STATISTICS, &since_last_read, &size) < 0)
        return system_error(errh);
      text = std::to_string(kernel_drops_ += since_last_read.tp_drops);
      return 0;
    };
  }

  int initialize(ErrorHandler* errh) override {
    if (open_socket(ETH_P_ALL, errh) < 0) return -1;
    packet_mreq membership{index_, PACKET_MR_PROMISC, 0, {}};
    if (promiscuous_ && !set_option(SOL_PACKET, PACKET_ADD_MEMBERSHIP, membership)) return system_error(errh);
    // Linux takes a frame's VLAN tag off. Click puts it back only with PCAP.
    if (method_ == "PCAP" && !set_option(SOL_PACKET, PACKET_AUXDATA, 1)) return system_error(errh);
    // These only save work and loss, so a kernel may refuse them.
    set_option(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
    if (!set_option(SOL_SOCKET, SO_RCVBUFFORCE, kSocketBuffer))
      set_option(SOL_SOCKET, SO_RCVBUF, kSocketBuffer);

    storage_.reset(new unsigned char[burst_ * snapshot_length_]);
    for (size_t i = 0; i < burst_; i++) buffers_[i] = {&storage_[i * snapshot_length_], snapshot_length_};
    router()->loop().watch(socket_, POLLIN, [this] { receive(); });
    return 0;
  }

 private:
  static constexpr uint32_t kMaxHeadroom = 8190;
  // Holds what arrives at 100 Mbit/s while other processes have the CPU for a tenth of a second.
  static constexpr int kSocketBuffer = 2 << 20;

  struct Details {
    sockaddr_ll sender;
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(tpacket_auxdata))];
  };

  void receive() {
    for (size_t i = 0; i < burst_; i++) {
      Details& details = details_[i];
      messages_[i].msg_hdr = {&details.sender,
                              sizeof details.sender,
                              &buffers_[i],
                              1,
                              details.control,
                              sizeof details.control,
                              0};
    }
    // A link that goes down is reported once, as an error that this call clears.
    int received = recvmmsg(socket_, messages_.data(), burst_, MSG_TRUNC, nullptr);
    Timestamp now = timestamp_ ? Timestamp::now() : Timestamp();
    BatchBuilder batch;
    for (int i = 0; i < received; i++) {
      if (details_[i].sender.sll_pkttype == PACKET_OUTGOING) continue;
      uint32_t kept = std::min<uint32_t>(messages_[i].msg_len, snapshot_length_);
      WritablePacket* packet = Packet::make(headroom_, buffers_[i].iov_base, kept, 0);
      packet->set_extra_length(messages_[i].msg_len - kept);
      packet->set_timestamp_anno(now);
      batch.add(restore_vlan_tag(packet, messages_[i].msg_hdr));
    }
    count_ += batch.count();
    batch.send(*this, 0);
  }

  static Packet* restore_vlan_tag(WritablePacket* packet, msghdr& message) {
    cmsghdr* control = CMSG_FIRSTHDR(&message);
    if (!control || control->cmsg_type != PACKET_AUXDATA) return packet;
    tpacket_auxdata data{};
    std::memcpy(&data, CMSG_DATA(control), sizeof data);
    if (!(data.tp_status & TP_STATUS_VLAN_VALID) || packet->length() < ETH_HLEN) return packet;
    const uint16_t tag[] = {htons(data.tp_vlan_tpid), htons(data.tp_vlan_tci)};
    packet = packet->push(sizeof tag);
    std::memmove(packet->data(), packet->data() + sizeof tag, 2 * ETH_ALEN);
    std::memcpy(packet->data() + 2 * ETH_ALEN, tag, sizeof tag);
    return packet;
  }

  bool promiscuous_ = false;
  bool timestamp_ = true;
  uint16_t snapshot_length_ = 2046;
  uint32_t headroom_ = 256;
  std::unique_ptr<unsigned char[]> storage_;
  std::array<Details, kMaxBurst> details_{};
  uint64_t count_ = 0;
  uint64_t kernel_drops_ = 0;
};

// ToDevice(DEVNAME [, METHOD, BURST]): pulls frames and sends them. It waits for a busy device, and discards
// what the device cannot send.
class ToDevice : public DeviceElement {
 public:
  const char* class_name() const override { return "ToDevice"; }
  const char* port_count() const override { return PORTS_1_0; }
  const char* processing() const override { return PULL; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    Args args(conf, this, errh);
    return finish_configuring(args.read_mp("DEVNAME", device_), errh);
  }

  int initialize(ErrorHandler* errh) override {
    start_pulling(task_);
    timer_.initialize(this);
    return open_socket(0, errh);
  }

  void cleanup(CleanupStage) override { release(held_.size()); }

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
    if (held_.size() == before || held_.size() == burst_) send();
    task_.reschedule();
    return true;
  }

 private:
  // ENOBUFS means a full device queue, but also a veth whose peer is down or has a smaller MTU.
  static constexpr int kMaxRetries = 7;
  static constexpr int64_t kFirstRetryMicroseconds = 100;

  void send() {
    for (size_t i = 0; i < held_.size(); i++) {
      buffers_[i] = {const_cast<unsigned char*>(held_[i]->data()), held_[i]->length()};
      messages_[i].msg_hdr = {nullptr, 0, &buffers_[i], 1, nullptr, 0, 0};
    }
    int sent = sendmmsg(socket_, messages_.data(), held_.size(), 0);
    int error = errno;
    if (sent > 0) {
      retries_ = 0;
      release(sent);
    } else if (error == EAGAIN) {
      await_room();
    } else if (error == ENOBUFS && retries_ < kMaxRetries) {
      timer_.schedule_after(Timestamp::make_usec(kFirstRetryMicroseconds << retries_++));
    } else {
      // The retries stay used up until a frame gets through, so that a dead link holds no stale packets.
      if (std::exchange(reported_, error) != error) {
        std::cerr << "warning: ToDevice(" << device_.str() << "): " << std::strerror(error) << '\n';
      }
      release(1);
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

  void release(size_t count) {
    for (size_t i = 0; i < count; i++) held_[i]->kill();
    held_.erase(held_.begin(), held_.begin() + count);
  }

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
