#include <click/config.h>
#include "cllfiles.hh"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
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

off_t size_for(size_t records) { return static_cast<off_t>(sizeof(Header) + records * sizeof(Record)); }

void fail_unless(bool succeeded) {
  if (!succeeded) throw InputError(std::strerror(errno));
}

// A header without records, which gets its name only once it is whole.
void create(const std::string& path) {
  std::string draft = path + ".XXXXXX";
  int file = mkostemp(draft.data(), O_CLOEXEC);
  fail_unless(file >= 0);
  Header header;
  bool made = write(file, &header, sizeof header) == sizeof header && fsync(file) == 0 &&
              link(draft.c_str(), path.c_str()) == 0;
  int error = errno;
  close(file);
  unlink(draft.c_str());
  errno = error;
  fail_unless(made);
}

}  // namespace

std::string read_cll_file(const std::string& path, bool secret) {
  constexpr size_t kLongest = 4096;
  std::string text(kLongest, 0);
  struct stat status {};
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  fail_unless(file >= 0);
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
  try {
    if (!path.empty()) open_file(path);
    void* memory = mmap(nullptr, size_for(records_), PROT_READ | PROT_WRITE,
                        file_ < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file_, 0);
    fail_unless(memory != MAP_FAILED);
    memory_ = memory;
  } catch (const InputError&) {
    release();
    throw;
  }
  static_cast<Header*>(memory_)->records = htobe32(records_);
}

void CllStateFile::open_file(const std::string& path) {
  if (access(path.c_str(), F_OK) < 0) create(path);
  file_ = open(path.c_str(), O_RDWR | O_CLOEXEC);
  fail_unless(file_ >= 0);
  if (flock(file_, LOCK_EX | LOCK_NB) < 0) throw InputError("another engine is using it");

  Header header;
  if (pread(file_, &header, sizeof header, 0) != sizeof header || header.magic != Header().magic) {
    throw InputError("it is not a CLL state file");
  }
  if (header.version != Header().version) {
    throw InputError("it has version " + std::to_string(be32toh(header.version)) +
                     ", which this release cannot read");
  }
  // It may be longer than its header says, if it was growing when the engine died.
  size_t stored = be32toh(header.records);
  if (stored > kMostRecords || lseek(file_, 0, SEEK_END) < size_for(stored)) {
    throw InputError("it is damaged: its length is wrong");
  }
  records_ = std::max(records_, stored);
  // Writing to a mapped hole on a full disk would kill the engine.
  errno = posix_fallocate(file_, 0, size_for(records_));
  fail_unless(errno == 0 && fsync(file_) == 0);
}

passgate::cll::Memory CllStateFile::memory() const {
  auto* header = static_cast<Header*>(memory_);
  return {&header->last_sent, reinterpret_cast<Record*>(header + 1), records_};
}

void CllStateFile::release() {
  if (memory_) munmap(memory_, size_for(records_));
  if (file_ >= 0) close(file_);
}

ELEMENT_PROVIDES(CllFiles)
