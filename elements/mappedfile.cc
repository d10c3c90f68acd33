#include <click/config.h>

#include "mappedfile.hh"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/text.hh"

using passgate::InputError;

namespace {

void require(bool succeeded) {
  if (!succeeded) throw InputError(std::strerror(errno));
}

std::string directory_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1) + "."; }

// Writing to a mapped hole on a full disk would kill the engine.
bool allocate(int file, size_t size) {
  return (errno = posix_fallocate(file, 0, static_cast<off_t>(size))) == 0;
}

// In a place like /tmp, anyone may have put a file or a link there first.
void check_not_planted(const std::string& path, const struct stat& entry) {
  struct stat directory {};
  require(stat(directory_of(path).c_str(), &directory) == 0);
  if (directory.st_mode & S_IWOTH && entry.st_uid != geteuid() && entry.st_uid != directory.st_uid)
    throw InputError("it is another user's, in a directory where all may write");
}

void create(const std::string& path, const void* header, size_t header_size, size_t size) {
  std::string draft = path + ".XXXXXX";
  int file = mkostemp(draft.data(), O_CLOEXEC);
  require(file >= 0);
  bool made = allocate(file, size) && pwrite(file, header, header_size, 0) >= 0 && fsync(file) == 0 &&
              link(draft.c_str(), path.c_str()) == 0;
  int error = errno;
  unlink(draft.c_str());
  close(file);
  errno = error;
  require(made);
}

}  // namespace

void MappedFile::open(const std::string& path, const void* header, size_t header_size, size_t size,
                      const char* user) {
  struct stat status {};
  if (lstat(path.c_str(), &status) < 0) {
    create(path, header, header_size, size);
  } else {
    check_not_planted(path, status);
  }
  file_ = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  require(file_ >= 0 && fstat(file_, &status) == 0);
  if (S_ISREG(status.st_mode) && status.st_mode & S_IWOTH)
    throw InputError("all users may write to it; chmod 600 it");
  if (flock(file_, LOCK_EX | LOCK_NB) < 0) throw InputError(std::string("another ") + user + " is using it");
}

bool MappedFile::read_start(void* header, size_t size) const {
  return pread(file_, header, size, 0) == static_cast<ssize_t>(size);
}

size_t MappedFile::length() const { return lseek(file_, 0, SEEK_END); }

void MappedFile::map(size_t size) {
  require(file_ < 0 || (allocate(file_, size) && fsync(file_) == 0));
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      file_ < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file_, 0);
  require(memory != MAP_FAILED);
  memory_ = memory;
  size_ = size;
}

MappedFile::~MappedFile() {
  if (memory_) munmap(memory_, size_);
  if (file_ >= 0) close(file_);
}

ELEMENT_PROVIDES(MappedFile)
