// A state file that is mapped, so that even a killed engine has saved what it wrote. All of it throws
// InputError.
#pragma once

#include <cstddef>
#include <string>

class MappedFile {
 public:
  MappedFile() = default;
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  // A missing file is made of the header and zeros, `size` bytes in all, and gets its name only once it is
  // whole. No other `user` can have it open meanwhile.
  template <typename Header>
  void open(const std::string& path, const Header& header, size_t size, const char* user) {
    open(path, &header, sizeof header, size, user);
  }
  // False if the file is shorter.
  bool read_start(void* header, size_t size) const;
  size_t length() const;

  // Grows the file to this size if it is shorter. Without an open file the memory is anonymous.
  void map(size_t size);
  void* memory() const { return memory_; }
  size_t size() const { return size_; }

 private:
  void open(const std::string& path, const void* header, size_t header_size, size_t size, const char* user);

  int file_ = -1;
  void* memory_ = nullptr;
  size_t size_ = 0;
};
