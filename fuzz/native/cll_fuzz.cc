// The cryptographic link layer: handshakes, certificates, sealed, signed and plain frames, and the rules for
// what they hold. Host 1 is under test. The harness plays its peers, and holds the authority's key too.
#include "core/lan/cll/testing.hh"
#include "fuzz/native/frames.hh"

namespace passgate::fuzz::cll {
namespace {

using namespace passgate::cll;
using passgate::cll::Link;

enum Action : uint8_t {
  kInnerRules,
  kFromWire,
  kFromStack,
  kInSession,
  kMeet,
  kTick,
  kRollOver,
  kRestart,
  kActions
};

constexpr Piece kRequestLabel = "passgate cll 1 request", kReplyLabel = "passgate cll 1 reply",
                kSignedLabel = "passgate cll 1 signed";

// Made once, since a key takes longer than most inputs.
struct Cast {
  SigningKey authority{kAuthoritySeed}, own = key_of(1), peers = key_of(2);
  Key trusted = authority.public_key();
  Credential own_credential = certify(1), peer_credential = certify(2);
};

Settings choose_settings(Choices choices) {
  Settings settings;
  Defences& on = settings.defences;
  for (bool* defence : {&on.signatures, &on.expiry, &on.tags, &on.replay, &on.addresses, &on.dhcp, &on.plain})
    *defence = !choices.flag();
  settings.encrypt = choices.flag();
  settings.legacy_broadcast = choices.flag();
  if (choices.flag()) settings.checks = settings.broadcast_checks = 1;
  settings.mtu = 1280;
  settings.tries = 3;
  settings.legacy = {{ip_of(7), mac_of(7), {}}, {ip_of(8), mac_of(8), Prefix{address_of(ip_of(0)), 16}}};
  return settings;
}

class Host {
 public:
  Host(const Cast& cast, Settings settings) : cast_(cast), settings_(std::move(settings)) {}

  void take(const Step& step, Bytes bytes) {
    now_ = step.time;
    Output output;
    switch (step.kind % kActions) {
      case kInnerRules: {
        Identity sender{mac_of(2), ip_of(2), Address{0x2001'0DB8'0000'0000, 5, true}, step.seal};
        note_reached(name_of(check_inner(frame_in(bytes), &sender, settings_.defences)));
        return;
      }
      case kFromWire:
        if (step.seal) sign(bytes);
        receive(bytes);
        return;
      case kFromStack:
        return send(bytes);
      case kInSession:
        if (step.seal) sign(bytes);
        if (session_ && bytes.size() >= kBodyAt) receive(session_->sealed(bytes));
        return;
      case kMeet:
        return meet();
      case kRollOver:
        link().roll_over(now_);
        [[fallthrough]];
      case kTick:
        link().tick(now_, output);
        link().peers_text(now_);
        return collect(output);
      default:
        link_.reset();
    }
  }

 private:
  // Many inputs need none.
  Link& link() {
    if (link_) return *link_;
    Memory memory{&last_sent_, records_.data(), records_.size()};
    Link& link = link_.emplace(settings_, cast_.trusted, cast_.own, memory);
    link.install(cast_.own_credential);
    return link;
  }

  Output receive(const Bytes& bytes) {
    Output output;
    play_one(bytes, now_, 0, [&](Frame& frame) { link().sort(frame); });
    Outcome outcome = play_one(bytes, now_, 0, [&](Frame& frame) { link().receive(frame, output); });
    if (outcome.exit == Exit::onward) output.to_stack.push_back(outcome.frame);
    if (outcome.reason == Reason::cll_unicast_ok || outcome.reason == Reason::cll_signed_ok) {
      require(check_inner(frame_in(outcome.frame), nullptr, settings_.defences) == Reason::sound &&
                  source_of(outcome.frame.data()) == source_of(bytes.data()),
              "the stack gets a sound frame, from its sender's MAC");
    }
    collect(output);
    return output;
  }

  void send(const Bytes& bytes) {
    Output output;
    Outcome outcome =
        play_one(bytes, now_, Link::kHeadroom, [&](Frame& frame) { link().send(frame, output); });
    if (outcome.exit == Exit::onward) output.to_wire.push_back(outcome.frame);
    collect(output);
    if (outcome.reason != Reason::cll_sealed || !session_ ||
        load32(&outcome.frame[unicast::kSession]) != session_->number()) {
      return;
    }
    Frame frame = frame_in(outcome.frame);
    require(session_->open(frame, {}) == Reason::sound && copy_of(frame) == bytes,
            "sealing and opening give the frame back");
  }

  void collect(Output& output) {
    for (const Bytes& bytes : output.to_stack) {
      require(bytes.size() + signed_frame::kOverhead <= kEthernetHeaderSize + settings_.mtu,
              "a frame for the stack fits its MTU");
    }
    for (Bytes& bytes : output.to_wire) {
      require(bytes.size() <= kEthernetHeaderSize + settings_.mtu, "a frame for the wire fits its MTU");
      Frame frame = frame_in(bytes);
      if (kind_of(frame) == Kind::unicast) open_request(bytes);
      if (kind_of(frame) == Kind::request) request_ = bytes;
    }
  }

  // A rollover's request travels inside the old session.
  void open_request(Bytes bytes) {
    if (bytes.size() != unicast::kOverhead + handshake::kCredential + kCertificateSize + kSignatureSize)
      return;
    Defences any_order;
    any_order.replay = false;
    Frame frame = frame_in(bytes);
    if (spy_ && spy_->open(frame, any_order) == Reason::sound && kind_of(frame) == Kind::request)
      request_ = copy_of(frame);
  }

  // An honest handshake from host 2.
  void meet() {
    using namespace handshake;
    EphemeralKey key;
    Bytes request = blank_frame(mac_of(1), mac_of(2), Kind::request, kCredential);
    request[kCount] = 1;
    store64(&request[kTime], now_);
    store64(&request[kNonce], now_);
    store_raw(&request[kKey], key.public_key());
    request.insert(request.end(), cast_.peer_credential.begin(), cast_.peer_credential.end());
    request.resize(request.size() + kSignatureSize);
    sign_with(cast_.peers, {kRequestLabel, piece(request.data(), request.size() - kSignatureSize)},
              &request[request.size() - kSignatureSize]);
    for (Bytes& reply : receive(request).to_wire) {
      if (kind_of(frame_in(reply)) != Kind::reply) continue;
      auto keys = key.agree(array_at<32>(&reply[kKey]), sha256({piece(request), piece(reply)}));
      if (!keys) fail("a reply has a usable key");
      for (auto* session : {&session_, &spy_}) session->emplace(*keys, true, settings_.encrypt, Identity{});
    }
  }

  void sign_with(const SigningKey& key, Message message, uint8_t* signature) const {
    if (settings_.defences.signatures) key.sign(message, signature);
  }

  // Makes every certificate genuine, and one for the peers' key.
  void certify_all(uint8_t* credential, size_t count) const {
    for (size_t i = 0; i < count; i++) {
      uint8_t* at = credential + i * kCertificateSize;
      std::copy_n(&cast_.peer_credential[Certificate::kKey], sizeof(Key), at + Certificate::kKey);
      sign_with(i + 1 == count ? cast_.authority : cast_.peers,
                {kCertificateLabel, piece(at, Certificate::kSignature)}, at + Certificate::kSignature);
    }
  }

  // Signs a handshake or a broadcast, whatever it says. A reply answers the host's last request.
  void sign(Bytes& bytes) const {
    Kind kind = kind_of(frame_in(bytes));
    uint8_t* at = bytes.data();
    if (kind == Kind::signed_frame && bytes.size() >= signed_frame::kCredential) {
      using namespace signed_frame;
      size_t body = kCredential + at[kCount] * kCertificateSize;
      if (body > bytes.size()) return;
      store16(at + kLength, bytes.size() - body);
      certify_all(at + kCredential, at[kCount]);
      sign_with(cast_.peers, {kSignedLabel, piece(at, kSignature), piece(bytes).substr(kCredential)},
                at + kSignature);
    } else if ((kind == Kind::request || kind == Kind::reply) && bytes.size() >= handshake::kCredential) {
      using namespace handshake;
      size_t end = kCredential + at[kCount] * kCertificateSize;
      if (end + kSignatureSize > bytes.size()) return;
      certify_all(at + kCredential, at[kCount]);
      if (kind == Kind::request) return sign_with(cast_.peers, {kRequestLabel, piece(at, end)}, at + end);
      if (request_.empty()) return;
      std::copy_n(&request_[kNonce], kBlockSize, at + kNonce);
      sign_with(cast_.peers, {kReplyLabel, piece(sha256({piece(request_)})), piece(at, end)}, at + end);
    }
  }

  const Cast& cast_;
  Settings settings_;
  Stored last_sent_;
  std::array<Record, 2> records_{};
  std::optional<Link> link_;
  std::optional<Session> session_;  // host 2's end
  std::optional<Session> spy_;      // the same, with a replay window of its own
  Bytes request_;
  uint64_t now_ = 0;
};

const bool added = add_target("cll", [](const Pieces& input) {
  static const Cast cast;
  Host host(cast, choose_settings(Choices(input)));
  for (const Step& step : read_steps(input, kDawn)) {
    for (const Bytes& bytes : step.frames) host.take(step, bytes);
  }
});

}  // namespace
}  // namespace passgate::fuzz::cll
