#include "bench/packets/files.hh"

#include <fstream>

#include "bench/packets/traffic.hh"
#include "core/time.hh"

namespace passgate::bench {
namespace {

void write_file(const std::string& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  require(file.good(), path + " cannot be written");
}

void append_words(std::string& to, std::initializer_list<uint32_t> words) {
  to.append(reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(uint32_t));
}

}  // namespace

void write_workload(const Internet& internet, Packets& packets, const std::string& directory) {
  write_file(directory + "/routes.txt", internet.routes(0));
  write_file(directory + "/keys.txt", internet.keys());

  make_arrivals(internet, {}, packets);
  std::string capture;
  append_words(capture, {htole32(0xA1B2C3D4), htole32(0x00040002), 0, 0, htole32(65535), htole32(1)});
  for (size_t number = 0; number < packets.size(); number++) {
    uint32_t length = packets.length(number);
    uint64_t time = kSecond + Packets::time_of(number);
    append_words(capture, {htole32(time / kSecond), htole32(time % kSecond / kMicrosecond), htole32(length),
                           htole32(length)});
    capture.append(reinterpret_cast<const char*>(packets.buffer(number)), length);
  }
  write_file(directory + "/packets.pcap", capture);
}

}  // namespace passgate::bench
