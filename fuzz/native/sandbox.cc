#include "fuzz/native/sandbox.hh"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "fuzz/native/harness.hh"

namespace passgate::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostMapped = size_t{132} << 20;  // a trie's root, of which little is ever touched
constexpr off_t kMostAllocated = off_t{1} << 20;

struct PrivateDirectory {
  PrivateDirectory() { require(mkdtemp(path.data()), "there is a temporary directory"); }
  ~PrivateDirectory() { rmdir(path.c_str()); }

  std::string path = fs::absolute(fs::temp_directory_path() / "passgate-fuzz-XXXXXX");
};

const std::string& private_directory() {
  static const PrivateDirectory directory;
  return directory.path;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

}  // namespace

Sandbox::Sandbox() : former_(open(".", O_PATH | O_CLOEXEC)) {
  unsetenv("CLICKPATH");
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // clearing huge pages for each new trie would take most of the time
  require(former_ >= 0 && chdir(private_directory().c_str()) == 0, "the sandbox can be entered");
}

Sandbox::~Sandbox() {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(private_directory(), error)) unlink(entry.path().c_str());
  require(fchdir(former_) == 0, "the sandbox can be left");
  close(former_);
}

void Sandbox::write_file(std::string_view name, std::string_view contents) {
  auto plain = [](char c) { return is_lower(c) || is_digit(c) || c == '.' || c == '-'; };
  if (name.empty() || name.size() > 40 || name[0] == '.' || !std::all_of(name.begin(), name.end(), plain))
    return;
  int file = open(std::string(name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  require(write(file, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size()),
          "a file can be written");
  close(file);
}

// A slash is needed in prefixes and patterns. Behind these characters it cannot start a path.
bool stays_inside(std::string_view argument) {
  char before = 0, unquoted_before = 0;
  for (char c : argument) {
    if (c == '\\' || c == '\0' || (c == '.' && unquoted_before == '.')) return false;
    if (c == '/' && !is_digit(before) && !is_lower(before) && before != ':') return false;
    before = c;
    if (c != '"' && c != '\'') unquoted_before = c;
  }
  return true;
}

extern "C" {

int __real_socket(int domain, int type, int protocol);
void* __real_mmap(void* at, size_t size, int protection, int flags, int file, off_t offset);
int __real_posix_fallocate(int file, off_t offset, off_t size);

int __wrap_socket(int domain, int type, int protocol) {
  if (domain == AF_UNIX) return __real_socket(domain, type, protocol);
  errno = EAFNOSUPPORT;
  return -1;
}

unsigned __wrap_if_nametoindex(const char*) {
  errno = ENODEV;
  return 0;
}

void* __wrap_mmap(void* at, size_t size, int protection, int flags, int file, off_t offset) {
  if (size <= kMostMapped) return __real_mmap(at, size, protection, flags, file, offset);
  errno = ENOMEM;
  return MAP_FAILED;
}

int __wrap_posix_fallocate(int file, off_t offset, off_t size) {
  return size <= kMostAllocated ? __real_posix_fallocate(file, offset, size) : ENOSPC;
}

}  // extern "C"

}  // namespace passgate::fuzz
