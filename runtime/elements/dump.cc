// Elements that read and write classic pcap files. libpcap would not do: it also takes pcapng, and cuts
// packets to the file's snapshot length, whereas Click does neither.
#include <byteswap.h>
#include <fcntl.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <set>

#include "runtime/descriptor.hh"
#include "runtime/elements/standard.hh"
#include "runtime/router.hh"

namespace engine {
namespace {

constexpr uint32_t kMicrosecondMagic = 0xa1b2c3d4;
constexpr uint32_t kNanosecondMagic = 0xa1b23c4d;
constexpr uint32_t kEthernet = 1;

struct FileHeader {
  uint32_t magic;
  uint16_t major_version;
  uint16_t minor_version;
  uint32_t unused[2];
  uint32_t snapshot_length;
  uint32_t link_type;
};

struct RecordHeader {
  uint32_t seconds;
  uint32_t fraction;
  uint32_t captured_length;
  uint32_t length;
};

struct CloseFile {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, CloseFile>;

// Reads a file or a pipe in large pieces, and lends out its bytes where they lie. A packet takes less time
// than one call of fread.
class Reader {
 public:
  bool open(const char* path) {
    file_.reset(::open(path, O_RDONLY | O_CLOEXEC));
    return is_open();
  }
  bool is_open() const { return file_ >= 0; }
  void close() { file_.reset(-1); }

  // The next bytes, which last until the next call; null if the file has fewer.
  const unsigned char* take(size_t size) {
    if (end_ - next_ < size && !refill(size)) return nullptr;
    next_ += size;
    return &buffer_[next_ - size];
  }

  template <typename Header>
  bool take_into(Header& header) {
    const unsigned char* bytes = take(sizeof header);
    if (bytes) std::memcpy(&header, bytes, sizeof header);
    return bytes;
  }

  // After `take` has failed: whether that was at the very end of the file.
  bool finished() const { return next_ == end_ && !failed_; }

 private:
  bool refill(size_t size) {
    std::memmove(buffer_.data(), &buffer_[next_], end_ - next_);
    end_ -= std::exchange(next_, 0);
    while (end_ < size) {
      ssize_t got = read(file_, &buffer_[end_], kLongest - end_);
      failed_ = got < 0;
      if (got <= 0) return false;
      end_ += got;
    }
    return true;
  }

  static constexpr size_t kLongest = 1 << 16;

  Descriptor file_;
  std::array<unsigned char, kLongest + 1> buffer_;  // one more, so that its end has an address
  size_t next_ = 0;
  size_t end_ = 0;
  bool failed_ = false;
};

bool reaches_queue(const Element* element, std::set<const Element*>& seen) {
  if (element->stores_packets()) return true;
  for (int port = 0; port < element->noutputs(); port++) {
    const Element* next = element->output(port).element();
    if (next && seen.insert(next).second && reaches_queue(next, seen)) return true;
  }
  return false;
}

}  // namespace

// FromDump(FILENAME [, STOP, ACTIVE]): gives a file's packets, with their timestamps, as fast as they are
// taken.
class FromDump : public StandardElement {
 public:
  const char* class_name() const override { return "FromDump"; }
  const char* port_count() const override { return PORTS_0_1; }
  void wake_on_packets(Task* task) override { listeners_.push_back(task); }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    return Args(conf, this, errh)
        .read_mp("FILENAME", FilenameArg(), path_)
        .read_p("STOP", stop_)
        .read("ACTIVE", active_)
        .complete();
  }

  void add_handlers() override {
    add_number_handler("count", count_);
    handler("active").write = [this](String& text, ErrorHandler* errh) {
      if (!BoolArg::parse(text, active_, ArgContext(this, errh))) return -1;
      for (Task* task : listeners_) task->reschedule();
      return 0;
    };
  }

  int initialize(ErrorHandler* errh) override {
    if (!file_.open(path_.c_str())) return errh->error("%s: %s", path_.c_str(), std::strerror(errno));
    if (!read_file_header()) return errh->error("%s: not a classic pcap file", path_.c_str());
    if (output_is_push(0)) {
      // Click reads one packet at each turn. A batch would overflow a queue that keeps up with that.
      std::set<const Element*> seen;
      burst_ = reaches_queue(this, seen) ? 1 : kBatch;
      task_.initialize(this, true);
      wake_on_packets(&task_);
    }
    return 0;
  }

  bool run_task(Task*) override {
    PacketBatch* batch = pull_batch(0, burst_);
    if (!batch) return false;
    output_push_batch(0, batch);
    task_.reschedule();
    return true;
  }

  Packet* pull(int) override { return active_ && file_.is_open() ? read_packet() : nullptr; }

  PacketBatch* pull_batch(int, unsigned max) override {
    return active_ && file_.is_open() ? PacketList::gather(max, [this] { return read_packet(); }) : nullptr;
  }

 private:
  static constexpr uint32_t kHeadroom = 256;
  static constexpr unsigned kBatch = 32;

  Packet* read_packet() {
    RecordHeader record{};
    if (!file_.take_into(record)) return file_.finished() ? finish() : give_up("is cut short");
    uint32_t captured = native(record.captured_length);
    uint32_t length = native(record.length);
    if (captured > UINT16_MAX) return give_up("is longer than 65535 bytes");
    const unsigned char* data = file_.take(captured);
    if (!data) return give_up("is cut short");
    WritablePacket* packet = Packet::make(kHeadroom, data, std::min(captured, length), 0);
    packet->set_extra_length(length - packet->length());
    packet->set_timestamp_anno(
        Timestamp::make_nsec(native(record.seconds), native(record.fraction) * (nano_ ? 1 : 1000)));
    count_++;
    return packet;
  }

  uint32_t native(uint32_t number) const { return swapped_ ? bswap_32(number) : number; }

  bool read_file_header() {
    FileHeader header{};
    if (!file_.take_into(header)) return false;
    swapped_ = header.magic != kMicrosecondMagic && header.magic != kNanosecondMagic;
    nano_ = native(header.magic) == kNanosecondMagic;
    auto is = [this](uint16_t field, uint16_t value) {
      return field == (swapped_ ? bswap_16(value) : value);
    };
    return (nano_ || native(header.magic) == kMicrosecondMagic) && is(header.major_version, 2) &&
           is(header.minor_version, 4);
  }

  Packet* finish() {
    file_.close();
    if (stop_) router()->loop().stop();
    return nullptr;
  }

  Packet* give_up(const char* cause) {
    router()->fail(this, path_.str() + ": packet " + std::to_string(count_ + 1) + " " + cause);
    file_.close();
    return nullptr;
  }

  String path_;
  bool stop_ = false;
  bool active_ = true;
  Reader file_;
  bool swapped_ = false;
  bool nano_ = false;
  unsigned burst_ = 1;
  uint64_t count_ = 0;
  Task task_{this};
  std::vector<Task*> listeners_;
};

// ToDump(FILENAME [, SNAPLEN, ENCAP, NANO, EXTRA_LENGTH, UNBUFFERED]): writes packets to a file, and passes
// them on if it has an output.
class ToDump : public StandardElement {
 public:
  const char* class_name() const override { return "ToDump"; }
  const char* port_count() const override { return "1/0-1"; }
  // Last, so that a missing input is found before the old output is lost.
  int configure_phase() const override { return CONFIGURE_PHASE_DEFAULT + 100; }
  void add_handlers() override { add_number_handler("count", count_); }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    String encapsulation = "ETHER";
    Args args(conf, this, errh);
    args.read_mp("FILENAME", FilenameArg(), path_)
        .read_p("SNAPLEN", snapshot_length_)
        .read_p("ENCAP", WordArg(), encapsulation)
        .read("NANO", nano_)
        .read("EXTRA_LENGTH", extra_length_)
        .read("UNBUFFERED", unbuffered_);
    if (args.complete() < 0) return -1;
    if (snapshot_length_ == 0) snapshot_length_ = UINT32_MAX;
    for (std::string_view suffix : {".gz", ".bz2", ".Z"}) {
      std::string_view path = path_.str();
      if (path.substr(path.size() - std::min(path.size(), suffix.size())) == suffix) {
        return errh->error("FILENAME: the builtin engine does not compress");
      }
    }
    return encapsulation == "ETHER" ? 0 : errh->error("ENCAP: the builtin engine knows only ETHER");
  }

  int initialize(ErrorHandler* errh) override {
    file_.reset(std::fopen(path_.c_str(), "wbe"));
    if (!file_) return errh->error("%s: %s", path_.c_str(), std::strerror(errno));
    if (unbuffered_) std::setbuf(file_.get(), nullptr);
    FileHeader header{nano_ ? kNanosecondMagic : kMicrosecondMagic, 2, 4, {}, snapshot_length_, kEthernet};
    write(&header, sizeof header);
    if (input_is_pull(0) && noutputs() == 0) start_pulling(task_);
    return 0;
  }

  void cleanup(CleanupStage) override {
    if (file_ && std::fclose(file_.release()) != 0) fail();
  }

  Packet* simple_action(Packet* packet) override {
    Timestamp time = packet->timestamp_anno() ? packet->timestamp_anno() : Timestamp::now();
    RecordHeader record{static_cast<uint32_t>(time.sec()), nano_ ? time.nsec() : time.usec(),
                        std::min(packet->length(), snapshot_length_),
                        packet->length() + (extra_length_ ? packet->extra_length() : 0)};
    write(&record, sizeof record);
    write(packet->data(), record.captured_length);
    count_++;
    return packet;
  }

  void push_batch(int, PacketBatch* batch) override {
    FOR_EACH_PACKET_SAFE(batch, packet) ToDump::simple_action(packet);
    checked_output_push_batch(0, batch);
  }

  bool run_task(Task*) override {
    Packet* packet = pull(0);
    if (!packet) return false;
    packet->kill();
    task_.reschedule();
    return true;
  }

 private:
  void write(const void* data, size_t size) {
    if (std::fwrite(data, 1, size, file_.get()) < size) fail();
  }

  void fail() {
    const char* cause = std::strerror(errno);
    router()->fail(this, path_.str() + ": " + cause);
  }

  String path_;
  uint32_t snapshot_length_ = 2000;
  bool nano_ = true;
  bool extra_length_ = true;
  bool unbuffered_ = false;
  File file_;
  uint64_t count_ = 0;
  Task task_{this};
};

EXPORT_ELEMENT(FromDump)
EXPORT_ELEMENT(ToDump)

}  // namespace engine
