#include <click/config.h>
#include "windowfile.hh"

#include <cstring>

#include "core/text.hh"

using passgate::InputError;
using passgate::replay::Window;
using passgate::replay::Windows;

namespace {

struct Header {
  char magic[8] = {'P', 'G', 'R', 'E', 'P', 'L', 'A', 'Y'};
  uint32_t version = 1;
  uint32_t sources = 0;  // every window's place depends on it, so a changed length must not go unnoticed
  uint8_t zeros[16] = {};
};
static_assert(sizeof(Header) == sizeof(Window));

size_t size_for(size_t sources) {
  return sizeof(Header) + sources * Windows::kSlotsPerSource * sizeof(Window);
}

}  // namespace

WindowFile::WindowFile(const std::string& path, size_t sources) {
  if (path.empty()) {
    file_.map(size_for(sources));
    return;
  }
  Header expected;
  expected.sources = sources;
  file_.open(path, expected, size_for(sources), "router");
  Header found;
  if (!file_.read_start(&found, sizeof found) ||
      std::memcmp(found.magic, expected.magic, sizeof found.magic) != 0) {
    throw InputError("it is not a file of replay windows");
  }
  if (found.version != expected.version) {
    throw InputError("it has version " + std::to_string(found.version) + ", which this release cannot read");
  }
  if (file_.length() != size_for(found.sources)) throw InputError("it is damaged: its length is wrong");
  if (found.sources < sources) {
    throw InputError("it was made for " + std::to_string(found.sources) + " SOURCES, and cannot grow");
  }
  file_.map(size_for(found.sources));
}

ELEMENT_REQUIRES(MappedFile)
ELEMENT_PROVIDES(WindowFile)
