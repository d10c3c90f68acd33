// The memory of the replay windows: a file that is mapped, so that even a killed router has saved them.
#pragma once

#include <string>

#include "core/replay/windows.hh"
#include "mappedfile.hh"

class WindowFile {
 public:
  // Opens the file, or makes it. With an empty path the memory is anonymous. Throws InputError.
  WindowFile(const std::string& path, size_t sources);

  passgate::replay::Window* slots() const {
    return static_cast<passgate::replay::Window*>(file_.memory()) + 1;
  }
  size_t slot_count() const { return file_.size() / sizeof(passgate::replay::Window) - 1; }

 private:
  MappedFile file_;
};
