#include <click/config.h>
#include "windowfile.hh"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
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

void require(bool succeeded) {
  if (!succeeded) throw InputError(std::strerror(errno));
}

// Reserves the disk space now: writing to a mapped hole on a full disk would kill the router.
void allocate(int file, size_t size) {
  errno = posix_fallocate(file, 0, static_cast<off_t>(size));
  require(errno == 0);
}

// The file gets its name only once it is whole.
void create(const std::string& path, size_t sources) {
  std::string draft = path + ".XXXXXX";
  int file = mkostemp(draft.data(), O_CLOEXEC);
  require(file >= 0);
  Header header;
  header.sources = sources;
  int error = posix_fallocate(file, 0, static_cast<off_t>(size_for(sources)));
  if (!error && (pwrite(file, &header, sizeof header, 0) < 0 || fsync(file) < 0 ||
                 link(draft.c_str(), path.c_str()) < 0)) {
    error = errno;
  }
  unlink(draft.c_str());
  close(file);
  if (error) throw InputError(std::strerror(error));
}

}  // namespace

WindowFile::WindowFile(const std::string& path, size_t sources) : size_(size_for(sources)) {
  try {
    if (!path.empty()) open_file(path, sources);
    int sharing = path.empty() ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, sharing, file_, 0);
    require(memory != MAP_FAILED);
    memory_ = memory;
  } catch (const InputError&) {
    release();
    throw;
  }
}

void WindowFile::open_file(const std::string& path, size_t sources) {
  if (access(path.c_str(), F_OK) < 0) create(path, sources);
  file_ = open(path.c_str(), O_RDWR | O_CLOEXEC);
  require(file_ >= 0);
  if (flock(file_, LOCK_EX | LOCK_NB) < 0) throw InputError("another router is using it");

  Header expected;
  Header found;
  struct stat status {};
  require(fstat(file_, &status) == 0);
  if (pread(file_, &found, sizeof found, 0) != sizeof found ||
      std::memcmp(found.magic, expected.magic, sizeof found.magic) != 0) {
    throw InputError("it is not a file of replay windows");
  }
  if (found.version != expected.version) {
    throw InputError("it has version " + std::to_string(found.version) + ", which this release cannot read");
  }
  size_ = status.st_size;
  if (size_ != size_for(found.sources)) throw InputError("it is damaged: its length is wrong");
  if (found.sources < sources) {
    throw InputError("it was made for " + std::to_string(found.sources) + " SOURCES, and cannot grow");
  }
  allocate(file_, size_);
}

void WindowFile::release() {
  if (memory_) munmap(memory_, size_);
  if (file_ >= 0) close(file_);
}

ELEMENT_PROVIDES(WindowFile)
