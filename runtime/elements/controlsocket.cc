#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <iostream>
#include <sstream>

#include "runtime/descriptor.hh"
#include "runtime/elements/standard.hh"
#include "runtime/language/text.hh"
#include "runtime/router.hh"

namespace engine {
namespace {

constexpr size_t kMaxData = 65536;
constexpr size_t kMaxLine = 2 * kMaxData;

// One client. It never blocks the router, and is not heard while a reply to it is unsent, which bounds the
// memory that it can hold.
class Client {
 public:
  Client(int descriptor, Router& router) : socket_(descriptor), router_(router) {}

  // The poll events to wait for next; none once the conversation is over.
  short serve() {
    if (unsent_.empty() && !closing_) receive();
    while (flush() && unsent_.empty() && answer_one()) {
    }
    if (!unsent_.empty()) return POLLOUT;
    return closing_ ? 0 : POLLIN;
  }

 private:
  void receive() {
    char buffer[kMaxData];
    ssize_t size = recv(socket_, buffer, sizeof buffer, 0);
    if (size > 0) unread_.append(buffer, size);
    if (size == 0 || (size < 0 && errno != EAGAIN)) closing_ = true;
  }

  // Returns whether the client is still there.
  bool flush() {
    ssize_t size = unsent_.empty() ? 0 : send(socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (size >= 0) unsent_.erase(0, size);
    if (size >= 0 || errno == EAGAIN) return true;
    unsent_.clear();
    closing_ = true;
    return false;
  }

  // Returns whether a whole request had arrived.
  bool answer_one() {
    size_t line_end = unread_.find('\n');
    if (std::min(line_end, unread_.size()) > kMaxLine)
      return hang_up(500, "A line is limited to 131072 bytes");
    if (line_end == std::string::npos) return false;
    std::istringstream line(unread_.substr(0, line_end));
    std::string verb;
    std::string handler;
    std::string data;
    line >> verb >> handler;
    std::getline(line, data);
    data = std::string(trim(data));
    for (char& c : verb) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));

    size_t size = 0;
    if (verb == "READDATA" || verb == "WRITEDATA") {
      // Without a length that can be trusted, the data would be taken for requests.
      if (!IntArg::parse(data, size) || size > kMaxData) return hang_up(500, "Expected a length up to 65536");
      if (unread_.size() < line_end + 1 + size) return false;
      data = unread_.substr(line_end + 1, size);
    }
    unread_.erase(0, line_end + 1 + size);

    if (verb == "QUIT") return hang_up(200, "Goodbye");
    if (verb == "READ" || verb == "READDATA") {
      call(handler, Handler::f_read, data);
    } else if (verb == "WRITE" || verb == "WRITEDATA") {
      call(handler, Handler::f_write, data);
    } else if (!verb.empty()) {
      reply(501, "Unknown command");
    }
    return true;
  }

  void call(const std::string& handler, Handler::Flags operation, String text) {
    Status status = router_.call(handler, operation, text);
    reply(static_cast<int>(status), status == Status::ok ? "OK" : text.str());
    if (status == Status::ok && operation == Handler::f_read) {
      unsent_ += "DATA " + std::to_string(text.length()) + "\r\n" + text.str();
    }
  }

  void reply(int code, const std::string& message) {
    unsent_ += std::to_string(code) + " " + message + "\r\n";
  }

  bool hang_up(int code, const std::string& message) {
    reply(code, message);
    unread_.clear();
    closing_ = true;
    return true;
  }

  Descriptor socket_;
  Router& router_;
  std::string unread_;
  std::string unsent_ = "Click::ControlSocket/1.3\r\n";
  bool closing_ = false;
};

}  // namespace

// ControlSocket(UNIX, FILENAME): lets other programs read and write handlers, between two packets.
class ControlSocket : public Element {
 public:
  const char* class_name() const override { return "ControlSocket"; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    String type;
    Args args(conf, this, errh);
    if (args.read_mp("TYPE", WordArg(), type).read_mp("FILENAME", FilenameArg(), path_).complete() < 0)
      return -1;
    if (type != "UNIX" && type != "unix") return errh->error("TYPE: the builtin engine knows only UNIX");
    return path_.str().size() < sizeof(sockaddr_un::sun_path) ? 0 : errh->error("filename too long");
  }

  int initialize(ErrorHandler* errh) override {
    sockaddr_un address{AF_UNIX, {}};
    path_.str().copy(address.sun_path, sizeof address.sun_path);
    listener_.reset(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    // Whoever can connect can change every table. The file gets the socket's mode, whatever the umask allows.
    bound_ = listener_ >= 0 && fchmod(listener_, S_IRUSR | S_IWUSR) == 0 &&
             bind(listener_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
    if (!bound_ || listen(listener_, SOMAXCONN) < 0)
      return errh->error("%s: %s", path_.c_str(), std::strerror(errno));
    router()->loop().watch(listener_, POLLIN, [this] { admit(); });
    return 0;
  }

  void cleanup(CleanupStage) override {
    if (bound_) unlink(path_.c_str());
  }

 private:
  // Well under the usual limit on descriptors, at which accept would fail for ever and the loop would spin.
  static constexpr size_t kMaxClients = 256;

  void admit() {
    int descriptor = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (descriptor < 0) return;
    clients_.try_emplace(descriptor, descriptor, *router());
    if (clients_.size() > kMaxClients) {
      constexpr std::string_view kRefusal = "500 The socket is limited to 256 clients\r\n";
      send(descriptor, kRefusal.data(), kRefusal.size(), MSG_NOSIGNAL);
      return dismiss(descriptor);
    }
    serve(descriptor);
  }

  void serve(int descriptor) {
    short events = 0;
    try {
      events = clients_.at(descriptor).serve();
    } catch (const std::bad_alloc&) {
      std::cerr << "warning: " << name().str() << ": there is too little memory for a client\n";
    }
    if (!events) return dismiss(descriptor);
    router()->loop().watch(descriptor, events, [this, descriptor] { serve(descriptor); });
  }

  void dismiss(int descriptor) {
    router()->loop().unwatch(descriptor);
    clients_.erase(descriptor);
  }

  String path_;
  Descriptor listener_;
  bool bound_ = false;
  std::map<int, Client> clients_;
};

EXPORT_ELEMENT(ControlSocket)

}  // namespace engine
