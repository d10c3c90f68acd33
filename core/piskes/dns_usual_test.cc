#include "core/piskes/dns_usual.hh"

#include <gtest/gtest.h>

#include "core/piskes/dns_testing.hh"

namespace passgate::piskes::dns {
namespace {

auto fields_of(const Query& query) {
  const auto& [frame, message, v6] = query;
  return std::tuple(frame, v6, message.data - frame->data, message.length, message.question_end, message.opt,
                    message.has_opt, message.has_option);
}

auto fields_of(const Datagram& datagram) {
  const IpPacket& ip = datagram.ip;
  return std::tuple(ip.header, ip.length, ip.header_length, ip.v6, datagram.udp);
}

// Whether the short cut takes the frame. The copy ends with it, so that a sanitizer sees any read past it.
bool is_usual(const Settings& settings, Bytes bytes) {
  Frame frame{bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, 0};
  Query quick{}, general{};
  if (!UsualParser<false>(settings).parse(frame, quick) && !UsualParser<true>(settings).parse(frame, quick))
    return false;
  bool same =
      parse_query(settings, frame, general) == Reason::sound && fields_of(quick) == fields_of(general);
  Datagram parsed{};
  parse_frame(frame, parsed.ip);
  same = same && parsed.locate() == Shape::plain && fields_of(quick.datagram()) == fields_of(parsed);
  EXPECT_TRUE(same) << testing::PrintToString(bytes);
  return true;
}

TEST(UsualQuery, IsReadAsByTheGeneralRulesForEveryValueOfEveryByte) {
  Settings listed;
  listed.port = 5353;
  listed.servers.emplace().add(Prefix::parse("10.2.0.48/28"));
  listed.servers->add(Prefix::parse("2001:db8::30/124"));
  for (const Settings& settings : {Settings{}, listed}) {
    for (bool v6 : {false, true}) {
      const Bytes good = query_for(v6, {3, 'w', 'w', 'w', 1, 'a', 0}, settings.port);
      ASSERT_TRUE(is_usual(settings, good));
      for (size_t at = 0; at < good.size(); at++) {
        is_usual(settings, {good.begin(), good.begin() + static_cast<ptrdiff_t>(at)});
        for (unsigned value = 0; value < 256; value++) {
          Bytes changed = good;
          changed[at] = value;
          is_usual(settings, changed);
          IpPacket{&changed[kEthernetHeaderSize], 0, ipv4::kHeaderSize, v6}.update_checksum();
          is_usual(settings, changed);
        }
      }
    }
  }
}

TEST(UsualQuery, HasANameOfAtMost255BytesInLabelsOfAtMost63) {
  for (bool v6 : {false, true}) {
    for (size_t longest : {63, 64}) {
      for (size_t size = 0; size < 260; size++) {
        Bytes name(size);
        for (size_t at = 0; at + 1 < size; at += 1 + name[at]) name[at] = std::min(longest, size - at - 2);
        bool has_empty_label = size > 1 && (size - 2) % (longest + 1) == 0;
        bool valid = size > 0 && size <= 255 && !has_empty_label && name[0] < 64;
        EXPECT_EQ(is_usual({}, query_for(v6, name)), valid) << size;
      }
    }
  }
}

}  // namespace
}  // namespace passgate::piskes::dns
