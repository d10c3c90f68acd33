// The memory of the replay windows: a file that is mapped, so that even a killed router has saved them.
#pragma once

#include <string>

#include "core/replay/windows.hh"

class WindowFile {
 public:
  // Opens the file, or makes it. With an empty path the memory is anonymous. Throws InputError.
  WindowFile(const std::string& path, size_t sources);
  ~WindowFile() { release(); }
  WindowFile(const WindowFile&) = delete;
  WindowFile& operator=(const WindowFile&) = delete;

  passgate::replay::Window* slots() const { return static_cast<passgate::replay::Window*>(memory_) + 1; }
  size_t slot_count() const { return size_ / sizeof(passgate::replay::Window) - 1; }

 private:
  void open_file(const std::string& path, size_t sources);
  void release();

  int file_ = -1;
  void* memory_ = nullptr;
  size_t size_;
};
