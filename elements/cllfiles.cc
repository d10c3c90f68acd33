#include <click/config.h>
#include "cllfiles.hh"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/text.hh"

using passgate::InputError;
using passgate::cll::Record;

namespace {

struct Header {
  std::array<char, 8> magic = {'P', 'G', 'C', 'L', 'L', 'S', 'T', 'A'};
  uint32_t version = htobe32(1);
  uint32_t records = 0;
  passgate::cll::Stored last_sent;
};
static_assert(sizeof(Header) == 24 && sizeof(Record) == 40);

constexpr size_t kMostRecords = 65536;

size_t size_for(size_t records) { return sizeof(Header) + records * sizeof(Record); }

}  // namespace

std::string read_cll_file(const std::string& path, bool secret) {
  constexpr size_t kLongest = 4096;
  std::string text(kLongest, 0);
  struct stat status {};
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) throw InputError(std::strerror(errno));
  ssize_t size = fstat(file, &status) == 0 ? read(file, text.data(), text.size()) : -1;
  int error = errno;
  close(file);
  if (size < 0) throw InputError(std::strerror(error));
  if (secret && status.st_mode & (S_IRWXG | S_IRWXO))
    throw InputError("others have access to it; chmod 600 it");
  text.resize(size);
  return text;
}

CllStateFile::CllStateFile(const std::string& path, size_t peers) : records_(peers) {
  if (!path.empty()) open_file(path);
  file_.map(size_for(records_));
  static_cast<Header*>(file_.memory())->records = htobe32(records_);
}

void CllStateFile::open_file(const std::string& path) {
  Header header;
  file_.open(path, header, size_for(0), "engine");
  if (!file_.read_start(&header, sizeof header) || header.magic != Header().magic) {
    throw InputError("it is not a CLL state file");
  }
  if (header.version != Header().version) {
    throw InputError("it has version " + std::to_string(be32toh(header.version)) +
                     ", which this release cannot read");
  }
  // It may be longer than its header says, if it was growing when the engine died.
  size_t stored = be32toh(header.records);
  if (stored > kMostRecords || file_.length() < size_for(stored)) {
    throw InputError("it is damaged: its length is wrong");
  }
  records_ = std::max(records_, stored);
}

passgate::cll::Memory CllStateFile::memory() const {
  auto* header = static_cast<Header*>(file_.memory());
  return {&header->last_sent, reinterpret_cast<Record*>(header + 1), records_};
}

ELEMENT_REQUIRES(MappedFile)
ELEMENT_PROVIDES(CllFiles)
